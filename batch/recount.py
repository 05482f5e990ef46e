"""Deriving every count anew from the timelines, to check the stored ones or to replace them."""

from collections import Counter
from typing import NamedTuple

import numpy as np

from pagetrail.core.arrays import NO_INTS
from pagetrail.core.changes import changes_between
from pagetrail.core.sessions import Pauses
from pagetrail.core.timelines import Timelines
from pagetrail.errors import PagetrailError, Unavailable
from pagetrail.settings import COUNTING, Settings
from pagetrail.store.leases import HOLD, LEASE_SECONDS, leased
from pagetrail.store.ledger import TABLES, Tally
from pagetrail.store.records import id_fields, page_texts, scan_timelines
from pagetrail.store.redis_store import RedisStore
from pagetrail.store.site import agreed, with_recorded


class Recount(NamedTuple):
    users: int
    tally: Tally
    page_hits: Counter[bytes]


class Verdict(NamedTuple):
    users: int
    hits: int
    problems: list[str]


def verify(store: RedisStore, settings: Settings) -> Verdict:
    """Holds writers off while it runs. Readers go on."""
    with leased(store, HOLD) as token:
        state = store.state()
        counted = _recount(store, agreed(settings, state))
        problems = ["A rebuild did not finish."] if state.rebuilding else []
        for table in TABLES:
            excess = counted.tally.excess(store, table)
            if len(excess.n):
                example = " and ".join(filter(None, page_texts(store, np.array([excess.page[0], excess.other[0]]))))
                problems.append(f"{table}: {len(excess.n):,} wrong, such as {example or '?'}, off by {excess.n[0]:+}.")
        if wrong := _wrong_page_hits(store, counted):
            problems.append(f"hits of pages: {len(wrong):,} wrong.")
        if textless := store.texts(list(counted.page_hits)).count(""):
            problems.append(f"texts of pages: {textless:,} missing.")
        if state.hits != counted.page_hits.total():
            problems.append(f"hits: {state.hits:,} recorded, but the timelines hold {counted.page_hits.total():,}.")
        _check_held(store, token)
        return Verdict(counted.users, counted.page_hits.total(), problems)


def rebuild(store: RedisStore, settings: Settings) -> None:
    """Count again with these settings, and record them. Holds writers off while it runs."""
    with leased(store, HOLD) as token:
        settings = with_recorded(settings, store.state())
        counted = _recount(store, settings)
        _check_held(store, token)
        store.begin_rebuild()
        counted.tally.replace(store)
        for page in _wrong_page_hits(store, counted):
            store.correct_page_hits(page, counted.page_hits[page])
        store.mark_pages(list(counted.page_hits))
        store.end_rebuild(settings.to_json(COUNTING), counted.page_hits.total())


def _recount(store: RedisStore, settings: Settings) -> Recount:
    state = store.state()
    if not state.counting:
        raise PagetrailError(f"Redis at {store.redis.address} has no site named {settings.site}.")
    users, tally, page_hits = 0, Tally(state.newest_ms), Counter[bytes]()
    for some, timelines in scan_timelines(store):
        nothing = Timelines(np.zeros_like(timelines.starts), NO_INTS, NO_INTS, NO_INTS)
        changes = changes_between(nothing, timelines, Pauses.of(settings))
        users += len(some)
        tally.add(changes.tables)
        page_hits.update(dict(zip(id_fields(changes.hits.page), changes.hits.n.tolist())))
    return Recount(users, tally, page_hits)


def _wrong_page_hits(store: RedisStore, counted: Recount) -> set[bytes]:
    return {page for page, _ in store.page_hits().items() ^ counted.page_hits.items()}


def _check_held(store: RedisStore, token: str) -> None:
    if not store.renew(HOLD, token, LEASE_SECONDS):
        raise Unavailable("Writers could not be held off all the way, so the count proves nothing. Run it again.")
