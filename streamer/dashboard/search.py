"""Finding pages for the playground."""

from functools import lru_cache
from itertools import islice

import numpy as np

from pagetrail.core.ranking.signals import LiveSignals
from pagetrail.store.catalogue import read_titles
from pagetrail.store.live import View
from pagetrail.store.redis_store import RedisStore

_PAGES_FOUND = 12


def find_pages(store: RedisStore, view: View, search: str) -> list[dict[str, str | None]]:
    """The most visited of those that may be shown and have every word in their path or their title."""
    public, signals, words = view.ranker.public, view.ranker.signals, search.lower().split()
    assert isinstance(signals, LiveSignals)
    titles = _titles(store, store.state().catalogue.version)
    pages = map(
        public.texts.__getitem__, np.argsort(-signals.counts.visitors.of_pages(public.ids), kind="stable").tolist()
    )
    found = (
        page
        for page in pages
        for text in [f"{page} {titles.get(page, '')}".lower()]
        if all(map(text.__contains__, words))
    )
    return [{"page": page, "title": titles.get(page)} for page in islice(found, _PAGES_FOUND)]


@lru_cache(maxsize=1)
def _titles(store: RedisStore, version: bytes) -> dict[str, str]:
    return read_titles(store)
