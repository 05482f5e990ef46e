"""What a reader gets."""

from typing import Literal, NamedTuple

Method = Literal["blend", "rules", "neighbours", "next-step", "trending", "popular"]


class Recommendation(NamedTuple):
    page: str
    score: float
    reason: str
    """The method that did most to lift the page."""
    because: str | None = None
    """The visited page or the cluster behind the entry. Stored lists leave it out."""
    title: str | None = None
