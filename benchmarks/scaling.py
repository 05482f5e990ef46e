"""Several workers at once: what they gain on one shard and on three, and what a rolling restart costs."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import numpy as np
import psutil

from benchmarks.drain import count_lists, in_pieces, keep_only, model_of, wipe
from benchmarks.processes import running_worker
from pagetrail import Publisher
from pagetrail.store.leases import HOLD, leased
from pagetrail.store.redis_store import RedisStore
from scripts.redis_servers import cluster_redis
from streamer.intake.loading import load, publish

RATE, WORKERS_RESTARTED = 5000, 3


def print_scaling(hits, settings):
    """The workers join their group first, and wait on a hold, so that neither their start nor publishing is timed."""
    publish(in_pieces(hits), settings)
    settings = settings.model_copy(update={"batch_interval_minutes": 0})
    learned = model_of(hits, settings)
    print("  Shards  Workers    Hits/s   Workers' µs a hit   Redis's µs a hit   Each worker's MB")
    with cluster_redis() as cluster:
        for shards, url in (1, settings.redis_url), (3, cluster.url):
            for workers in 1, 2, 4:
                figures = _drain(
                    hits, learned, settings.model_copy(update={"redis_url": url, "shards": shards}), workers
                )
                print("  {:>6}{:>9}{:>10,.0f}{:>20.1f}{:>19.1f}{:>19.0f}".format(shards, workers, *figures), flush=True)


def _drain(hits, learned, settings, count):
    store = keep_only(learned, settings)

    def seconds_of_cpu():
        redis = (server.call("INFO", "cpu") for server in store.redis.primaries())
        return np.array(
            [
                sum(sum(each.cpu_times()[:2]) for each in workers),
                sum(each["used_cpu_sys"] + each["used_cpu_user"] for each in redis),
            ]
        )

    with ExitStack() as stack:
        with leased(store, HOLD):
            workers = [stack.enter_context(running_worker(settings)) for _ in range(count)]
            time.sleep(5)
        began, before, peak = time.perf_counter(), seconds_of_cpu(), 0
        while sum(store.offsets().values()) < len(hits) or any(store.backlog()):
            peak = max(peak, *(each.memory_info().rss for each in workers))
            time.sleep(0.1)
        seconds, used = time.perf_counter() - began, seconds_of_cpu() - before
    assert count_lists(store) == len(hits.users)
    return len(hits) / seconds, *used / len(hits) * 1e6, peak / 1e6


def print_restarts(hits, settings):
    """As Kubernetes does it: a new worker starts, and once it is ready an old one gets SIGTERM."""
    store, first = RedisStore(settings), len(hits) // 2
    wipe(store)
    load(in_pieces(hits.take(np.arange(first)), 250_000), store, settings)
    settings, done, stops = settings.model_copy(update={"batch_interval_minutes": 0}), threading.Event(), []
    with ExitStack() as stack, ThreadPoolExecutor() as threads:
        workers = [stack.enter_context(running_worker(settings)) for _ in range(WORKERS_RESTARTED)]
        sending = threads.submit(_keep_sending, hits, first, settings, done)
        try:
            time.sleep(8)
            pausing = threads.submit(_longest_pause, store, done)
            for old in workers:
                stack.enter_context(running_worker(settings))
                stops.append(_seconds_to_stop(old))
            time.sleep(12)
        finally:
            done.set()
        sent = sending.result()
        while sum(store.offsets().values()) < sent - first or any(store.backlog()):
            time.sleep(0.1)
    distinct = len(np.unique(np.array([hits.user, hits.page, hits.time])[:, :sent], axis=1).T)
    lost = f"{distinct - store.state().hits} of {sent - first:,} hits lost"
    print(f"  A rolling restart of {WORKERS_RESTARTED} workers at {RATE:,} hits/s: {lost},")
    print(f"    longest pause of a partition {pausing.result():.1f} s, slowest stop {max(stops):.1f} s", flush=True)
    publish(in_pieces(hits.take(np.arange(sent, len(hits)))), settings)
    with running_worker(settings) as worker:
        time.sleep(4)
        print(f"  SIGTERM in the midst of a backlog: {_seconds_to_stop(worker):.1f} s", flush=True)


def _seconds_to_stop(worker: psutil.Popen):
    began = time.perf_counter()
    worker.terminate()
    assert worker.wait() == 0
    return time.perf_counter() - began


def _keep_sending(hits, sent, settings, done):
    with Publisher(settings.kafka_brokers, topic=settings.topic) as publisher:
        began, first = time.perf_counter(), sent
        while not done.wait(0.01):
            for at in range(sent, sent := min(first + int((time.perf_counter() - began) * RATE), len(hits))):
                publisher.hit(hits.users[hits.user[at]], hits.pages[hits.page[at]], int(hits.time[at]))
    return sent


def _longest_pause(store, done):
    moved, longest = {}, 0.0
    while not done.wait(0.05):
        now = time.perf_counter()
        for partition, offset in store.offsets().items():
            if "control" not in partition:
                had, since = moved.setdefault(partition, (offset, now))
                longest, moved[partition] = max(longest, now - since), (offset, since if offset == had else now)
    return longest
