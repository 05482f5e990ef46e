"""Reading a site for the batch job, while hits go on arriving."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from batch.clusters import similarity
from pagetrail.core.arrays import NO_INTS, Floats, IdIndex, Ints, Rows, stacked
from pagetrail.core.model import cluster_of
from pagetrail.core.sessions import MAX_SESSION_PAGES, Cutting, sessionize
from pagetrail.settings import Settings
from pagetrail.store.base import Store
from pagetrail.store.ledger import read_parts, read_table
from pagetrail.store.records import page_texts, scan_timelines

MAX_HITS = 20_000_000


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


class Baskets(NamedTuple):
    pages: Rows
    hits: Ints
    last_time: Ints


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


def read_usage(store: Store, settings: Settings, pages: Pages, clusters: Rows, max_hits: int = MAX_HITS) -> Usage:
    """Every user's sequence of clusters, and the newest baskets that hold at most `max_hits` hits."""
    page_cluster = cluster_of(clusters, len(pages.texts))
    everyone, last_times, sequences, baskets = [], [NO_INTS], [], []
    held = 0
    for users, timelines in scan_timelines(store):
        sessions = sessionize(timelines, Cutting.of(settings))
        # Pages that no session counts are still different from each other, and use up a session's places.
        local = IdIndex(sessions.page)
        sessions, number = sessions._replace(page=local.codes), pages.numbers.find(local.ids)
        everyone += users
        last_times.append(timelines.last_time)
        sequences.append(sessions.by_user.through(page_cluster[number]).distinct())
        if settings.basket == "session":
            hits = sessions.by_session
            basket_pages = hits.distinct(MAX_SESSION_PAGES)
        else:
            hits = basket_pages = sessions.by_user.take(np.flatnonzero(sessions.by_user.lengths))
        last_time = sessions.time[hits.starts[1:] - 1]
        baskets.append(Baskets(basket_pages.through(number).distinct(), hits.lengths, last_time))
        held += len(sessions.page)
        if held > 1.5 * max_hits:
            baskets, held = [_newest(baskets, max_hits)], max_hits
    return Usage(everyone, np.concatenate(last_times), stacked(sequences), _newest(baskets, max_hits).pages)


def _newest(parts: list[Baskets], max_hits: int) -> Baskets:
    pages = stacked([part.pages for part in parts])
    hits = np.concatenate([NO_INTS, *(part.hits for part in parts)])
    last_time = np.concatenate([NO_INTS, *(part.last_time for part in parts)])
    if hits.sum() <= max_hits:
        return Baskets(pages, hits, last_time)
    order = np.argsort(-last_time, kind="stable")
    kept = order[np.cumsum(hits[order]) <= max_hits]
    return Baskets(pages.take(kept), hits[kept], last_time[kept])
