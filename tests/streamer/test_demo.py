import json
import os
import pty
import re
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np

from streamer.synthetic.news import Shape, synthetic_hits
from tests.serving import Server
from tests.sites import message, site_hits, wait_for

ROOT = Path(__file__).parent.parent.parent


def test_the_demo_runs_from_a_wheel_on_a_private_redis(tmp_path):
    subprocess.run([sys.executable, "-m", "pip", "install", "-q", "--no-deps", "--target", "site", ROOT], check=True)
    # Compiling anew takes a minute. Kernels hold for a file of the same size and time.
    for index in ROOT.glob("[pbs]*/**/__pycache__/*.nb?"):
        source = index.parent.with_name(f"{index.name.partition('.')[0]}.py")
        if (installed := "site" / source.relative_to(ROOT)).exists() and source.exists():
            shutil.copystat(source, installed)
            shutil.copy(index, "site" / index.relative_to(ROOT))
    options = {"env": os.environ | {"PYTHONPATH": str(tmp_path / "site")}, "capture_output": True, "text": True}
    result = subprocess.run(["site/bin/pagetrail", "demo"], **options)
    assert result.returncode == 0, result.stderr
    assert "private Redis" in result.stderr
    assert all(reason in result.stdout for reason in ("rules", "next-step", "trending"))
    assert subprocess.run(["site/bin/pagetrail", "script"], **options).stdout
    assert any(Path("site/streamer/dashboard").glob("*.css"))
    found = subprocess.run([sys.executable, "-c", "import streamer; print(streamer.__file__)"], **options).stdout
    assert found.startswith(str(tmp_path)), "it ran the checkout, not the wheel"


def test_without_redis_the_demo_runs_in_memory_and_shows_the_same(pagetrail):
    Path("hits").write_bytes(b"\n".join(map(message, site_hits(3000))))
    with_redis, without = pagetrail("demo", "hits", "--json"), pagetrail("demo", "hits", "--json", env={"PATH": ""})
    assert "private Redis" in with_redis.stderr and "memory" in without.stderr
    pages = [
        [item["page"] for each in json.loads(run.stdout)["examples"] for item in each["items"]]
        for run in (with_redis, without)
    ]
    assert pages[0] == pages[1] != []


def test_the_synthetic_site_follows_its_seed():
    one, same, other = (synthetic_hits(Shape(5000, 400, 600, 3), seed) for seed in (1, 1, 2))
    assert one.pages == same.pages and (one.page == same.page).all() and (one.time == same.time).all()
    assert (one.time != other.time).any()


def test_the_synthetic_news_site_has_the_shape_of_a_real_one():
    hits = synthetic_hits()
    by_user, by_page = np.bincount(hits.user), np.sort(np.bincount(hits.page))[::-1]
    assert (len(hits), len(by_user), np.median(by_user)) == (3_000_000, 320_000, 4)
    assert 60 < np.percentile(by_user, 99) < 80 and 44_000 < len(by_page) < 47_000
    assert 0.65 < by_page[: len(by_page) // 100].sum() / len(hits) < 0.75 and 0.45 < (by_page == 1).mean() < 0.55


def test_on_a_terminal_the_demo_ends_on_a_dashboard_with_traffic_flowing():
    ours, theirs = pty.openpty()
    command = [sys.executable, "-m", "streamer", "demo"]
    with (
        subprocess.Popen(command, stdout=theirs, stderr=subprocess.PIPE, process_group=0) as demo,
        os.fdopen(ours) as screen,
    ):
        os.close(theirs)
        try:
            port = next(found[1] for line in screen if (found := re.search(r"http://127.0.0.1:(\d+)/", line)))
            server = Server(int(port), demo)
            assert len(server.call("GET", "/v1/insights").body["pitfalls"]) == 4
            hits = server.call("GET", "/v1/status").body["hits"]
            wait_for(lambda: server.call("GET", "/v1/status").body["hits"] > hits)
        finally:
            os.killpg(demo.pid, signal.SIGINT)
        assert b"Traceback" not in demo.stderr.read()
    assert demo.returncode == 0
