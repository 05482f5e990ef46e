"""Logs through the commands that take files."""

import json
import os
import pty
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

from pagetrail.core.events import Merge
from pagetrail.store.secrets import fingerprints
from tests import formats
from tests.formats import BROWSERS, View, as_file, combined, some_views
from tests.sites import assert_exact, exported
from tests.slow import Hit

VIEW = View(None, "192.0.2.1", BROWSERS[0], "/a", 1767225600)


def test_an_import_accounts_for_every_line_and_stores_no_address(pagetrail, store):
    views = some_views(1, 200, named=False, statuses=(200, 200, 404))
    others = [VIEW._replace(page="/a.png"), VIEW._replace(page="/b.css"), VIEW._replace(status=302)]
    others += [VIEW._replace(agent="curl/8"), VIEW._replace(page="/robots.txt"), VIEW]
    Path("one").write_bytes(as_file(map(combined, views)))
    Path("two").write_bytes(as_file(["", *map(combined, others), "oops"]))
    summary = json.loads(pagetrail("import", "one", "two", "--json", "--rejects", "rejects").stdout)
    assert (summary["lines"], summary["hits"], summary["crawlers"]) == (208, 202, {"visitors": 1, "hits": 2})
    places = {kind: (each["lines"], *list(each["example"].values())[:2]) for kind, each in summary["dropped"].items()}
    assert places == {
        "blank": (1, "two", 1),
        "asset": (2, "two", 2),
        "redirect": (1, "two", 4),
        "crawler": (1, "two", 5),
        "format": (1, "two", 8),
    }
    assert len(Path("rejects").read_text().splitlines()) == 5
    assert len(exported(store, "hits")) == 202
    assert not any(view.ip in user for view in views for user, *_ in exported(store, "hits"))

    # Another secret would split every visitor, until it is added on purpose.
    another = "--address-secret", "another secret, on purpose"
    assert "address_secret" in pagetrail("import", "one", *another, status=1).stderr
    pagetrail("rebuild", *another, "--rewrite-pages", "^/docs/(.*) => /manual/\\1")
    pagetrail("import", "one", *another)
    assert len(fingerprints(store)) == 2
    assert {page for _, page, *_ in exported(store, "hits") if "install" in page} == {"/manual/install"}


def test_an_import_merges_ids_by_their_earliest_link_whatever_the_order(pagetrail, store):
    def call(seconds, user, page):
        return formats.segment(VIEW._replace(user=user, page=page, seconds=VIEW.seconds + seconds), anonymousId="a1")

    Path("later").write_bytes(as_file([call(90, "u2", "/d"), call(120, None, "/e")]))
    Path("earlier").write_bytes(as_file([call(0, None, "/a"), call(30, "u1", "/b")]))
    pagetrail("import", "later", "earlier")
    rows = ("a1", "/a", 0), ("u1", "/b", 30), ("u2", "/d", 90), ("a1", "/e", 120)
    assert_exact(store, [Hit(*row[:2], (VIEW.seconds + row[2]) * 1000) for row in rows], events=[Merge("a1", "u1", 0)])


def test_files_need_no_server_and_a_log_gives_each_sessions_bytes(pagetrail):
    def view(seconds, page, size, status=200):
        return combined(VIEW._replace(user="u", seconds=VIEW.seconds + seconds, page=page, size=size, status=status))

    lines = [view(0, "/bounced", 1), view(1, "/a", 20), view(9, "/gone", 300, 404), view(60, "/b", 4000)]
    Path("log").write_bytes(as_file([*lines, view(9000, "/a", 50_000), view(9001, "/a.png", 7), *lines]))
    sessions = map(json.loads, pagetrail("export", "sessions", "--file", "log", "--json").stdout.splitlines())
    assert [(each["hits"], each["bytes"]) for each in sessions] == [(2, 4021), (1, 50_000)]
    asked = pagetrail("recommend", "--file", "log", "--page", "/a/", "--min-visitors", 1, "--json")
    assert [item["page"] for item in json.loads(asked.stdout)["items"]] == ["/b"]


def test_a_terminal_gets_a_progress_bar():
    Path("log").write_bytes(as_file(map(combined, some_views(1, 50, named=True))))
    terminal, other_end = pty.openpty()
    command = [sys.executable, "-m", "streamer", "export", "pages", "--file", "log"]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=other_end, env=os.environ | {"TERM": "xterm"}):
        os.close(other_end)
        shown = b""
        with suppress(OSError):
            while more := os.read(terminal, 4096):
                shown += more
    os.close(terminal)
    assert "━" in shown.decode() and "100%, 50 hits" in shown.decode()
