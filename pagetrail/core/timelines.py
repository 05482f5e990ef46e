"""Each user's distinct hits in order: the truth from which everything else is derived."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from pagetrail.core.arrays import IdIndex, Ints, Mask, Rows, lean_kernel, ranges, starts_of
from pagetrail.core.fields import FINE

MAX_USER_HITS = 10_000
DAY_MS = 86_400_000

# The bits of a stored hit's status: its class, and two marks by which crawlers are found.
CLASS_BITS, ON_ROBOTS_FILE, BY_ADDRESS = 3, 4, 8
STATUS_BITS = 4


class Timelines(NamedTuple):
    """User `i` has the hits from `starts[i]` to `starts[i + 1]`, ordered by time and then by page text."""

    starts: Ints
    time: Ints
    page: Ints
    """Page ids."""
    status: Ints

    @property
    def last_time(self) -> Ints:
        """Of each user's last hit, or 0."""
        return Rows(self.starts, self.time).last()

    @property
    def status_class(self) -> Ints:
        return self.status & CLASS_BITS

    @property
    def is_view(self) -> Mask:
        """For each hit, whether someone got to see a page."""
        views: Mask = self.status & (CLASS_BITS | ON_ROBOTS_FILE) == FINE
        return views

    @property
    def lengths(self) -> Ints:
        return self.starts[1:] - self.starts[:-1]

    def is_after(self, times_ms: Ints) -> Mask:
        """For each hit, whether it is later than its user's time."""
        return self.time > np.repeat(times_ms, self.lengths)

    def only(self, kept: Mask) -> "Timelines":
        return self.pick(Rows(starts_of(kept)[self.starts], np.flatnonzero(kept)))

    def pick(self, positions: Rows) -> "Timelines":
        chosen = positions.values
        return Timelines(positions.starts, self.time[chosen], self.page[chosen], self.status[chosen])

    def between(self, begin: int, end: int) -> "Timelines":
        """A range of the hits, as the timelines of the users who have any in it. No timeline may be empty."""
        first, last = np.searchsorted(self.starts, begin, side="right") - 1, np.searchsorted(self.starts, end)
        starts = np.clip(self.starts[first : last + 1], begin, end) - begin
        return Timelines(starts, self.time[begin:end], self.page[begin:end], self.status[begin:end])

    def newest(self, limit: int) -> "Timelines":
        begin, end = self.starts[:-1], self.starts[1:]
        return self.pick(ranges(np.maximum(begin, end - limit), end)) if (end - begin > limit).any() else self


def merged(stored: Timelines, new: Timelines, texts_of: Callable[[Ints], list[str]]) -> Timelines:
    """Add each user's new hits, which need only be in order of time. A known hit changes nothing."""
    size = len(stored.time) + len(new.time)
    both = Timelines(np.zeros_like(stored.starts), *np.empty((3, size), np.int64))
    tie = np.zeros(size, np.int64)
    _interleave(stored, new, both, tie)
    tied = np.flatnonzero(tie)
    return _with_ties_settled(both, tied, tie[tied], texts_of) if len(tied) else both


@lean_kernel
def _interleave(stored: Timelines, new: Timelines, both: Timelines, tie: Ints) -> None:
    """Merge by time. Hits that share their time with a new one get the same non-zero number in `tie`."""
    size = 0
    for user in range(len(stored.starts) - 1):
        old, old_end = stored.starts[user], stored.starts[user + 1]
        first = size
        for hit in range(new.starts[user], new.starts[user + 1] + 1):
            last = hit == new.starts[user + 1]
            while old < old_end and (last or stored.time[old] <= new.time[hit]):
                to, at = np.uint64(size), np.uint64(old)
                both.time[to], both.page[to], both.status[to] = stored.time[at], stored.page[at], stored.status[at]
                old += 1
                size += 1
            if last:
                break
            both.time[size] = new.time[hit]
            both.page[size] = new.page[hit]
            both.status[size] = new.status[hit]
            run = size
            while run > first and both.time[run - 1] == both.time[size] and not tie[run]:
                run -= 1
            if run < size:
                for each in range(size, run - 1, -1):
                    tie[each] = tie[run] or run + 1
            size += 1
        both.starts[user + 1] = size


def _with_ties_settled(both: Timelines, tied: Ints, tie: Ints, texts_of: Callable[[Ints], list[str]]) -> Timelines:
    """Order simultaneous hits by page text. Of two on one page, the better status stays, whichever came first."""
    pages = IdIndex(both.page[tied])
    text_rank = np.argsort(np.argsort(np.array(texts_of(pages.ids), object)))
    order = tied[np.lexsort((both.status[tied], text_rank[pages.codes], tie))]
    repeats = tied[1:][(tie[1:] == tie[:-1]) & (both.page[order[1:]] == both.page[order[:-1]])]
    positions = np.arange(len(both.time))
    positions[tied] = order
    return both.pick(Rows(both.starts - np.searchsorted(repeats, both.starts), np.delete(positions, repeats)))
