"""The pages that may be shown, with what filters and scopes go by."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pagetrail.core.arrays import IdIndex, Ints, Mask
from pagetrail.core.categories import Category, is_within
from pagetrail.core.hits import page_ids
from pagetrail.core.urls import paths_pattern

ANY_SCOPE = 0


class Scopes:
    """A page's scope is as much of it as a pattern matches. The pages that none matches are one more."""

    def __init__(self, patterns: Sequence[str], texts_of: Callable[[Ints], list[str]]) -> None:
        self._pattern, self._texts_of = re.compile(paths_pattern(patterns), re.I | re.S), texts_of

    def name(self, page: str) -> str:
        """
        >>> scopes = Scopes(["/docs/*", "/de"], list)
        >>> [scopes.name(page) for page in ("/docs/v1.2/faq", "/docs/v1.2", "/de/a", "/design")]
        ['/docs/v1.2', '/docs/v1.2', '/de', '']
        """
        return found[0].rstrip("/?.;&").lower() if (found := self._pattern.match(page)) else ""

    def ids(self, pages: Sequence[str]) -> Ints:
        return page_ids(list(map(self.name, pages)))

    def ids_of_stored(self, pages: Ints, texts: Mapping[int, str]) -> Ints:
        """`texts` has those of pages that may not be stored yet."""
        stored = iter(self._texts_of(pages[[id_ not in texts for id_ in pages.tolist()]]))
        return self.ids([texts.get(id_) or next(stored) for id_ in pages.tolist()])


@dataclass(frozen=True)
class Public:
    ids: Ints
    texts: list[str]
    """In order."""
    categories: Sequence[Category] = ()
    scopes: Scopes | None = None
    scope_ids: Ints | None = None

    def passing(self, prefix: str, category: str) -> Mask:
        passes = np.zeros(len(self.ids), bool)
        begin = bisect_left(self.texts, prefix)
        passes[begin : bisect_right(self.texts, prefix, begin, key=lambda text: text[: len(prefix)])] = True
        if category:
            distinct, numbers = self._distinct_categories
            passes &= np.array([is_within(each, category) for each in distinct], bool)[numbers]
        return passes

    @cached_property
    def _distinct_categories(self) -> tuple[list[Category], Ints]:
        numbers = {category: number for number, category in enumerate(set(self.categories))}
        return list(numbers), np.fromiter(map(numbers.__getitem__, self.categories), np.int64)

    @cached_property
    def scope_index(self) -> IdIndex:
        return IdIndex(np.zeros_like(self.ids) if self.scope_ids is None else self.scope_ids)

    @property
    def scope_numbers(self) -> Ints:
        """Of these pages. They start from 2, since 1 is that of any scope in which no page may be shown."""
        return self.scope_index.codes + 2

    def scopes_of_others(self, pages: Ints, texts: Mapping[int, str]) -> Ints:
        assert self.scopes
        return self.scope_index.find(self.scopes.ids_of_stored(pages, texts)) + 2
