"""What the catalogue says about showing pages, as it changes and as time passes."""

from typing import NamedTuple

import numpy as np

from pagetrail.core.arrays import NO_INTS, IdIndex, Ints, Mask
from pagetrail.core.catalogue import NEVER, page_of
from pagetrail.core.hits import page_ids
from pagetrail.store.base import CatalogueState, Store


class Standings(NamedTuple):
    """Of one moment. A page that is only hidden by hand counts as catalogued, which does not matter while it is."""

    catalogued: IdIndex
    closed: IdIndex
    until_ms: int
    """When the next page expires."""

    def declares(self, ids: Ints) -> Mask:
        return self.catalogued.find(ids) >= 0

    def closes(self, ids: Ints) -> Mask:
        return self.closed.find(ids) >= 0


class _Part(NamedTuple):
    version: bytes
    ids: Ints
    closes_ms: Ints


class CatalogueFollower:
    def __init__(self, store: Store) -> None:
        self._store, self._version = store, b""
        self._parts: dict[int, _Part] = {}
        self._standings = Standings(IdIndex(NO_INTS), IdIndex(NO_INTS), NEVER)

    def as_of(self, state: CatalogueState, now_ms: int) -> Standings:
        """The same object for as long as nothing changes."""
        # The fence may have been set by a clock that is ahead of this one.
        now_ms = max(now_ms, state.fence_ms)
        if state.version == self._version and now_ms < self._standings.until_ms:
            return self._standings
        self._parts = {part: self._read(part, version) for part, version in self._store.catalogue.versions().items()}
        ids = np.concatenate([NO_INTS, *(part.ids for part in self._parts.values())])
        closes_ms = np.concatenate([NO_INTS, *(part.closes_ms for part in self._parts.values())])
        closed = closes_ms <= now_ms
        self._standings = Standings(IdIndex(ids), IdIndex(ids[closed]), int(closes_ms[~closed].min(initial=NEVER)))
        self._version = state.version
        return self._standings

    def _read(self, part: int, version: bytes) -> _Part:
        if (had := self._parts.get(part)) and had.version == version:
            return had
        entries = self._store.catalogue.read_part(part)
        closes_ms = np.array([entry.closes_ms for entry in entries.values()], np.int64)
        return _Part(version, page_ids(list(map(page_of, entries))), closes_ms)
