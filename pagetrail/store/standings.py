"""What the catalogue says about showing pages, as it changes and as time passes."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pagetrail.core.arrays import NO_INTS, IdIndex, Ints, Mask
from pagetrail.core.catalogue import NEVER, page_of
from pagetrail.core.categories import Category
from pagetrail.core.hits import page_ids
from pagetrail.store.base import CatalogueState, Store


class Standings(NamedTuple):
    """Of one moment. A page that is only hidden by hand counts as catalogued, which does not matter while it is."""

    catalogued: IdIndex
    closed: IdIndex
    """Hidden, expired or gone."""
    until_ms: int
    """When the next page expires."""
    categorised: IdIndex = IdIndex(NO_INTS)
    categories: NDArray[np.object_] = np.empty(0, object)

    def declares(self, ids: Ints) -> Mask:
        return self.catalogued.find(ids) >= 0

    def closes(self, ids: Ints) -> Mask:
        return self.closed.find(ids) >= 0

    def categories_of(self, ids: Ints, otherwise: NDArray[np.object_]) -> list[Category]:
        rows, categories = self.categorised.find(ids), otherwise.copy()
        categories[rows >= 0] = self.categories[rows[rows >= 0]]
        return list(categories)


NO_STANDINGS = Standings(IdIndex(NO_INTS), IdIndex(NO_INTS), NEVER)


class _Part(NamedTuple):
    version: bytes
    ids: Ints
    closes_ms: Ints
    categorised: Ints
    categories: NDArray[np.object_]


_NO_PART = _Part(b"", NO_INTS, NO_INTS, NO_INTS, np.empty(0, object))


class CatalogueFollower:
    def __init__(self, store: Store) -> None:
        self._store, self._version = store, b""
        self._parts: dict[int, _Part] = {}
        self._standings = NO_STANDINGS

    def as_of(self, state: CatalogueState, now_ms: int) -> Standings:
        """The same object for as long as nothing changes."""
        # The fence may have been set by a clock that is ahead of this one.
        now_ms = max(now_ms, state.fence_ms)
        if state.version == self._version and now_ms < self._standings.until_ms:
            return self._standings
        self._parts = {part: self._read(part, version) for part, version in self._store.catalogue.versions().items()}
        parts = [_NO_PART[1:], *(part[1:] for part in self._parts.values())]
        ids, closes_ms, categorised, categories = map(np.concatenate, zip(*parts))
        is_closed, gone = closes_ms <= now_ms, page_ids(list(self._store.catalogue.gone()))
        closed, until_ms = IdIndex(np.append(ids[is_closed], gone)), int(closes_ms[~is_closed].min(initial=NEVER))
        self._standings = Standings(IdIndex(ids), closed, until_ms, IdIndex(categorised), categories)
        self._version = state.version
        return self._standings

    def _read(self, part: int, version: bytes) -> _Part:
        if (had := self._parts.get(part)) and had.version == version:
            return had
        entries = self._store.catalogue.read_part(part)
        ids, shared = page_ids(list(map(page_of, entries))), dict[Category, Category]()
        closes_ms = np.array([entry.closes_ms for entry in entries.values()], np.int64)
        categories = np.fromiter(
            (shared.setdefault(each.categories, each.categories) for each in entries.values()), object
        )
        has_one = categories.astype(bool)
        return _Part(version, ids, closes_ms, ids[has_one], categories[has_one])
