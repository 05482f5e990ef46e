"""How much a site is visited, and when."""

from typing import Any

import numpy as np

from batch.log import Log
from pagetrail.core.arrays import Ints, Rows
from pagetrail.core.timelines import DAY_MS

_PERIODS_MS = {"minute": 60_000, "hour": 3_600_000, "day": DAY_MS, "week": 7 * DAY_MS, "30 days": 30 * DAY_MS}
_MOST_PERIODS = 420
_PAGES = {"1": 1, "2": 2, "3": 3, "4-5": 4, "6-10": 6, "11-20": 11, "21+": 21}
_SECONDS = {"one page": 0, "< 30 s": 0.001, "< 2 min": 30, "< 10 min": 120, "< 30 min": 600, "longer": 1800}


def traffic_of(log: Log) -> dict[str, Any]:
    sessions = log.sessions
    begin, end, lengths = (
        sessions.time[sessions.starts[:-1]],
        sessions.time[sessions.starts[1:] - 1],
        sessions.by_session.lengths,
    )
    first, last = (int(begin.min()), int(end.max())) if len(begin) else (0, 0)
    period = next((name for name, ms in _PERIODS_MS.items() if last - first < _MOST_PERIODS * ms), "30 days")
    ms, of_users = _PERIODS_MS[period], np.diff(sessions.user_starts)
    of_hit, size = sessions.time // ms - first // ms, last // ms - first // ms + 1
    counted = of_hit, of_hit[sessions.starts[:-1]], Rows(sessions.by_user.starts, of_hit).distinct().values
    return {
        "hits": len(sessions.page),
        "sessions": len(begin),
        "users": int(np.count_nonzero(of_users)),
        "returning": int(np.count_nonzero(of_users > 1)),
        "pages": int(np.count_nonzero(log.pages.sessions)),
        "first_ms": first,
        "last_ms": last,
        "period": {"name": period, "ms": ms, "first_ms": first // ms * ms},
        "series": {
            name: np.bincount(each, minlength=size) for name, each in zip(("hits", "sessions", "users"), counted)
        },
        "by_pages": _histogram(lengths, _PAGES),
        "by_time": _histogram(np.maximum((end - begin) / 1000, (lengths > 1) / 1000), _SECONDS),
    }


def _histogram(values: Ints | np.ndarray, lowest: dict[str, Any]) -> list[tuple[str, int]]:
    counts = np.bincount(np.searchsorted(list(lowest.values()), values, side="right") - 1, minlength=len(lowest))
    return list(zip(lowest, counts.tolist()))
