"""How fast one process gets through a topic that is already full."""

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks.processes import running_worker
from pagetrail.store.leases import JOB, leased
from pagetrail.store.redis_store import RedisStore
from pagetrail.store.site import open_for_writing
from streamer.intake.loading import load

ROUNDS = 3
PEERS = {
    "Quix Streams, de-bouncing and sessions only": ("quix_sessions", 120),
    "Faust agent, a Redis pipeline for each hit": ("faust_agent", 10),
    "aiokafka and orjson, decoding only": ("decode_only", 120),
}
"""Each with the seconds after which it is stopped, and its rate so far is taken."""


class Drained(NamedTuple):
    hits_a_second: float
    peak_megabytes: float | None = None


def in_pieces(hits, size=30_000):
    return (hits.take(some) for some in np.array_split(np.arange(len(hits)), max(len(hits) // size, 1)))


def wipe(store):
    for server in store.redis.primaries():
        server.call("FLUSHALL")


def count_lists(store):
    return len({user for users in store.scan_lists(store.keys.user_list) for user in users})


def drain_with_peer(program, time_limit, hits, settings):
    script = Path(__file__).resolve().parent / "peers" / f"{program}.py"
    arguments = [settings.kafka_brokers, settings.topic, settings.redis_url, str(len(hits)), str(time_limit)]
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, script, *arguments]
        subprocess.run(command, cwd=folder, stdout=subprocess.DEVNULL, check=True, timeout=time_limit + 60)
        result = json.loads(Path(folder, "result.json").read_text())
    return Drained(result["hits"] / result["seconds"])


def model_of(hits, settings):
    store = RedisStore(settings)
    wipe(store)
    job = load([hits], store, settings)
    return job, (model := store.state().model), store.read_model(model)


def keep_only(learned, settings):
    """Leave Redis with nothing but the model of all the hits, so that the worker ranks with one of full size."""
    store, (job, model, blob) = RedisStore(settings), learned
    wipe(store)
    open_for_writing(store, settings)
    with leased(store, JOB) as token:
        store.publish_model(model, blob, lease_token=token)
    store.finish_job(job)
    return store


def drain_with_pagetrail(hits, settings, learned=None):
    """From the worker's first read until every hit is committed and no list waits to be written."""
    store = keep_only(learned or model_of(hits, settings), settings)
    with running_worker(settings) as worker:
        began, peak = time.perf_counter(), 0
        while sum(store.offsets().values()) < len(hits) or any(store.backlog()):
            if worker.poll() is not None:
                raise RuntimeError(f"The worker ended:\n{worker.stderr.read()}")
            peak = max(peak, worker.memory_info().rss)
            time.sleep(0.02)
        seconds = time.perf_counter() - began
    lists = count_lists(store)
    if lists != len(hits.users):
        raise RuntimeError(f"{lists} lists for {len(hits.users)} users")
    return Drained(len(hits) / seconds, peak / 1e6)


def print_drains(hits, settings, peers):
    """The programs take turns, since the machine's speed changes from one minute to the next."""
    learned, ours, theirs = model_of(hits, settings), [], {name: [] for name in peers}
    for _ in range(ROUNDS):
        ours.append(drain_with_pagetrail(hits, settings, learned))
        for name, rates in theirs.items():
            rates.append(drain_with_peer(*peers[name], hits, settings).hits_a_second)
    own = np.array([each.hits_a_second for each in ours])
    print(f"  Hits a second: the median of {ROUNDS} rounds, and their range")
    peak = max(each.peak_megabytes for each in ours)
    print(f"  {'Pagetrail, the whole job':<46}{_spread(own, 0):<32}peak {peak:.0f} MB", flush=True)
    for name, rates in theirs.items():
        print(f"  {name:<46}{_spread(rates, 0):<32}Pagetrail is {_spread(own / rates, 2)} times that", flush=True)


def _spread(figures, decimals):
    middle, least, most = (f"{each:,.{decimals}f}" for each in np.percentile(figures, [50, 0, 100]))
    return f"{middle} ({least} to {most})"
