"""Pages that are gone: several visitors have not found them since anyone last did."""

import threading

import numpy as np

from pagetrail.core.arrays import IdIndex
from pagetrail.core.counts import NO_COUNTS
from pagetrail.core.fields import FINE, NOT_FOUND
from pagetrail.core.hits import Hits, page_ids
from pagetrail.core.ranking.ranker import Ranker
from pagetrail.store.base import Store
from pagetrail.store.ledger import Follower
from pagetrail.store.records import id_fields, page_texts

GONE_VISITORS = 3


class GonePages:
    """Each writer judges by all shards, so one that stores an outdated verdict is put right by the next to look."""

    def __init__(self, store: Store) -> None:
        self._store, self._follower, self._lock = store, Follower(store, ["missing"]), threading.Lock()
        self._missing, self._pages = NO_COUNTS, set[str]()
        self._judged: object = None

    def may_change_with(self, hits: Hits, ranker: Ranker) -> bool:
        def pages_with(status: int) -> list[str]:
            return [hits.pages[page] for page in set(hits.page[hits.status == status].tolist())]

        if self._pages and not self._pages.isdisjoint(pages_with(FINE)):
            return True
        return bool((missed := pages_with(NOT_FOUND)) and ranker.shows(page_ids(missed)).any())

    def follow(self, now_ms: int) -> None:
        with self._lock:
            state = self._store.state()
            if (situation := (state.hits, state.hits_added, state.catalogue.version)) == self._judged:
                return
            self._pages, stored = self._find(), self._store.catalogue.gone()
            if self._pages != stored:
                self._store.catalogue.set_gone(self._pages - stored, stored - self._pages, now_ms)
            self._judged = situation

    def _find(self) -> set[str]:
        if self._follower.catch_up():
            missing = self._follower.table("missing", 0)
            page = IdIndex(missing.page).codes
            self._missing = missing.take((np.bincount(page, missing.n) >= GONE_VISITORS)[page])
        pages = IdIndex(self._missing.page)
        viewed_ms = np.array([shard.last_views(id_fields(pages.ids)) for shard in self._store.shards]).max(axis=0)
        since = np.bincount(pages.codes, self._missing.n * (self._missing.other > viewed_ms[pages.codes]))
        # One that was never there is in no list.
        return set(page_texts(self._store, pages.ids[(since >= GONE_VISITORS) & (viewed_ms > 0)])) - {""}
