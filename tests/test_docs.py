"""Each page's examples run in order, on a small site that has the users, pages and files that they name."""

import json
import re
import shlex
import subprocess
from glob import glob
from pathlib import Path
from random import Random
from time import gmtime, strftime

import pytest

from pagetrail import Publisher, Recommender
from pagetrail.settings import SETTINGS_FILE, Settings, load_settings
from streamer.cli import app
from streamer.intake.loading import load
from tests.serving import BROWSER
from tests.sites import START_MS, columns, message, visits, wait_for

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
PATHS = [
    "/docs",
    "/blog/recalled",
    *(f"/{part}/{name}/{each}" for part in ("docs", "shop") for name in "abcd" for each in "xyz"),
]
# Options and paths that lead off this machine. A command with one is only parsed.
ELSEWHERE = re.compile(r"node-1|0\.0\.0\.0|/var/log")
NEEDS_A_CLUSTER = {"docker", "kubectl", "kafka-acls.sh"}
NEEDS_A_SHELL = {".", "export"}


def examples(page):
    return re.findall(r"^```(\w+)\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


def hits():
    random = Random(1)
    return [
        hit
        for user in range(30)
        for day in range(8)
        for hit in visits(f"u{user}", *random.sample(PATHS, 3), start_ms=START_MS + day * 86_400_000 + user * 60_000)
    ]


def write_files():
    def line(hit):
        when = strftime("%d/%b/%Y:%H:%M:%S +0000", gmtime(hit.ms // 1000))
        return f'198.51.100.{hit.user[1:]} - {hit.user} [{when}] "GET {hit.page} HTTP/1.1" 200 1 "-" "{BROWSER}"\n'

    def line_by_cookie(hit):
        return line(hit).replace(" - ", " ").replace(' 1 "-"', "")

    def line_of_nginx(hit):
        when = strftime("%Y-%m-%dT%H:%M:%S+00:00", gmtime(hit.ms // 1000))
        return f"198.51.100.{hit.user[1:]} [{when}] GET {hit.page} 200\n"

    logs = dict.fromkeys(["access.log", "web1/access.log.1", "web2/access.log"], line)
    texts = {
        name: "".join(map(each, hits()))
        for name, each in (logs | {"app.log": line_by_cookie, "edge.log": line_of_nginx}).items()
    }
    texts |= {"pages.csv": "page,title\n/docs,Docs\n", "public/docs/index.html": "<title>Docs</title>"}
    texts["sitemap.xml"] = "<urlset><url><loc>https://example.com/docs</loc></url></urlset>"
    for name, text in texts.items():
        Path(name).parent.mkdir(exist_ok=True, parents=True)
        Path(name).write_text(text)


class Reader:
    """Someone who types in what a page shows."""

    def __init__(self, settings, brokers, pagetrail, start):
        self._pagetrail, self._start, self._server = pagetrail, start, None
        self._here = {"redis://localhost:6379": settings.redis_url, "localhost:9092": brokers}
        self._here['site: "pagetrail"'] = f'site: "{settings.site}"'
        self._here |= {
            "--topic analytics": f"--topic {settings.site}",
            "GET pagetrail:": f"-u {settings.redis_url} GET {settings.site}:",
        }

    def follow(self, language, text):
        for there, here in self._here.items():
            text = text.replace(there, here)
        if language == "python":
            with Publisher() as publisher, Recommender() as recommender:
                exec(text, {"publisher": publisher, "recommender": recommender})
        elif language == "js":
            command = ["node", "--input-type=module", "--eval", text]
            assert "page:" in subprocess.check_output(command, cwd=ROOT / "examples/node", text=True)
        elif language == "toml":
            SETTINGS_FILE.write_text(text)
            load_settings({})
        elif language == "json":
            assert json.loads("[" + text.replace("}\n{", "},{") + "]")
        elif language == "sh":
            for line in filter(None, text.replace("\\\n", "").splitlines()):
                self._type(line, is_elsewhere="example.com:9093" in text or bool(ELSEWHERE.search(line)))
        else:
            assert language in ("html", "css", "text")  # The tracker's own tests have these in a browser.

    def _type(self, line, is_elsewhere):
        program, *words = shlex.split(line, comments=True)
        if program == "make":
            subprocess.run(["make", "--dry-run", "-C", ROOT, *words], check=True, capture_output=True)
        elif program in ("curl", "redis-cli"):
            words = [word.replace("localhost:8080", self._server or "") for word in words]
            reply = json.loads(subprocess.check_output([program, *words], stderr=subprocess.DEVNULL))
            assert "error" not in reply
        elif program == "pagetrail" and is_elsewhere:
            app.parse_args(words, print_error=False, exit_on_error=False)
        elif program == "pagetrail":
            self._run([found for word in words for found in ("*" in word and glob(word)) or [word]])  # noqa: PTH207
        else:
            assert program in NEEDS_A_CLUSTER | NEEDS_A_SHELL

    def _run(self, words):
        if words[0] == "serve":
            server = self._start(*(word for word in words if word not in ("--port", "8080")), "--port=0")
            wait_for(lambda: "Serving at" in server.said() or server.poll() is not None)
            self._server = re.search(r"Serving at http://(\S+)\. ", server.said())[1]
        elif ">" in words:
            Path(words[-1]).write_text(self._pagetrail(*words[:-2]).stdout)
        else:
            self._pagetrail(*words)


@pytest.mark.parametrize("page", list(filter(examples, PAGES)), ids=lambda page: page.name)
def test_the_examples_run(page, settings, store, topic, brokers, pagetrail, start):
    write_files()
    load([columns(hits())], store, settings)
    topic.produce([b'{"user": "u17"}', *map(message, hits())])
    if "pagetrail dead-letters" in page.read_text():
        pagetrail("worker", "--until-idle", "--batch-interval-minutes=0")
    reader = Reader(settings, brokers, pagetrail, start)
    for language, text in examples(page):
        reader.follow(language, text)


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CHANGELOG.md"], ids=lambda page: page.name)
def test_links_and_paths_lead_somewhere(page):
    for target, heading in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if heading:
            titles = re.findall(r"^#+ (.*)", linked.read_text(), re.MULTILINE)
            assert heading in [re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles]
    for path in re.findall(r"`((?:pagetrail|batch|streamer|tests|scripts)/[\w/.*]+)`", page.read_text()):
        assert any(ROOT.glob(path)), path


def test_every_setting_is_in_the_manual():
    assert set(Settings.model_fields) <= set(re.findall(r"`(\w+)`", (ROOT / "docs/settings.md").read_text()))
