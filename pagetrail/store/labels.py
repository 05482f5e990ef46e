"""What a reader needs of the catalogue for each page that it lists: its title, and whether it may still be shown."""

import time
from collections.abc import Collection
from typing import NamedTuple

from pagetrail.core.catalogue import NEVER
from pagetrail.store.redis_store import RedisStore

_PAGES_KEPT = 200_000
# On a Cluster a title is delivered a moment after the token has changed.
_SECONDS_KEPT = 60


class Label(NamedTuple):
    title: str | None
    closes_ms: int


class Labels:
    """A cache that holds while the catalogue's token does. Safe to share between threads."""

    def __init__(self, store: RedisStore) -> None:
        self._store = store
        self._kept: tuple[bytes | None, float, dict[str, Label]] = None, 0.0, {}

    def of(self, pages: Collection[str], token: bytes | None) -> dict[str, Label]:
        """Of these pages, and others."""
        had, until, labels = self._kept
        if had != token or time.monotonic() > until or len(labels) > _PAGES_KEPT:
            labels = {}
            self._kept = token, time.monotonic() + _SECONDS_KEPT, labels
        if new := [page for page in pages if page not in labels]:
            times = self._store.catalogue.closing_times(new) if token else [NEVER] * len(new)
            labels.update(zip(new, map(Label, (title or None for title in self._store.titles(new)), times)))
        return labels
