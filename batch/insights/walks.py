"""Visits as they were made. Unlike sessions, they keep the hits that failed and the pages that were left at once."""

from collections import Counter
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from batch.snapshot import MAX_HITS
from pagetrail.core.arrays import NO_INTS, Ints, Mask, Rows, starts_of
from pagetrail.core.fields import FINE
from pagetrail.core.sessions import Cutting, Sessions
from pagetrail.core.timelines import ON_ROBOTS_FILE, Timelines

LONG_STAY_SECONDS = 60


class Walks(NamedTuple):
    """For each hit of a person, without reloads, in order of user and time."""

    page: Ints
    opens_user: Mask
    opens_visit: Mask
    has_failed: Mask
    stay_seconds: NDArray[np.uint8]
    """Up to a long stay, which the last of a visit counts as."""

    @classmethod
    def of(cls, timelines: Timelines, gap_ms: int) -> "Walks":
        time, page, has_failed = timelines.time, timelines.page, timelines.status_class != FINE
        opens_user = np.diff(Rows(timelines.starts, page).owners, prepend=-1) != 0
        opens = opens_user | (np.diff(time, prepend=0) > gap_ms)
        kept = opens | (np.diff(page, prepend=0) != 0) | np.diff(has_failed, prepend=False)
        stay = np.minimum(np.diff(time[kept], append=0) // 1000, LONG_STAY_SECONDS)
        stay[np.roll(opens[kept], -1)] = LONG_STAY_SECONDS
        return cls(page[kept], opens_user[kept], opens[kept], has_failed[kept], stay.astype(np.uint8))


class Walker:
    """Watches a site being read. Past the limit on hits, further users' walks are left out."""

    def __init__(self, cutting: Cutting) -> None:
        self._cutting, self._held = cutting, 0
        self._parts = [Walks.of(Timelines(starts_of([]), NO_INTS, NO_INTS, NO_INTS), cutting.gap_ms)]
        self.uncounted = Counter[str]()
        """The stored hits that are in no session, by cause."""

    def add(self, timelines: Timelines, sessions: Sessions) -> None:
        is_crawler = (self._cutting.crawler_signs(timelines) > 0).repeat(timelines.lengths)
        people = timelines.only(~is_crawler & (timelines.status & ON_ROBOTS_FILE == 0))
        views = int(np.count_nonzero(people.is_view))
        self.uncounted["crawler, by its behaviour"] += len(timelines.page) - len(people.page)
        self.uncounted["error page"] += len(people.page) - views
        self.uncounted["page that was left at once"] += views - len(sessions.page)
        if self._held < MAX_HITS:
            self._parts.append(Walks.of(people, self._cutting.gap_ms))
            self._held += len(people.page)

    def take(self) -> Walks:
        parts, self._parts = self._parts, []
        return Walks(*map(np.concatenate, zip(*parts)))
