"""Hits to test with, and ways to get them in and the state out."""

import json
import time
from collections import Counter

import numpy as np

from batch.exports import EXPORTS
from pagetrail.core.arrays import Rows, starts_of
from pagetrail.core.events import encode_event
from pagetrail.readers.cleaning import Cleaner
from pagetrail.readers.columns import Parsed, Table
from pagetrail.readers.gathering import Gathering
from pagetrail.settings import Settings
from pagetrail.store.ledger import read_table
from pagetrail.store.memory import MemoryStore
from pagetrail.store.records import page_texts
from streamer.synthetic.news import Shape, synthetic_hits
from tests import slow
from tests.slow import Hit

START_MS = 1_735_689_600_000
# At and around the limits of de-bouncing, of a session, and of the buckets.
PAUSES_MS = [0, 0, 1, 2999, 3000, 3001, 10_000, 10_000, 60_000, 900_000, 1_800_000, 1_800_001, 30_000_000, 400_000_000]


def awkward_hits(random, users=6, pages=12, count=300):
    names = [f"/{letter}{number}" for number, letter in zip(range(pages), "zaZé\U0001f600\uffee" * pages)]
    clocks, hits = dict.fromkeys((f"u{user}" for user in range(users)), START_MS), []
    for _ in range(count):
        user = random.choice(list(clocks))
        clocks[user] += random.choice(PAUSES_MS[: random.choice([8, 8, len(PAUSES_MS)])])
        hits.append(Hit(user, random.choice(names), clocks[user], random.choice([200] * 8 + [404, 500])))
    return hits


def disordered(hits, random):
    hits = hits + random.sample(hits, len(hits) // 3)
    random.shuffle(hits)
    return hits


def site_hits(count=12_000, seed=1):
    hits = synthetic_hits(Shape(hits=count, users=count // 20, pages=700, days=6), seed)
    return [
        Hit(hits.users[user], hits.pages[page], ms) for user, page, ms in zip(hits.user, hits.page, hits.time.tolist())
    ]


def visits(user, *pages, start_ms=START_MS):
    return [Hit(user, page, start_ms + 10_000 * step) for step, page in enumerate(pages)]


def columns(hits, settings=None):
    table = Table("", dict(zip(("user", "page", "time", "status"), map(list, zip(*hits)))), np.arange(len(hits)))
    gathering = Gathering(Cleaner(settings or Settings()))
    assert not gathering.add(Parsed([table]), np.full(len(hits), 2**42))
    return gathering.hits()


def message(hit):
    return json.dumps({"user": hit.user, "page": hit.page, "time": hit.ms, "status": hit.status}).encode()


def rows_of(lists):
    return Rows(starts_of(list(map(len, lists))), np.array([value for row in lists for value in row], np.int64))


def lists_of(rows):
    return [rows.row(row).tolist() for row in range(rows.height)]


def exported(store, kind, settings=None):
    return list(EXPORTS[kind].rows(store, settings or Settings()))


def users_with_lists(store):
    if isinstance(store, MemoryStore):
        return set(store.user_lists)
    return {user for users in store.scan_lists(store.keys.user_list) for user in users}


def stored_counts(store):
    newest_ms, found = store.state().newest_ms, {}
    for table in "sessions", "visitors", "pairs", "views", "steps":
        counts = read_table(store, table, newest_ms)
        page, other, bucket = page_texts(store, counts.page), page_texts(store, counts.other), counts.bucket.tolist()
        keys = {
            "pairs": map(tuple, map(sorted, zip(page, other))),
            "views": zip(page, bucket),
            "steps": zip(page, other, bucket),
        }
        found[table] = dict(zip(keys.get(table, page), counts.n.tolist()))
        assert len(found[table]) == len(counts.n)
    return found


def assert_exact(store, hits, settings=None, most=10_000, events=()):
    """That the timelines, the sessions and every count are what the slow implementation makes of all this."""
    settings, newest_ms = settings or Settings(), max(hit.ms for hit in hits if hit.status == 200)
    hits = slow.surviving(hits, [json.loads(encode_event(event)) for event in events], settings.retention_days)
    timelines = slow.timelines(hits, most)
    stored = [Hit(user, page, round(at * 1000), status) for user, page, at, status in exported(store, "hits")]
    assert stored == [hit for user in sorted(timelines) for hit in timelines[user]]
    assert (store.state().hits, store.state().users) == (len(stored), len(timelines))

    by_day = sum((Counter(shard.days()) for shard in store.shards), Counter())
    assert by_day == Counter(hit.ms // slow.DAY_MS for hit in stored)

    sessions = slow.sessions(hits, settings.debounce_seconds * 1000, settings.gap_minutes * 60_000, most)
    assert [row[:5] for row in exported(store, "sessions", settings)] == [
        (each[0].user, each[0].ms / 1000, each[-1].ms / 1000, len(each), len({hit.page for hit in each}))
        for each in sessions
    ]

    expected = slow.counts(sessions)
    for table in "views", "steps":
        keys = [(*pages, slow.bucket(ms, newest_ms)) for *pages, ms in expected[table].elements()]
        expected[table] = Counter(key for key in keys if key[-1] is not None)
    assert stored_counts(store) == {table: dict(counts) for table, counts in expected.items()}


def wait_for(condition, seconds=90):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, f"waited {seconds} s in vain"
        time.sleep(0.01)
    return result


def read_list(store, user):
    """As a plain reader does: the user's list, or else the trending one."""
    body = store.redis.call("GET", store.keys.user_list + user) if user else None
    return body or store.redis.call("GET", store.keys.trending)
