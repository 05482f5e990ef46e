"""The live signals as they stood at any moment of a log. A moment is how many of its hits are known."""

from typing import NamedTuple

import numpy as np

from batch.log import Log
from pagetrail.core.arrays import (
    NO_INTS,
    NO_LIMIT,
    Float32s,
    Floats,
    Ints,
    Mask,
    Rows,
    grouped,
    inner_kernel,
    kernel,
    lean_kernel,
    starts_of,
)
from pagetrail.core.ranking.candidates import Limits
from pagetrail.core.ranking.nearness import UNSEEN, Moves, Near, Way, after_moves
from pagetrail.core.ranking.proposals import Proposals
from pagetrail.core.ranking.signals import (
    BORN,
    HALF_LIVES_HOURS,
    ORDERS,
    SESSIONS,
    TALLIES,
    VISITORS,
    Direction,
    Leaders,
    Order,
    page_signals,
)
from pagetrail.core.sessions import MAX_SESSION_PAGES
from pagetrail.settings import Settings

REFRESH_MS = 5000
"""The longest that a worker which keeps up rests between two readings of the live signals."""
_HOUR_MS = 3_600_000
_BLOCK = 16
_HALF_LIVES_BEFORE_RESCALING = 200


class Stream(NamedTuple):
    """The hits in order."""

    page: Ints
    hours: Floats
    is_counted: Mask
    is_new: Mask


class Tallies(NamedTuple):
    """Views are not decayed one by one. Each is weighted up instead, by how long after `since` it came."""

    pages: Floats
    """A row for each kind of tally."""
    site: Floats
    since: Floats
    kept: Floats
    """What each tally is to be multiplied by, as of the last hit that is known."""


class Replay:
    def __init__(self, log: Log, settings: Settings) -> None:
        sessions, size = log.sessions, len(log.texts)
        self.ids, self.order = log.numbers.ids, np.argsort(sessions.time, kind="stable")
        """The hits by time, and then by user."""
        self.place = np.empty_like(self.order)
        """Of each hit in that order."""
        self.place[self.order] = np.arange(len(self.order))
        self._time_ms, is_counted = sessions.time[self.order], sessions.by_session.firsts(MAX_SESSION_PAGES)
        self._stream = Stream(
            sessions.page[self.order], self._time_ms / _HOUR_MS, is_counted[self.order], log.is_new[self.order]
        )
        self._now = np.append(0, self._stream.hours)

        moments = np.flatnonzero(log.is_step[self.order])
        source, target = sessions.page[self.order[moments] - 1], self._stream.page[moments]
        self._moves = Moves(source, target, np.ones_like(moments), self._stream.hours[moments], moments)
        self._ways = Way.both(self._moves, size)

        self.public, needed = log.public(settings)
        """The pages that may be shown by the end."""
        firsts, shown = np.flatnonzero(self._stream.is_new), log.numbers.find(self.public.ids)
        visitors, self.opens = grouped(self._stream.page[firsts], size).through(firsts), np.full(size, NO_LIMIT)
        self.opens[shown] = visitors.values[visitors.starts[shown] + needed - 1] + 1

    def moments(self, time_ms: Ints) -> Ints:
        """Of the signals that a worker has at these times."""
        return np.searchsorted(self._time_ms, time_ms - time_ms % REFRESH_MS)

    def steps(self, direction: Direction, pages: Rows, moments: Ints) -> tuple[Near, Ints]:
        known, row = pages.values >= 0, np.full(len(pages.values), -1)
        keys, row[known] = np.unique(
            (pages.values * len(self._now) + moments[pages.owners])[known], return_inverse=True
        )
        source, moment = np.divmod(keys, len(self._now))
        asked, directions = (
            Rows(starts_of(np.bincount(source, minlength=len(self.ids))), moment),
            1 + (direction == "either"),
        )
        return after_moves(
            self._moves, self._ways, directions, asked, self._now[moment], HALF_LIVES_HOURS, self.ids
        ), row

    def of_pages(self, pages: Ints, moments: Ints) -> Float32s:
        found, site = np.empty((*pages.shape, TALLIES)), np.empty((len(pages), 1, TALLIES))
        _read_tallies(self._stream, self._tallies(), pages, moments, found, site)
        return page_signals(found, site)

    def leaders(self, order: Order, among: Rows) -> Leaders:
        opens, scope_of = np.full(len(self.ids), NO_LIMIT), np.zeros(len(self.ids), np.int64)
        opens[among.values] = self.opens[among.values]
        np.maximum.at(scope_of, among.values, among.owners)

        def first(left_out: Rows, n: int, moments: Ints, scopes: Ints) -> Proposals:
            page = np.full((len(moments), n), -1)
            limits = Limits(left_out, opens, moments, NO_INTS, scope_of, scopes, 0)
            _find_leaders(self._stream, self._tallies(), ORDERS[order], limits, page)
            strength = self.of_pages(page, moments) @ ORDERS[order]
            return Proposals(
                starts_of((page >= 0).sum(axis=1)), page[page >= 0], strength[page >= 0], np.full((page >= 0).sum(), -1)
            )

        return first

    def _tallies(self) -> Tallies:
        return Tallies(np.zeros((TALLIES, len(self.ids) + 1)), np.zeros(TALLIES), np.zeros(1), np.ones(TALLIES))


@inner_kernel
def _take_in(stream: Stream, begin: int, end: int, tallies: Tallies) -> None:
    pages, site, since, kept = tallies
    for hit in range(begin, end):
        page, hours = stream.page[hit], stream.hours[hit]
        if hours - since[0] > _HALF_LIVES_BEFORE_RESCALING * HALF_LIVES_HOURS[0]:
            for column in range(SESSIONS):
                left = np.exp2((since[0] - hours) / HALF_LIVES_HOURS[column])
                site[column] *= left
                for each in range(pages.shape[1]):
                    pages[column, each] *= left
            since[0] = hours
        if hit == begin or hours - site[BORN] > 0:
            for column in range(SESSIONS):
                kept[column] = np.exp2((since[0] - hours) / HALF_LIVES_HOURS[column])
        for column in range(SESSIONS):
            pages[column, page] += 1 / kept[column]
            site[column] += 1 / kept[column]
        if not pages[VISITORS, page]:
            pages[BORN, page] = hours
        pages[SESSIONS, page] += stream.is_counted[hit]
        pages[VISITORS, page] += stream.is_new[hit]
        site[SESSIONS] += stream.is_counted[hit]
        site[VISITORS], site[BORN] = max(site[VISITORS], pages[VISITORS, page]), hours


@lean_kernel
def _read_tallies(stream: Stream, tallies: Tallies, pages: Ints, moments: Ints, found: Floats, site: Floats) -> None:
    for case in range(len(moments)):
        _take_in(stream, moments[case - 1] if case else 0, moments[case], tallies)
        for column in range(TALLIES):
            site[case, 0, column] = tallies.site[column] * tallies.kept[column]
            for place in range(pages.shape[1]):
                found[case, place, column] = tallies.pages[column, pages[case, place]] * tallies.kept[column]


@kernel
def _find_leaders(stream: Stream, tallies: Tallies, weights: Floats, limits: Limits, best: Ints) -> None:
    """Each of a page's signals that an order uses rises with its tally, and only a hit on that page raises it.

    So a block of pages need not be looked at again while its last best is no match for those that were found.
    """
    left_out, opens, moments, _, scope_of, scopes, _ = limits
    strength, left_out_by, n = np.zeros(len(opens)), np.zeros(len(opens) + 1, np.int64), best.shape[1]
    block_best, weight = np.zeros(len(opens) // _BLOCK + 1), np.zeros(TALLIES)
    for case in range(len(moments)):
        known = moments[case - 1] if case else 0
        _take_in(stream, known, moments[case], tallies)
        for hit in range(known, moments[case]):
            block_best[stream.page[hit] // _BLOCK] = np.inf
        for column in range(TALLIES):
            kept = tallies.kept[column]
            weight[column] = weights[column] * kept / (tallies.site[column] * kept + UNSEEN)
        for position in range(left_out.starts[case], left_out.starts[case + 1]):
            left_out_by[left_out.values[position]] = case + 1
        length, least = 0, -1.0
        for block in range(len(block_best)):
            if block_best[block] <= least:
                continue
            block_best[block] = -1
            for page in range(block * _BLOCK, min((block + 1) * _BLOCK, len(opens))):
                if opens[page] == NO_LIMIT:
                    continue
                strength[page] = 0
                for column in range(TALLIES):
                    strength[page] += weight[column] * tallies.pages[column, page]
                block_best[block] = max(block_best[block], strength[page])
                if strength[page] <= least or opens[page] > moments[case] or left_out_by[page] == case + 1:
                    continue
                if scopes[case] and scope_of[page] != scopes[case]:
                    continue
                length = min(length + 1, n)
                place = length - 1
                while place and strength[best[case, place - 1]] < strength[page]:
                    best[case, place], place = best[case, place - 1], place - 1
                best[case, place] = page
                least = strength[best[case, n - 1]] if length == n else least
