"""What the ranker is told about each visitor, and the parts of that which signals start from."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from pagetrail.core.arrays import Floats, Ints, Mask, Rows, lean_kernel
from pagetrail.core.sessions import Sessions


class Histories(NamedTuple):
    pages: Rows
    """The page ids of each user's kept hits, in order."""
    in_session: Ints
    """How many of them, at the end, belong to the latest session."""
    is_over: Mask
    """Whether that session has ended, or there is none. The list is then for the start of the next visit."""
    moment: Ints
    """In a replay, how many of the site's hits are known. They must not fall from one user to the next."""
    without: Rows | None = None
    """The ids of more pages to leave out."""
    include_visited: bool = False
    """Leave out only the latest of the visited pages."""
    texts: Mapping[int, str] = {}
    """Of pages that a request names, which may not be stored."""

    @classmethod
    def of_visits(cls, pages: Rows) -> "Histories":
        """Of strangers, each in the midst of a visit with these pages."""
        return cls(pages, pages.lengths, pages.lengths == 0, np.zeros(pages.height, np.int64))


def histories_of(sessions: Sessions, over_before_ms: int) -> Histories:
    first, end = sessions.user_starts[:-1], sessions.user_starts[1:]
    in_session = sessions.starts[end] - sessions.starts[np.maximum(first, end - 1)]
    is_over = (sessions.last_time < over_before_ms) | (in_session == 0)
    return Histories(sessions.by_user, in_session, is_over, np.zeros(len(first), np.int64))


class Context(NamedTuple):
    pages: Rows
    """For each user, the latest first."""
    weight: Floats
    """For each of those. A user's add up to 1."""

    @classmethod
    def of(cls, pages: Rows, most: int, kept: float) -> "Context":
        """Of the first `most` pages in each row. Each has `kept` of the weight of the one before."""
        starts, values, weight = (
            np.zeros(len(pages.starts), np.int64),
            np.empty(len(pages.values), np.int64),
            np.empty(len(pages.values)),
        )
        size = _weigh(pages.starts, pages.values, most, float(kept), starts, values, weight)
        return cls(Rows(starts, values[:size]), weight[:size])


@lean_kernel
def _weigh(starts: Ints, pages: Ints, most: int, kept: float, new_starts: Ints, taken: Ints, weights: Floats) -> int:
    size = 0
    for row in range(len(starts) - 1):
        weight, total = 1.0, 0.0
        for position in range(starts[row], min(starts[row] + most, starts[row + 1])):
            taken[size], weights[size] = pages[position], weight
            size, total, weight = size + 1, total + weight, weight * kept
        for index in range(new_starts[row], size):
            weights[index] /= total
        new_starts[row + 1] = size
    return size


class Visits(NamedTuple):
    """Histories in one ranker's numbers, in which a page that it does not know is -1."""

    pages: Rows
    session: Rows
    found: Rows
    """Each user's different pages, in order of first visit."""
    sequences: Rows
    """The same for clusters."""
    current: Rows
    """The last page of each user who has one."""
    left_out: Rows
    scope: Ints
    is_over: Mask
    moment: Ints
