"""How timelines change. Most of each stays, and only the rest needs to be counted or stored again."""

from typing import NamedTuple

import numpy as np

from pagetrail.core.arrays import Ints, lean_kernel, ranges
from pagetrail.core.timelines import Timelines


class Edit(NamedTuple):
    """Each user loses `expired` hits at the front, keeps the next `kept`, and has any others replaced.

    before   a b c d f
    after      b c d e f g     expired 1, kept 3, lost a f, gained e f g
    """

    before: Timelines
    after: Timelines
    expired: Ints
    kept: Ints

    @classmethod
    def of(cls, before: Timelines, after: Timelines, expired: Ints | None = None) -> "Edit":
        kept = np.zeros(len(before.starts) - 1, np.int64)
        edit = cls(before, after, kept.copy() if expired is None else expired, kept)
        _count_kept(*edit)
        return edit

    def lost(self) -> Timelines:
        begin, end = self.before.starts[:-1], self.before.starts[1:]
        bounds = np.column_stack([begin, begin + self.expired, begin + self.expired + self.kept, end]).ravel()
        both_ends = ranges(bounds[::2], bounds[1::2])
        return self.before.pick(both_ends._replace(starts=both_ends.starts[::2].copy()))

    def gained(self) -> Timelines:
        return self.after.pick(ranges(self.after.starts[:-1] + self.kept, self.after.starts[1:]))


@lean_kernel
def _count_kept(before: Timelines, after: Timelines, expired: Ints, kept: Ints) -> None:
    for user in range(len(kept)):
        old, new = np.uint64(before.starts[user] + expired[user]), np.uint64(after.starts[user])
        kept[user] = min(before.starts[user + 1] - np.int64(old), after.starts[user + 1] - np.int64(new))
        for hit in range(np.uint64(kept[user])):
            was = before.time[old + hit], before.page[old + hit], before.status[old + hit]
            if was != (after.time[new + hit], after.page[new + hit], after.status[new + hit]):
                kept[user] = hit
                break
