"""A worker through several retention periods of a synthetic site whose pages and users keep changing."""

import time
from dataclasses import replace

from benchmarks.drain import wipe
from benchmarks.processes import running_worker
from pagetrail.core.timelines import DAY_MS
from pagetrail.store.redis_store import RedisStore
from pagetrail.store.room import room
from streamer.intake.loading import publish
from streamer.synthetic.news import Shape, synthetic_hits

RETENTION_DAYS, PERIODS = 10, 5
A_DAY = Shape(hits=100_000, users=12_000, pages=3000, days=1)
REGULARS = 2000


def hits_of(day):
    """All of a day's pages are new, and so are all users but the regulars."""
    hits = synthetic_hits(A_DAY, seed=day)
    users = [user if number < REGULARS else f"{day}-{user}" for number, user in enumerate(hits.users)]
    return replace(hits, users=users, pages=[f"/{day}{page}" for page in hits.pages], time=hits.time + day * DAY_MS)


def print_soak(settings):
    settings = settings.model_copy(update={"retention_days": RETENTION_DAYS, "batch_interval_minutes": 0.25})
    store = RedisStore(settings)
    wipe(store)
    print(f"The most at the end of any day, with {RETENTION_DAYS} days kept of {A_DAY.hits:,} hits each")
    with running_worker(settings) as worker:
        for period in range(PERIODS):
            days, samples = range(period * RETENTION_DAYS, (period + 1) * RETENTION_DAYS), []
            for day in days:
                publish([hits_of(day)], settings)
                while sum(store.offsets().values()) < (day + 1) * A_DAY.hits or not _is_settled(store):
                    if worker.poll() is not None:
                        raise RuntimeError(f"The worker ended:\n{worker.stderr.read()}")
                    time.sleep(0.2)
                keys = store.redis.call("DBSIZE")
                samples.append((store.state().hits, keys, room(store).used / 1e6, worker.memory_info().rss / 1e6))
            figures = "{:>9,} hits, {:>7,} keys, Redis {:>3.0f} MB, worker {:.0f} MB".format(*map(max, zip(*samples)))
            print(f"  Days {days.start + 1:>2} to {days.stop}: {figures}", flush=True)


def _is_settled(store):
    return not any(store.backlog()) and len(store.shards[0].days()) <= RETENTION_DAYS
