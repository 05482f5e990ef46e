"""Reading a site for the batch job, while hits go on arriving."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from batch.clusters import similarity
from pagetrail.core.arrays import NO_INTS, Floats, IdIndex, Ints, Rows, stacked, starts_of
from pagetrail.core.ranking.model import cluster_of
from pagetrail.core.sessions import MAX_SESSION_PAGES, Cutting, Sessions, sessionize
from pagetrail.core.timelines import Timelines
from pagetrail.settings import Settings
from pagetrail.store.base import Store
from pagetrail.store.ledger import read_parts, read_table
from pagetrail.store.records import page_texts, scan_timelines

MAX_HITS = 20_000_000

Watch = Callable[[Timelines, Sessions], None]


class Pages(NamedTuple):
    """Every page that a session counts, numbered in order of text."""

    numbers: IdIndex
    texts: list[str]
    sessions: Ints


class Pairs(NamedTuple):
    a: Ints
    b: Ints
    """Larger than `a`."""
    sessions: Ints
    similarity: Floats


class Usage(NamedTuple):
    users: list[str]
    """In order of text."""
    last_time: Ints
    sequences: Rows
    baskets: Rows


def read_pages(store: Store) -> Pages:
    sessions = read_table(store, "sessions")
    texts = np.array(page_texts(store, sessions.page), object)
    order = np.argsort(texts)
    return Pages(IdIndex(sessions.page[order]), texts[order].tolist(), sessions.n[order])


def read_pairs(store: Store, pages: Pages, min_pair_sessions: int) -> Iterator[Pairs]:
    for counts in read_parts(store.shards, "pairs"):
        one, other = pages.numbers.find(counts.page), pages.numbers.find(counts.other)
        known = (one >= 0) & (other >= 0)
        a, b = np.minimum(one, other)[known], np.maximum(one, other)[known]
        # A pair may have been counted again since its pages were read.
        together = np.minimum(counts.n[known], np.minimum(pages.sessions[a], pages.sessions[b]))
        yield Pairs(a, b, together, similarity(together, pages.sessions[a], pages.sessions[b], min_pair_sessions))


def scan_sessions(store: Store, settings: Settings, watch: Watch | None = None) -> Iterator[tuple[list[str], Sessions]]:
    for users, timelines in scan_timelines(store):
        sessions = sessionize(timelines, Cutting.of(settings))
        if watch:
            watch(timelines, sessions)
        yield users, sessions


def read_sessions(
    store: Store, settings: Settings, most_hits: int = MAX_HITS, watch: Watch | None = None
) -> tuple[list[str], Sessions]:
    """Every user, and the newest sessions that hold at most so many hits."""
    everyone, parts, held = list[str](), list[Sessions](), 0
    for users, sessions in scan_sessions(store, settings, watch):
        # Copies, since a part's arrays have room to spare.
        parts.append(Sessions(*map(np.copy, sessions)))
        everyone += users
        held += len(sessions.page)
        if held > 1.5 * most_hits:
            parts, held = [newest_sessions(_joined(parts), most_hits)], most_hits
    return everyone, newest_sessions(_joined(parts), most_hits)


def _joined(parts: list[Sessions]) -> Sessions:
    hits, time = stacked([part.by_session for part in parts]), np.concatenate([NO_INTS, *(part.time for part in parts)])
    user_starts = starts_of(np.concatenate([NO_INTS, *(np.diff(part.user_starts) for part in parts)]))
    return Sessions(user_starts, hits.starts, time, hits.values)


def newest_sessions(sessions: Sessions, most_hits: int) -> Sessions:
    if len(sessions.page) <= most_hits:
        return sessions
    order, lengths = np.argsort(-sessions.time[sessions.starts[1:] - 1], kind="stable"), sessions.by_session.lengths
    is_kept = np.zeros(len(order), bool)
    is_kept[order] = np.cumsum(lengths[order]) <= most_hits
    return sessions.only(np.repeat(is_kept, lengths))


def usage_of(users: list[str], sessions: Sessions, basket: str, clusters: Rows, pages: int) -> Usage:
    sequences = sessions.by_user.through(cluster_of(clusters, pages)).distinct()
    return Usage(users, sessions.last_time, sequences, baskets_of(sessions, basket)[1])


def baskets_of(sessions: Sessions, basket: str) -> tuple[Rows, Rows]:
    """Each basket's hits, and its different pages in order. Pages must be numbered from zero."""
    if basket == "session":
        return sessions.by_session, sessions.by_session.distinct(MAX_SESSION_PAGES)
    hits = Rows(np.unique(sessions.by_user.starts), sessions.page)
    return hits, hits.distinct()
