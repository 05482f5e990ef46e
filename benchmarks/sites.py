"""The benchmarks' sites: files of a data folder, and a synthetic one on which the order of visits matters."""

import numpy as np

from batch.log import Log
from pagetrail.core.arrays import IdIndex, grouped
from pagetrail.core.hits import Hits, page_ids
from pagetrail.core.sessions import Cutting, sessionize
from pagetrail.core.timelines import Timelines
from pagetrail.readers.cleaning import Cleaner
from pagetrail.readers.files import FileReader
from pagetrail.readers.gathering import Gathering
from pagetrail.readers.text import opened
from pagetrail.settings import Settings
from pagetrail.store.standings import NO_STANDINGS

_START_MS, _DAY_MS = 1_735_689_600_000, 86_400_000


def whole_file(path):
    gathering = Gathering(Cleaner(Settings()))
    with opened(str(path)) as source:
        for piece in FileReader(source, Settings()).pieces():
            gathering.add(piece.parsed, np.full(piece.size, 2**42))
    return gathering.hits()


def log_of(hits):
    """Without the way through a store, which takes longer than the benchmarks that need this."""
    users, user = np.unique(np.array(hits.users, object), return_inverse=True)
    texts, page = np.unique(np.array(hits.pages, object), return_inverse=True)
    by_time = np.lexsort((page[hits.page], hits.time))
    by_user = grouped(user[hits.user][by_time], len(users)).through(by_time)
    timelines = Timelines(by_user.starts, hits.time, page[hits.page], hits.status).pick(by_user)
    sessions = sessionize(timelines, Cutting.of(Settings()))
    return Log(users.tolist(), sessions, texts.tolist(), IdIndex(page_ids(texts)), NO_STANDINGS)


def progressions(users=600, seed=0, tracks=4, basics=12, electives=12):
    """A course of topics with three pages each. Users of a track take them in about that track's order, a topic a day.

    Every track has the same basics and then the same electives, each in an order of its own. Users stop at any point.
    """
    random, rows = np.random.default_rng(seed), []
    orders = [np.append(random.permutation(basics), basics + random.permutation(electives)) for _ in range(tracks)]
    for user in range(users):
        order = orders[random.integers(tracks)]
        topics = order[np.argsort(np.arange(len(order)) + random.normal(0, 0.8, len(order)))]
        first_day = random.integers(100)
        for day, topic in enumerate(topics[: random.integers(10, len(order))], first_day):
            for step, part in enumerate(np.flatnonzero(random.random(3) < 0.9)):
                rows.append((user, 3 * topic + part, _START_MS + day * _DAY_MS + step * 60_000 + user))
    user, page, time = np.array(rows).T
    pages = [f"/topic-{topic}/{part}" for topic in range(basics + electives) for part in ("text", "video", "quiz")]
    return Hits([f"u{each}" for each in range(users)], pages, user, page, time, 0 * time).take(np.argsort(time))
