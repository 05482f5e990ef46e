"""De-bouncing and sessions. Failed hits and crawlers take no part.

With 3 seconds and 30 minutes:

    hits      a b c     d                 e
    seconds   0 1 2    60              1900
    sessions     [c     d]               [e]      a and b were left too soon, and the pause before e is too long
"""

from typing import NamedTuple

import numpy as np

from pagetrail.core.arrays import Ints, Mask, Rows, lean_kernel, starts_of
from pagetrail.core.crawlers import signs
from pagetrail.core.timelines import Timelines
from pagetrail.settings import Settings

MAX_SESSION_PAGES = 100
_ONE = np.uint64(1)  # An unsigned index needs no test for counting from the end.


class Cutting(NamedTuple):
    debounce_ms: int
    gap_ms: int
    keep_crawlers: bool = False
    trust_user_ids: bool = True

    @classmethod
    def of(cls, settings: Settings) -> "Cutting":
        debounce_ms, gap_ms = round(settings.debounce_seconds * 1000), round(settings.gap_minutes * 60_000)
        return cls(debounce_ms, gap_ms, settings.keep_crawlers, settings.trust_user_ids)

    def crawler_signs(self, timelines: Timelines) -> Ints:
        return np.zeros_like(timelines.lengths) if self.keep_crawlers else signs(timelines, self.trust_user_ids)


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

    @property
    def last_time(self) -> Ints:
        """Of each user's last hit, or 0."""
        return Rows(self.starts[self.user_starts], self.time).last()

    def only(self, kept: Mask) -> "Sessions":
        """For the same users. A session that is left with no hit is gone."""
        hits = self.by_session.only(kept)
        is_left = hits.lengths > 0
        starts = np.append(hits.starts[:-1][is_left], hits.starts[-1])
        return Sessions(starts_of(is_left)[self.user_starts], starts, self.time[kept], hits.values)


def sessionize(timelines: Timelines, cutting: Cutting) -> Sessions:
    size = len(timelines.time)
    room = Sessions(np.zeros_like(timelines.starts), *np.empty((3, size + 1), np.int64))
    kept = _sessionize(
        timelines, timelines.is_view, cutting.crawler_signs(timelines), cutting.debounce_ms, cutting.gap_ms, room
    )
    return Sessions(room.user_starts, room.starts[: room.user_starts[-1] + 1], room.time[:kept], room.page[:kept])


@lean_kernel
def _sessionize(
    timelines: Timelines, is_view: Mask, crawler_sign: Ints, debounce_ms: int, gap_ms: int, out: Sessions
) -> int:
    kept = sessions = 0
    time = timelines.time
    for user in range(len(timelines.starts) - 1):
        end, last_kept = np.uint64(timelines.starts[user + 1]), -gap_ms - 1
        for hit in range(end if crawler_sign[user] else np.uint64(timelines.starts[user]), end):
            if not is_view[hit]:
                continue
            following = hit + _ONE
            while following < end and not is_view[following]:
                following += _ONE
            if following < end and time[following] - time[hit] < debounce_ms:
                continue
            # No branch, since where a session begins cannot be foreseen.
            out.starts[np.uint64(sessions)], sessions = kept, sessions + (time[hit] - last_kept > gap_ms)
            out.time[np.uint64(kept)] = last_kept = time[hit]
            out.page[np.uint64(kept)] = timelines.page[hit]
            kept += 1
        out.user_starts[user + 1] = sessions
    out.starts[sessions] = kept
    return kept
