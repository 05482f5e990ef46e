"""Deriving every count anew from the timelines, to check the stored ones or to replace them."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import NamedTuple

import numpy as np
import orjson

from pagetrail.core.arrays import NO_INTS
from pagetrail.core.changes import changes_of
from pagetrail.core.edits import Edit
from pagetrail.core.sessions import Cutting
from pagetrail.core.spelling import Spelling
from pagetrail.core.timelines import Timelines
from pagetrail.errors import PagetrailError, Unavailable
from pagetrail.settings import COUNTING, Settings
from pagetrail.store.leases import HOLD, LEASE_SECONDS, leased
from pagetrail.store.ledger import TABLES, Tally
from pagetrail.store.records import id_fields, page_texts, scan_timelines
from pagetrail.store.redis_shard import RedisShard
from pagetrail.store.redis_store import RedisStore
from pagetrail.store.site import agreed, with_recorded
from streamer.operations.cataloguing import respell_catalogue
from streamer.operations.respelling import new_spellings, respell, respelt_page
from streamer.service.relisting import relist
from streamer.writing.commits import Committer


class Recount(NamedTuple):
    users: int
    tally: Tally
    page_hits: Counter[bytes]


class Verdict(NamedTuple):
    users: int
    hits: int
    problems: list[str]


@contextmanager
def holding(store: RedisStore, settings: Settings) -> Iterator[str]:
    """Hold writers off while the block runs. Readers go on."""
    if not store.state().recorded.counting:
        raise PagetrailError(f"Redis at {store.redis.address} has no site named {settings.site}.")
    with leased(store, HOLD) as token:
        yield token
        _check_held(store, token)


def verify(store: RedisStore, settings: Settings) -> Verdict:
    with holding(store, settings):
        state = store.state()
        settings = agreed(settings, state)
        users, hits, problems = 0, 0, ["A rebuild did not finish."] if state.rebuilding else []
        if len({shard.read_hash(shard.keys.meta).get("counting") for shard in store.shards} - {None}) > 1:
            problems.append("The shards were counted with different settings.")
        for shard in store.shards:
            counted = _recount(store, shard, settings)
            users, hits = users + counted.users, hits + counted.page_hits.total()
            problems += _problems(store, shard, counted)
        for name, recorded, found in ("users", state.users, users), ("hits", state.hits, hits):
            if recorded != found:
                problems.append(f"{name}: {recorded:,} recorded, but the timelines hold {found:,}.")
        return Verdict(users, hits, problems)


def _problems(store: RedisStore, shard: RedisShard, counted: Recount) -> Iterator[str]:
    for table in TABLES:
        excess = counted.tally.excess(shard, table)
        if len(excess.n):
            example = " and ".join(filter(None, page_texts(store, np.array([excess.page[0], excess.other[0]]))))
            yield f"{table}: {len(excess.n):,} wrong, such as {example or '?'}, off by {excess.n[0]:+}."
    if wrong := _wrong_page_hits(shard, counted):
        yield f"hits of pages: {len(wrong):,} wrong."
    if textless := shard.texts(list(counted.page_hits)).count(""):
        yield f"texts of pages: {textless:,} missing."


def rebuild(store: RedisStore, settings: Settings) -> None:
    """Clean the stored pages and count again with these settings, and record them."""
    if not store.state().rebuilding:
        store.check_room()
    # Until it has finished nothing else can make room, so it must not run out.
    store = store.overfilling()
    with holding(store, settings) as token:
        state = store.state()
        agreed(settings, state, frozenset({"shards"}))
        old = with_recorded(Settings(), state)
        # One that did not finish may have respelt some pages, so its settings stand unless others are given.
        new = with_recorded(settings, state).over(orjson.loads(state.rebuilding or b"{}"))
        counting = new.to_json(COUNTING)
        respelt = partial(respelt_page, hosts=store.hosts() if old.keep_host else set(), spelling=Spelling.of(new))
        respell_catalogue(store, respelt, keep_old=True)
        for shard in store.shards:
            if spellings := new_spellings(shard, respelt):
                shard.begin_rebuild(counting)
                respell(store, shard, Committer(old, hold=token), spellings)
        counted = [_recount(store, shard, new) for shard in store.shards]
        _check_held(store, token)
        for shard in store.shards:
            shard.begin_rebuild(counting)
        respell_catalogue(store, respelt, keep_old=False)
        # The first shard speaks for the site, so it is the last to change.
        for shard, recount in reversed(list(zip(store.shards, counted))):
            wrong_pages = _wrong_page_hits(shard, recount)
            with shard.pinned() as steady:
                _check_held(store, token)
                steady.begin_rebuild(counting)
                recount.tally.replace(steady)
                for page in wrong_pages:
                    steady.correct_page_hits(page, recount.page_hits[page])
                steady.end_rebuild(counting, recount.users, recount.page_hits.total())
    relist(store)


def _recount(store: RedisStore, shard: RedisShard, settings: Settings) -> Recount:
    users, tally, page_hits = 0, Tally(store.state().newest_ms), Counter[bytes]()
    for some, timelines in scan_timelines(store, shard):
        nothing = Timelines(np.zeros_like(timelines.starts), NO_INTS, NO_INTS, NO_INTS)
        changes = changes_of(Edit.of(nothing, timelines), Cutting.of(settings))
        users += len(some)
        tally.add(changes.tables)
        page_hits.update(dict(zip(id_fields(changes.hits.page), changes.hits.n.tolist())))
    return Recount(users, tally, page_hits)


def _wrong_page_hits(shard: RedisShard, counted: Recount) -> set[bytes]:
    return {page for page, _ in shard.page_hits().items() ^ counted.page_hits.items()}


def _check_held(store: RedisStore, token: str) -> None:
    if not store.renew(HOLD, token, LEASE_SECONDS):
        raise Unavailable("Writers could not be held off all the way, so the result proves nothing. Run it again.")
