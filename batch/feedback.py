"""What the counts of showings and clicks say about each method and reason, and about a split between two methods."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np
from scipy.special import stdtrit

from pagetrail.core.feedback import GROUPS

ALL = "all"
_GROUPS_WITH_CLICKS = 10
"""With fewer in an arm, its spread is not known well enough for an interval."""

Interval = tuple[float, float] | None


class Arm(NamedTuple):
    method: str
    lists: int
    clicks: int
    variance: float | None
    """Of the rate."""
    groups_with_clicks: int

    @classmethod
    def of(cls, method: str, counts: Mapping[tuple[int, str], int]) -> "Arm":
        """The variance is that of a ratio, over groups of whole users, since one user's clicks are not independent."""
        lists, clicks = (
            np.array([counts.get((group, kind), 0) for group in range(GROUPS)]) for kind in ("lists", "clicks")
        )
        variance, groups = None, np.count_nonzero(lists)
        if (with_clicks := int(np.count_nonzero(clicks * lists))) >= _GROUPS_WITH_CLICKS:
            residuals = clicks - clicks.sum() / lists.sum() * lists
            variance = float(groups / (groups - 1) * (residuals**2).sum() / lists.sum() ** 2)
        return cls(method, int(lists.sum()), int(clicks.sum()), variance, with_clicks)

    @property
    def rate(self) -> float | None:
        return self.clicks / self.lists if self.lists else None


def feedback_report(days: Iterable[Mapping[str, int]]) -> dict[str, Any]:
    of_entries: dict[tuple[str, str], Counter[str]] = defaultdict(Counter)
    of_arms: dict[tuple[str, str], Counter[tuple[int, str]]] = defaultdict(Counter)
    for name, number in (each for counts in days for each in counts.items()):
        match name.split():
            case method, reason, kind:
                of_entries[method, ALL][kind] += number
                of_entries[method, reason][kind] += number
            case split, method, group, kind:
                of_arms[split, method][int(group), kind] += number
    rates = [
        {
            "method": method,
            "reason": reason,
            "shown": shown,
            "clicks": clicks,
            "rate": clicks / shown if shown else None,
        }
        for (method, reason), counts in sorted(of_entries.items())
        for shown, clicks in [(counts["shown"], counts["clicks"])]
    ]
    splits = sorted({split for split, _ in of_arms})
    tests = [_compared(*(Arm.of(method, of_arms[split, method]) for method in split.split(","))) for split in splits]
    return {"rates": rates, "ab_tests": tests}


def _compared(a: Arm, b: Arm) -> dict[str, Any]:
    difference = None if a.rate is None or b.rate is None else b.rate - a.rate
    interval = _interval(difference, a, b)
    arms = [
        {
            "method": arm.method,
            "lists": arm.lists,
            "clicks": arm.clicks,
            "rate": arm.rate,
            "interval": own and (max(own[0], 0), own[1]),
        }
        for arm in (a, b)
        for own in [_interval(arm.rate, arm)]
    ]
    better = interval and (b.method if interval[0] > 0 else a.method if interval[1] < 0 else None)
    return {"arms": arms, "difference": difference, "interval": interval, "better": better}


def _interval(value: float | None, *arms: Arm) -> Interval:
    """Of 95%."""
    if value is None or any(arm.variance is None for arm in arms):
        return None
    freedom = min(arm.groups_with_clicks for arm in arms) - 1
    reach = float(stdtrit(freedom, 0.975) * np.sqrt(sum(arm.variance or 0 for arm in arms)))
    return value - reach, value + reach
