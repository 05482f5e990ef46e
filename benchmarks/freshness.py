"""How long a hit takes to show in its user's list at a steady rate, and a reader to get one."""

import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import numpy as np
import orjson

from batch.job import RECENT_USERS
from benchmarks.drain import in_pieces
from benchmarks.plain_reader import in_words, waits_ms
from benchmarks.processes import running_worker
from pagetrail import Publisher
from pagetrail.store.leases import new_token
from pagetrail.store.redis_store import RedisStore
from streamer.intake.loading import load

SECONDS, GIVE_UP_SECONDS = 30, 30
HITS_A_PROBE = 100
# A probe rests for this share of its age between reads. Otherwise a delay would raise the load, and so itself.
REST_BY_AGE = 0.05


def print_freshness(hits, settings, rate):
    """Import all but the last hits, and publish those with their own times. The model changes halfway."""
    live, store = min(rate * SECONDS, len(hits) // 2), RedisStore(settings)
    store.redis.call("FLUSHALL")
    load(in_pieces(hits.take(np.arange(len(hits) - live)), 250_000), store, settings)
    users, pages = np.array(hits.users, object)[hits.user], np.array(hits.pages, object)[hits.page]
    recent = list(dict.fromkeys(users[-live - 1 :: -1]))[:RECENT_USERS]
    events = list(zip(users[-live:], pages[-live:], (hits.time[-live:] / 1000).tolist()))
    settings = settings.model_copy(update={"batch_interval_minutes": 0})
    with running_worker(settings), ProcessPoolExecutor(2, get_context("fork")) as others:
        began, seconds = time.perf_counter() + 1, live / rate
        reads = others.submit(_read, settings, began, seconds)
        switch = others.submit(_switch, settings, recent, began + seconds / 2)
        delays = _delays_ms(events, store, settings, rate, began)
        switch.result()
    print(f"  At {rate:,} hits/s, {len(delays):,} probes")
    for name, to_list, of_reads in zip(
        ("Steady", "From a model switch on"), *(np.array_split(each, 2) for each in (delays, reads.result()))
    ):
        print(f"    {name:<24}hit to list: {in_words(to_list)}. GET: {in_words(of_reads)}", flush=True)


def _read(settings, began, seconds):
    time.sleep(max(began - time.perf_counter(), 0))
    return waits_ms(settings, lambda: time.perf_counter() > began + seconds)


def _switch(settings, recent_users, when):
    """The end of a batch job."""
    store = RedisStore(settings)
    model, pages = store.read_model(store.state().model), list(store.shards[0].page_hits())
    time.sleep(max(when - time.perf_counter(), 0))
    store.publish_model(new_token(), model)
    store.shards[0].mark_users("stale", recent_users)
    store.mark_pages(pages)


def _delays_ms(events, store, settings, rate, began):
    """Each runs from when a hit was due to be published until a GET returns a list with its time or a later one."""
    delays, probes, latest, sent = {}, {}, {}, 0
    with Publisher(settings.kafka_brokers, topic=settings.topic) as publisher:
        while sent < len(events) or probes:
            elapsed = time.perf_counter() - began
            if elapsed > len(events) / rate + GIVE_UP_SECONDS:
                raise RuntimeError(f"{len(probes)} hits never showed in a list")
            due = int(np.clip(elapsed * rate, 0, len(events)))
            for hit, (user, page, at) in enumerate(events[sent:due], sent):
                publisher.hit(user, page, at)
                # A hit at the time of the one before could seem to have arrived when it has not.
                if hit % HITS_A_PROBE == 0 and latest.get(user) != at:
                    probes[hit] = 0
                latest[user] = at
            sent = due
            if asked := [hit for hit, next_read in probes.items() if next_read <= elapsed]:
                lists = store.redis.call("MGET", *(store.keys.user_list + events[hit][0] for hit in asked))
                now = time.perf_counter() - began
                for hit, body in zip(asked, lists):
                    probes[hit] = now + REST_BY_AGE * (now - hit / rate)
                    if body and orjson.loads(body)["time"] >= events[hit][2]:
                        delays[hit] = now - hit / rate
                        del probes[hit]
            time.sleep(0.004)
    return np.array([delays[hit] for hit in sorted(delays)]) * 1000
