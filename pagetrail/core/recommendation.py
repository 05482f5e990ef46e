"""What a reader asks for, and gets."""

from collections.abc import Callable, Sequence
from typing import Literal, NamedTuple

Method = Literal["blend", "rules", "neighbours", "next-step", "trending", "popular"]
Reason = Literal["rules", "neighbours", "next-step", "revisit", "trending", "popular", "new"]


class Request(NamedTuple):
    user: str | None = None
    pages: Sequence[str] = ()
    """Just visited, the latest last."""
    n: int | None = None
    method: Method = "blend"
    prefix: str = ""
    level: str = "page"
    category: str = ""
    without: Sequence[str] = ()
    include_visited: bool = False
    explain: bool = False
    """Rank now, even if a stored list would do."""

    @property
    def is_plain(self) -> bool:
        """Whether it asks for no more than the stored list of a user, of a page or for anyone."""
        is_filtered = self.prefix or self.category or self.without or self.include_visited
        is_usual = self.method == "blend" and self.level == "page" and not self.explain
        return is_usual and not is_filtered and len(self.pages) + bool(self.user) <= 1

    def spelt(self, spell: Callable[[str], str]) -> "Request":
        if not self.pages and not self.without:
            return self
        without = list(map(spell, self.without)) if self.level == "page" else self.without
        return self._replace(pages=list(map(spell, self.pages)), without=without)


class Cluster(NamedTuple):
    cluster: int
    share: float
    """Of the user's neighbours, who have visited it."""
    pages: list[str]
    """The most visited first."""


Entry = tuple[str, float, str, str | None]
"""A Recommendation without its title."""


class Recommendation(NamedTuple):
    page: str
    score: float
    reason: str
    """The method that did most to lift the page."""
    because: str | None = None
    """The visited page or the cluster behind the entry. Stored lists leave it out."""
    title: str | None = None
