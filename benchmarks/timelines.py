"""What a hit costs as its user's timeline gets longer, with the list written."""

import time

import numpy as np

from pagetrail.core.hits import Hits
from pagetrail.store.redis_store import RedisStore
from streamer.writing.pipeline import Pipeline

USERS, PAGES, BATCHES, START_MS = 100, 500, 20, 1_600_000_000_000


def microseconds_a_hit(settings, length, hits_a_user):
    """Synthetic users, in sessions of ten random pages, each of whom has `hits_a_user` hits in every batch."""
    random, store = np.random.default_rng(0), RedisStore(settings)
    users, pages = [f"u{user}" for user in range(USERS)], [f"/{page}" for page in range(PAGES)]

    def hits(first, count):
        user, step = np.divmod(np.arange(USERS * count), count)
        ms = START_MS + (first + step) * 10_000 + (first + step) // 10 * 3_600_000
        return Hits(users, pages, user, random.integers(PAGES, size=len(user)), ms, np.zeros_like(ms))

    store.redis.call("FLUSHALL")
    pipeline = Pipeline(store, settings)
    pipeline.add(hits(0, length), write_lists=True)
    pipeline.finish()
    batches, began = [hits(length + batch * hits_a_user, hits_a_user) for batch in range(BATCHES)], time.perf_counter()
    for batch in batches:
        pipeline.add(batch, write_lists=True)
    return (time.perf_counter() - began) / sum(map(len, batches)) * 1e6
