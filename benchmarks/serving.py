"""Lists over HTTP, from wrk, and from `Recommender`, for many different users and pages."""

import json
import subprocess
import tempfile
import threading
import time
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlencode

import numpy as np

from benchmarks.drain import in_pieces
from pagetrail import Recommender
from pagetrail.core.arrays import grouped
from pagetrail.store.redis_store import RedisStore
from streamer.intake.loading import load
from tests.serving import API, AS_A_NEW_PROGRAM, serving

SECONDS, CASES, CALLS = 10, 50_000, 5000
CONNECTIONS = 1, 12, 64
HITS_A_SECOND = 100
_WRK_SCRIPT = """
local requests, at = {}, 0
function init(arguments)
  for path in io.lines(arguments[1]) do requests[#requests + 1] = wrk.format("GET", path) end
end
function request()
  at = at % #requests + 1
  return requests[at]
end
function done(summary, delay)
  local failed = 0
  for _, count in pairs(summary.errors) do failed = failed + count end
  print(string.format("[%f, %f, %f, %d]",
    summary.requests / summary.duration * 1e6, delay:percentile(50) / 1000, delay:percentile(99) / 1000, failed))
end
"""


def print_serving(hits, settings):
    store = RedisStore(settings)
    store.redis.call("FLUSHALL")
    load(in_pieces(hits, 250_000), store, settings)
    cases = cases_of(hits)
    with Recommender(settings.redis_url) as recommender:
        for name, each in cases.items():
            median, p99 = np.percentile([seconds_for(recommender, case) for case in each[:CALLS]], [50, 99]) * 1000
            print(f"  Recommender, {name:<32}median {median:.2f} ms, p99 {p99:.2f} ms", flush=True)
    with serving(AS_A_NEW_PROGRAM, redis_url=settings.redis_url, api_token=API, batch_interval_minutes=0) as server:
        for name, each in cases.items():
            for connections in CONNECTIONS:
                print(f"  HTTP, {name:<32}{connections:>3} connections{wrk(server, each, connections)}", flush=True)
        with hits_arriving(server, hits):
            for name, connections in ("stored", 12), ("ranked from three pages", 12):
                figures = wrk(server, cases[name], connections)
                print(f"  The same while it takes in hits, {name}, {connections} connections{figures}", flush=True)


def cases_of(hits):
    """Three pages are those of three hits in a row of one user."""
    random, by_user = np.random.default_rng(1), grouped(hits.user, len(hits.users))
    firsts = random.choice(np.flatnonzero(by_user.owners[2:] == by_user.owners[:-2]), CASES)
    trails = [[hits.pages[page] for page in hits.page[by_user.values[first : first + 3]]] for first in firsts]
    users = [hits.users[user] for user in random.integers(len(hits.users), size=CASES)]
    return {
        "stored": [{"user": user} for user in users],
        "ranked from three pages": [{"pages": trail} for trail in trails],
        "a user, a page and a prefix": [
            {"user": user, "pages": trail[:1], "prefix": trail[0][:2]} for user, trail in zip(users, trails)
        ],
    }


def seconds_for(recommender, case):
    began = time.perf_counter()
    recommender.recommend(**case)
    return time.perf_counter() - began


def wrk(server, cases, connections):
    queries = (urlencode({name.removesuffix("s"): value for name, value in case.items()}, True) for case in cases)
    with tempfile.TemporaryDirectory() as folder:
        script, paths = Path(folder, "script.lua"), Path(folder, "paths")
        script.write_text(_WRK_SCRIPT)
        paths.write_text("".join(f"/v1/recommendations?{query}\n" for query in queries))
        options = ["-t1", f"-c{connections}", f"-d{SECONDS}s", "-s", script, "-H", f"Authorization: Bearer {API}"]
        printed = subprocess.check_output(["wrk", *options, server.url, "--", paths])
    rate, median, p99, failed = json.loads(printed.splitlines()[-1])
    if failed:
        raise RuntimeError(f"{failed} requests failed")
    return f"{rate:>9,.0f} a second, median {median:.1f} ms, p99 {p99:.1f} ms"


@contextmanager
def hits_arriving(server, hits):
    """The site's last hits again, an hour later, ten times a second. The server has no Kafka, so it does the work."""

    def send():
        for batch in np.arange(-len(hits) // 100 * 10, 0).reshape(-1, HITS_A_SECOND // 10):
            body = [
                {
                    "user": hits.users[hits.user[at]],
                    "page": hits.pages[hits.page[at]],
                    "time": int(hits.time[at]) + 3_600_000,
                }
                for at in batch
            ]
            assert server.call("POST", "/v1/hits", body, API).status == 202
            if stop.wait(0.1):
                return

    stop, sender = threading.Event(), threading.Thread(target=send)
    sender.start()
    try:
        yield
    finally:
        stop.set()
        sender.join()
