"""Cleaning stored pages again, after the rules for spelling them have changed."""

from collections.abc import Callable

import numpy as np

from pagetrail.core.arrays import IdIndex, Ints
from pagetrail.core.edits import Edit
from pagetrail.core.hits import page_ids
from pagetrail.core.spelling import Spelling
from pagetrail.core.timelines import merged
from pagetrail.errors import BadHit, PagetrailError
from pagetrail.store.base import Refusal, Store
from pagetrail.store.ledger import fold_overgrown
from pagetrail.store.records import field_ids, page_texts, scan_timelines, unpack
from pagetrail.store.redis_shard import RedisShard
from streamer.writing.commits import Change, Committer
from streamer.writing.removals import HITS_A_REMOVAL


def respelt_page(page: str, hosts: set[str], spelling: Spelling) -> str:
    """A host that was dropped cannot be brought back."""
    host, slash, _ = page.partition("/")
    try:
        return spelling.page(f"https://{page}" if slash and host in hosts else page) if page else page
    except BadHit as fault:
        raise PagetrailError(f"Cannot respell {page}: {fault}.") from None


def new_spellings(shard: RedisShard, respelt: Callable[[str], str]) -> dict[int, str]:
    """By page id, for the pages whose spelling changes."""
    fields = list(shard.page_hits())
    pages = zip(field_ids(fields).tolist(), shard.texts(fields))
    return {id_: spelt for id_, page in pages if (spelt := respelt(page)) != page}


def respell(store: Store, shard: RedisShard, committer: Committer, spellings: dict[int, str]) -> None:
    """Hits that differed only in their spelling become one."""
    old_ids, new_ids = IdIndex(np.array(list(spellings))), page_ids(list(spellings.values()))
    texts = dict(zip(new_ids.tolist(), spellings.values()))

    def texts_of(ids: Ints) -> list[str]:
        return [texts.get(id_, stored) for id_, stored in zip(ids.tolist(), page_texts(store, ids))]

    for users, before in scan_timelines(store, shard):
        size = HITS_A_REMOVAL
        while (old_ids.find(before.page) >= 0).any():
            records = shard.read_records(users)
            before = unpack(records)
            spelling = old_ids.find(before.page)
            chosen = (spelling >= 0) & (np.cumsum(spelling >= 0) <= size)
            respelt = before.only(chosen)._replace(page=new_ids[spelling[chosen]])
            after = merged(before.only(~chosen), respelt, texts_of)
            change = Change(users, records, Edit.of(before, after), texts=texts)
            if isinstance(committer.commit(shard, change, can_be_split=size > 1), Refusal):
                size = max(size // 2, 1)
            else:
                before = after
        fold_overgrown(store)
