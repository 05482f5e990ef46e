"""The hits at which a visit fails, in each of four ways."""

import re
from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

import numpy as np

from batch.insights.walks import Walks
from pagetrail.core.arrays import IdIndex, Ints, Mask, Rows
from pagetrail.core.urls import paths_pattern

QUICK_SECONDS = 10
LONGEST_LOOP = 4

Kind = Literal["error", "return", "loop", "exit"]


class Failures(NamedTuple):
    """For each hit."""

    kind: Kind
    could_fail: Mask
    fails: Mask


class Trails:
    """Walks, with pages numbered from zero."""

    def __init__(self, walks: Walks) -> None:
        index = IdIndex(walks.page)
        self.ids, self.page = index.ids.copy(), index.codes
        self.has_failed, self.stay_seconds = walks.has_failed, walks.stay_seconds
        self.visits, self.users = (
            Rows(np.flatnonzero(np.append(opens, True)), self.page) for opens in (walks.opens_visit, walks.opens_user)
        )
        self.visit = np.cumsum(walks.opens_visit, dtype=np.int32) - 1
        self.user = np.cumsum(walks.opens_user, dtype=np.int32) - 1
        self.is_last = np.roll(walks.opens_visit, -1)

    def follows(self, steps: int) -> Mask:
        """For each hit, whether its visit has a hit so many steps before it."""
        return _as_before(self.visit, steps)

    def before(self, hits: Ints, steps: int) -> Ints:
        """The page so many steps before each of these hits in its visit, or -1."""
        earlier = np.maximum(hits - steps, 0)
        return np.where((hits >= steps) & (self.visit[earlier] == self.visit[hits]), self.page[earlier], -1)

    def goals_ahead(self, texts: Sequence[str], goals: Sequence[str]) -> tuple[Mask, Mask]:
        """For each hit: whether its visit has yet to reach a goal, and whether it ever does."""
        pattern = re.compile("[^/]*" + paths_pattern(goals), re.I | re.S)
        is_goal = np.array([bool(pattern.match(text)) for text in texts], bool)[self.page] & ~self.has_failed
        reached = np.cumsum(is_goal, dtype=np.int32)
        by_visit = np.append(0, reached)[self.visits.starts]
        return reached == by_visit[self.visit], (np.diff(by_visit) > 0)[self.visit]


def failures_in(trails: Trails, is_before_goal: Mask | None) -> Iterator[Failures]:
    yield Failures("error", np.ones(len(trails.page), bool), trails.has_failed)
    is_step = trails.follows(1) & ~trails.has_failed
    turns_back = np.roll(_as_before(trails.page, 2) & trails.follows(2), -1)
    yield Failures("return", is_step, is_step & turns_back & (trails.stay_seconds < QUICK_SECONDS))
    is_repeated = np.zeros(len(trails.page), bool)
    for steps in range(2, LONGEST_LOOP + 1):
        is_same = _as_before(trails.page, steps) & trails.follows(steps)
        is_repeated |= is_same & np.roll(is_same, 1)
    yield Failures("loop", is_step, is_step & is_repeated)
    if is_before_goal is not None:
        could_leave = is_before_goal & ~trails.has_failed
        yield Failures("exit", could_leave, could_leave & trails.is_last)


def _as_before(values: np.ndarray, steps: int) -> Mask:
    return np.concatenate([np.zeros(min(steps, len(values)), bool), values[steps:] == values[:-steps]])
