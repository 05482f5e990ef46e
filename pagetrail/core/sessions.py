"""De-bouncing and sessions.

With 3 seconds and 30 minutes:

    hits      a b c     d                 e
    seconds   0 1 2    60              1900
    sessions     [c     d]               [e]      a and b were left too soon, and the pause before e is too long
"""

from typing import NamedTuple

import numpy as np

from pagetrail.core.arrays import Ints, Rows, kernel
from pagetrail.core.fields import FINE
from pagetrail.core.timelines import Timelines
from pagetrail.settings import Settings

MAX_SESSION_PAGES = 100


class Pauses(NamedTuple):
    debounce_ms: int
    gap_ms: int

    @classmethod
    def of(cls, settings: Settings) -> "Pauses":
        return cls(round(settings.debounce_seconds * 1000), round(settings.gap_minutes * 60_000))


class Sessions(NamedTuple):
    """Kept hits. Session `s` has those from `starts[s]` to `starts[s + 1]`."""

    user_starts: Ints
    """User `i` has the sessions from `user_starts[i]` to `user_starts[i + 1]`."""
    starts: Ints
    time: Ints
    page: Ints

    @property
    def by_session(self) -> Rows:
        return Rows(self.starts, self.page)

    @property
    def by_user(self) -> Rows:
        return Rows(self.starts[self.user_starts], self.page)


def sessionize(timelines: Timelines, pauses: Pauses) -> Sessions:
    size = len(timelines.time)
    room = Sessions(np.zeros_like(timelines.starts), *np.empty((3, size + 1), np.int64))
    kept = _sessionize(timelines, pauses.debounce_ms, pauses.gap_ms, room)
    return Sessions(room.user_starts, room.starts[: room.user_starts[-1] + 1], room.time[:kept], room.page[:kept])


@kernel
def _sessionize(timelines: Timelines, debounce_ms: int, gap_ms: int, out: Sessions) -> int:
    kept = sessions = 0
    time, status = timelines.time, timelines.status
    for user in range(len(timelines.starts) - 1):
        first_kept, end = kept, timelines.starts[user + 1]
        for hit in range(timelines.starts[user], end):
            if status[hit] != FINE:
                continue
            following = hit + 1
            while following < end and status[following] != FINE:
                following += 1
            if following < end and time[following] - time[hit] < debounce_ms:
                continue
            if kept == first_kept or time[hit] - out.time[kept - 1] > gap_ms:
                out.starts[sessions] = kept
                sessions += 1
            out.time[kept] = time[hit]
            out.page[kept] = timelines.page[hit]
            kept += 1
        out.user_starts[user + 1] = sessions
    out.starts[sessions] = kept
    return kept
