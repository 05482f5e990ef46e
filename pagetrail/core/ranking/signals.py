"""Live signals: what is trending, and where people go next. Counts decay here, as of the site's newest hit."""

from collections.abc import Callable
from typing import Literal, NamedTuple, Protocol

import numpy as np

from pagetrail.core.arrays import Float32s, Floats, IdIndex, Ints, Numbers, Rows, blank_marks, lean_kernel
from pagetrail.core.buckets import age_hours
from pagetrail.core.counts import NO_COUNTS, Counts
from pagetrail.core.ranking.nearness import UNSEEN, Moves, Near, Way, after_moves
from pagetrail.core.ranking.proposals import Proposals

# News lives for hours and a course's pages for weeks, so several half-lives have a say.
HALF_LIVES_HOURS = np.array([2.0, 12.0, 72.0, 336.0])
OLDEST_HOURS = 60 * 24.0
# A page's tallies are its decayed views at each half-life, and then these.
SESSIONS, VISITORS, BORN = range(len(HALF_LIVES_HOURS), len(HALF_LIVES_HOURS) + 3)
TALLIES = BORN + 1

Order = Literal["trending", "popular", "blend", "new"]
ORDERS: dict[Order, Floats] = {
    "trending": np.array([0.25, 0.25, 0.25, 0.25, 0, 0, 0]),
    "popular": np.array([0, 0, 0, 0, 1.0, 0, 0]),
    "blend": np.array([0.25, 0.25, 0.25, 0.25, 0.01, 0, 0]),
    "new": np.array([0, 0, 0, 0, 0, 0, 1.0]),
}
"""The weight of each of a page's signals."""

Direction = Literal["after", "either"]
Leaders = Callable[[Rows, int, Ints, Ints], Proposals]
"""Takes the pages that each case leaves out, how many it wants, its moment and its scope."""


def page_signals(tallies: Floats, site: Floats) -> Float32s:
    """A page's shares of views and of sessions, the share of users who are yet to see it, and its youth.

    `site` has the sums of the views and of the sessions, the most visitors that any page has, and the time.
    """
    signals = tallies / (site + UNSEEN)
    signals[..., VISITORS] = 1 - signals[..., VISITORS]
    signals[..., BORN] = 1 / (1 + np.clip(site[..., BORN] - tallies[..., BORN], 0, OLDEST_HOURS))
    return signals.astype(np.float32)


class Signals(Protocol):
    """As they are now, or as they were at each case's moment in a replay. Pages are positions in `ids`, or -1."""

    @property
    def ids(self) -> Ints: ...

    @property
    def opens(self) -> Ints:
        """For each page, the first moment at which it has the visitors to be shown."""

    def steps(self, direction: Direction, pages: Rows, moments: Ints) -> tuple[Near, Ints]:
        """Where people went from each case's pages, or also came from. Returns a table, and each page's row or -1."""

    def of_pages(self, pages: Ints, moments: Ints) -> Float32s:
        """The `page_signals` for a row of pages for each case."""

    def leaders(self, order: Order, among: Rows) -> Leaders:
        """`among` has a row for each scope, and all pages in its first. Ties keep its order, which is by text."""


class LiveCounts(NamedTuple):
    """Netted, and widened as of the newest hit."""

    visitors: Counts
    sessions: Counts
    views: Counts
    steps: Counts
    newest_ms: int


class LiveSignals:
    def __init__(self, counts: LiveCounts) -> None:
        index, views = IdIndex(np.concatenate([counts.visitors.page, counts.sessions.page])), counts.views
        self.ids, self.opens, size = index.ids, np.zeros(len(index.ids), np.int64), len(index.ids)
        self.counts = counts._replace(steps=NO_COUNTS)
        """Without the steps, which are large."""
        # Tables are not all read at one moment, so a page may be in one before it is in another.
        page, ages = index.find(views.page) % (size + 1), age_hours(views.bucket, counts.newest_ms)
        tallies = np.zeros((size + 1, TALLIES))
        for column, half_life in enumerate(HALF_LIVES_HOURS):
            tallies[:, column] = np.bincount(page, views.n * np.exp2(-ages / half_life), size + 1)
        tallies[index.find(counts.sessions.page), SESSIONS] = counts.sessions.n
        tallies[index.find(counts.visitors.page), VISITORS] = counts.visitors.n
        np.minimum.at(tallies[:, BORN], page, -ages)
        # One with more sessions than views has had views that are too old to be kept.
        tallies[np.bincount(page, views.n, size + 1) < np.maximum(tallies[:, SESSIONS], 1), BORN] = -OLDEST_HOURS
        tallies[size] = 0
        self._recent_views = tallies[:, 1].copy()
        site = np.append(tallies[:, :VISITORS].sum(axis=0), [tallies[:, VISITORS].max(), 0])
        self._pages = page_signals(np.maximum(tallies, [0] * BORN + [-np.inf]), site)

        source, target = index.find(counts.steps.page), index.find(counts.steps.other)
        known = np.flatnonzero((source >= 0) & (target >= 0) & (counts.steps.n > 0))
        hours = -age_hours(counts.steps.bucket[known], counts.newest_ms)
        moves = Moves(source[known], target[known], counts.steps.n[known], hours, np.zeros(len(known), np.int64))
        ways, once = Way.both(moves, size), Rows(np.arange(size + 1), np.ones(size, np.int64))
        self._steps = {
            direction: after_moves(moves, ways, directions, once, np.zeros(size), HALF_LIVES_HOURS, self.ids)
            for directions, direction in enumerate(("after", "either"), 1)
        }

    def steps(self, direction: Direction, pages: Rows, moments: Ints) -> tuple[Near, Ints]:
        return self._steps[direction], pages.values

    def of_pages(self, pages: Ints, moments: Ints) -> Float32s:
        return self._pages.take(pages, axis=0)

    def recent_views(self, page: int) -> float:
        """About those of the last day."""
        return float(self._recent_views[page])

    def leaders(self, order: Order, among: Rows) -> Leaders:
        strength = self._pages @ ORDERS[order]
        among = among.only(strength[among.values] > 0) if order != "blend" else among
        best_first = Rows(among.starts, among.values[np.lexsort((-strength[among.values], among.owners))])

        def first(left_out: Rows, n: int, moments: Ints, scopes: Ints) -> Proposals:
            starts, page = np.zeros(len(left_out.starts), np.int64), np.empty(n * left_out.height, np.int64)
            _take_first(best_first, scopes, left_out, n, blank_marks(len(strength)), starts, page)
            page = page[: starts[-1]]
            return Proposals(starts, page, strength[page], np.full(len(page), -1))

        return first


@lean_kernel
def _take_first(
    best_first: Rows, scopes: Ints, left_out: Rows, n: int, is_left_out: Numbers, starts: Ints, taken: Ints
) -> None:
    size = 0
    for case in range(len(starts) - 1):
        own = left_out.values[left_out.starts[case] : left_out.starts[case + 1]]
        for page in own:
            is_left_out[page] = 1
        for page in best_first.values[best_first.starts[scopes[case]] : best_first.starts[scopes[case] + 1]]:
            if size - starts[case] == n:
                break
            taken[size] = page
            size += not is_left_out[page]
        for page in own:
            is_left_out[page] = 0
        starts[case + 1] = size


def no_signals() -> LiveSignals:
    return LiveSignals(LiveCounts(NO_COUNTS, NO_COUNTS, NO_COUNTS, NO_COUNTS, 0))
