"""How long a hit takes to show in its user's list, at a steady rate."""

import time

import numpy as np
import orjson

from benchmarks.processes import running_worker
from pagetrail import Publisher
from pagetrail.store.redis_store import RedisStore
from streamer.loading import load

HITS_A_PROBE = 25
GIVE_UP_SECONDS = 30


def delays_ms(hits, settings, rate, seconds):
    """Import all but the last hits, then publish those at the rate, with their own times.

    A delay runs from when a hit was due to be published until a GET returns a list with its time or a later one.
    """
    live = min(rate * seconds, len(hits) // 2)
    store = RedisStore(settings)
    store.redis.call("FLUSHALL")
    load([hits.take(np.arange(len(hits) - live))], store, settings)
    users = [hits.users[user] for user in hits.user[-live:]]
    pages = [hits.pages[page] for page in hits.page[-live:]]
    times = (hits.time[-live:] / 1000).tolist()

    delays, probes, latest, sent = [], [], {}, 0
    with running_worker(settings), Publisher(settings.kafka_brokers, topic=settings.topic) as publisher:
        began = time.perf_counter()
        while sent < live or probes:
            elapsed = time.perf_counter() - began
            if elapsed > seconds + GIVE_UP_SECONDS:
                raise RuntimeError(f"{len(probes)} hits never showed in a list")
            due = min(int(elapsed * rate), live)
            for hit in range(sent, due):
                publisher.hit(users[hit], pages[hit], times[hit])
                # A hit at the time of the one before could seem to have arrived when it has not.
                if hit % HITS_A_PROBE == 0 and latest.get(users[hit]) != times[hit]:
                    probes.append(hit)
                latest[users[hit]] = times[hit]
            sent = due
            if probes:
                lists = store.redis.call("MGET", *(store.keys.user_list + users[hit] for hit in probes))
                shown = {hit for hit, body in zip(probes, lists) if body and orjson.loads(body)["time"] >= times[hit]}
                delays += [time.perf_counter() - began - hit / rate for hit in shown]
                probes = [hit for hit in probes if hit not in shown]
            time.sleep(0.004)
    return np.array(delays) * 1000
