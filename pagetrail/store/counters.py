"""A site's counters share one hash, in which a prefix tells their kinds apart."""

from collections.abc import Mapping
from typing import NamedTuple

REJECTED, SKIPPED = "rejected_", "skipped_"


class Counters(NamedTuple):
    rejected: dict[str, int]
    """Messages that could not be read, by cause."""
    skipped: dict[str, int]
    """Messages that are no page view, by reason."""
    events: dict[str, int]

    @classmethod
    def of(cls, stored: Mapping[str, int]) -> "Counters":
        def after(prefix: str) -> dict[str, int]:
            return {name.removeprefix(prefix): count for name, count in stored.items() if name.startswith(prefix)}

        events = {name: count for name, count in stored.items() if not name.startswith((REJECTED, SKIPPED))}
        return cls(after(REJECTED), after(SKIPPED), events)
