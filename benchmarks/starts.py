"""How long a user waits for the first thing to happen."""

import os
import tempfile
import time
from statistics import median
from unittest.mock import patch

from benchmarks.drain import in_pieces, wipe
from benchmarks.processes import COMMAND, measured, running_worker
from pagetrail import Publisher
from pagetrail.store.redis_store import RedisStore
from streamer.intake.loading import load

RUNS = 5


def print_starts(hits, settings):
    store = RedisStore(settings)
    wipe(store)
    load(in_pieces(hits, 250_000), store, settings)

    def show(name, seconds):
        print(f"  {name:<52}{median(seconds() for _ in range(RUNS)):>6.2f} s", flush=True)

    def until_consuming():
        had, began = store.state().hits, time.perf_counter()
        publisher.hit("returning", "/")
        with running_worker(settings):
            while store.state().hits == had:
                time.sleep(0.01)
            return time.perf_counter() - began

    with Publisher(settings.kafka_brokers, topic=settings.topic) as publisher:
        show("A worker, from its start to its first commit", until_consuming)
    for command in ["--help"], ["status"], ["recommend", hits.users[0]]:
        show(f"pagetrail {command[0]}", lambda command=command: measured([*COMMAND, *command], settings)[0])


def print_first_demo():
    with tempfile.TemporaryDirectory() as empty, patch.dict(os.environ, NUMBA_CACHE_DIR=empty):
        for name in "with no kernel compiled", "again":
            print(f"  pagetrail demo, {name:<36}{measured([*COMMAND, 'demo'])[0]:>6.1f} s", flush=True)
