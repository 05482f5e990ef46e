"""Tables of the pages that go with a page, each with its decayed share at several half-lives."""

from typing import NamedTuple

import numpy as np

from pagetrail.core.arrays import Float32s, Floats, Int32s, Ints, Rows, grouped, inner_kernel, lean_kernel
from pagetrail.core.ranking.prefetch import prefetch

KEPT = 100
"""The strongest pages of a row. A large site keeps fewer, since a user has visited few of them."""
_KEPT_AT_LEAST, _KEPT_IN_ALL = 40, 1_000_000
UNSEEN = 2.0
"""A share counts as if this many more had gone elsewhere, so that one lone step is no certainty."""
_WEAKEST = 2e-4


class Near(NamedTuple):
    """Row `i` has the entries from `starts[i]` to `starts[i + 1]`, the strongest first."""

    starts: Ints
    page: Int32s
    strength: Float32s
    """The mean of the shares."""
    shares: Float32s
    """A column for each half-life."""

    @classmethod
    def room(cls, rows: int, entries: int, width: int) -> "Near":
        columns = np.empty(entries, np.int32), np.empty(entries, np.float32), np.empty((entries, width), np.float32)
        return cls(np.zeros(rows + 1, np.int64), *columns)

    def trimmed(self) -> "Near":
        size = self.starts[-1]
        return Near(self.starts, self.page[:size].copy(), self.strength[:size].copy(), self.shares[:size].copy())


class Moves(NamedTuple):
    """From one page to another. Those that are asked about at several moments must be in order of `moment`."""

    source: Ints
    target: Ints
    n: Ints
    hours: Floats
    moment: Ints
    """Each is known after its own."""


class Way(NamedTuple):
    """Moves in one direction."""

    by_source: Rows
    target: Ints

    @classmethod
    def both(cls, moves: Moves, pages: int) -> "tuple[Way, Way]":
        return cls(grouped(moves.source, pages), moves.target), cls(grouped(moves.target, pages), moves.source)


class Tally(NamedTuple):
    """The weights of one page's row, while they are added up."""

    weight: Floats
    total: Floats
    scale: Floats
    """Room for a number for each half-life."""
    met: Ints
    is_met: Ints
    key: Ints
    """Of each page that is kept: its strength and its tie-break in one number."""
    tie_break: Ints

    @classmethod
    def of(cls, ids: Ints, width: int) -> "Tally":
        met, is_met = np.zeros((2, len(ids)), np.int64)
        key = np.zeros(np.clip(_KEPT_IN_ALL // max(len(ids), 1), _KEPT_AT_LEAST, KEPT), np.int64)
        return cls(np.zeros((len(ids), width)), np.zeros(width), np.zeros(width), met, is_met, key, ids & 2**24 - 1)


def after_moves(
    moves: Moves, ways: tuple[Way, Way], directions: int, asked: Rows, hours: Floats, half_lives: Floats, ids: Ints
) -> Near:
    """A row for each value of `asked`: the rising moments at which each page is asked about. `hours` has the times."""
    entries = sum(np.minimum(way.by_source.lengths, KEPT) @ asked.lengths for way in ways[:directions])
    out = Near.room(len(asked.values), int(entries), len(half_lives))
    _follow_moves(
        moves, ways, directions, asked, hours, half_lives, Tally.of(ids, len(half_lives)), np.empty(2, np.int64), out
    )
    return out.trimmed()


def within(runs: Rows, decay: Float32s, before: int, after: int, ids: Ints) -> Near:
    """A row for each page, of the pages up to so many places before and after it in a run. Nearer ones count more.

    Those around one place share one vote, so that long runs do not drown short ones.
    `decay` has a row of weights for each value of `runs`. Pages that are -1 take up a place, and no more.
    """
    places = grouped(runs.values + 1, len(ids) + 1)
    out = Near.room(len(ids), int(np.minimum(places.lengths * (before + after), KEPT).sum()), decay.shape[1])
    closeness = 1 / np.sqrt(np.maximum(np.arange(max(before, after) + 1), 1))
    _look_around(runs, runs.owners, places, decay, before, after, closeness, Tally.of(ids, decay.shape[1]), out)
    return out.trimmed()


@lean_kernel
def _follow_moves(
    moves: Moves,
    ways: tuple[Way, Way],
    directions: int,
    asked: Rows,
    hours: Floats,
    half_lives: Floats,
    tally: Tally,
    cursor: Ints,
    out: Near,
) -> None:
    weight = tally.scale
    for source in range(len(asked.starts) - 1):
        met, cursor[0], cursor[1] = 0, ways[0].by_source.starts[source], ways[1].by_source.starts[source]
        for row in range(asked.starts[source], asked.starts[source + 1]):
            for column in range(len(half_lives) if met else 0):
                kept = np.exp2((hours[row - 1] - hours[row]) / half_lives[column])
                tally.total[column] *= kept
                for index in range(met):
                    tally.weight[tally.met[index], column] *= kept
            for direction in range(directions):
                (starts, their_moves), target = ways[direction]
                while cursor[direction] < starts[source + 1]:
                    move = their_moves[cursor[direction]]
                    if moves.moment[move] >= asked.values[row]:
                        break
                    for column in range(len(half_lives)):
                        weight[column] = np.exp2(min(moves.hours[move] - hours[row], 0) / half_lives[column])
                    met = _add(tally, met, target[move], moves.n[move], weight)
                    cursor[direction] += 1
            _keep_strongest(tally, met, out, row)
        _clear(tally, met)


@lean_kernel
def _look_around(
    runs: Rows,
    run_of: Ints,
    places: Rows,
    decay: Float32s,
    before: int,
    after: int,
    closeness: Floats,
    tally: Tally,
    out: Near,
) -> None:
    last = len(places.values) - 1
    for source in range(len(out.starts) - 1):
        met = 0
        for index in range(places.starts[source + 1], places.starts[source + 2]):
            # A page's places are far apart in memory, so those to come are sent for in two steps.
            soon, later = places.values[min(index + 8, last)], places.values[min(index + 16, last)]
            prefetch(run_of, later)
            prefetch(runs.starts, run_of[soon])
            for near in soon - min(before, 3), soon + min(after, 4):
                prefetch(runs.values, near)
                prefetch(decay, near * decay.shape[1])
            place = places.values[index]
            run = run_of[place]
            begin, end = max(place - before, runs.starts[run]), min(place + after + 1, runs.starts[run + 1])
            for other in range(begin, end):
                if runs.values[other] >= 0 and runs.values[other] != source:
                    met = _add(
                        tally, met, runs.values[other], closeness[abs(other - place)] / (end - begin - 1), decay[other]
                    )
        _keep_strongest(tally, met, out, source)
        _clear(tally, met)


@inner_kernel
def _add(tally: Tally, met: int, page: int, times: float, weight: Floats | Float32s) -> int:
    if not tally.is_met[page]:
        tally.is_met[page], tally.met[met] = 1, page
        met += 1
    for column in range(len(weight)):
        tally.weight[page, column] += times * weight[column]
        tally.total[column] += times * weight[column]
    return met


@inner_kernel
def _clear(tally: Tally, met: int) -> None:
    for column in range(len(tally.total)):
        tally.total[column] = 0
        for index in range(met):
            tally.weight[tally.met[index], column], tally.is_met[tally.met[index]] = 0, 0


@inner_kernel
def _keep_strongest(tally: Tally, met: int, out: Near, row: int) -> None:
    """They also move to the front of `met`, so that the row of a later moment is quick to sort."""
    width, pages, keys, kept = len(tally.total), tally.met, tally.key, 0
    for column in range(width):
        tally.scale[column] = 1 / (tally.total[column] + UNSEEN)
    for index in range(met):
        page, strength = pages[index], 0.0
        for column in range(width):
            strength += tally.weight[page, column] * tally.scale[column]
        key = int(strength / width * 2**32) << 24 | tally.tie_break[page]
        if strength >= _WEAKEST * width and (kept < len(keys) or key > keys[-1]):
            kept = min(kept + 1, len(keys))
            place, pages[index] = kept - 1, pages[kept - 1]
            while place and keys[place - 1] < key:
                pages[place], keys[place], place = pages[place - 1], keys[place - 1], place - 1
            pages[place], keys[place] = page, key
    for index in range(kept):
        entry = out.starts[row] + index
        out.page[entry], out.strength[entry] = pages[index], (keys[index] >> 24) / 2**32
        for column in range(width):
            share = tally.weight[pages[index], column] * tally.scale[column]
            out.shares[entry, column] = share if share > 1e-9 else 0  # Processors are slow with the tiniest numbers.
    out.starts[row + 1] = out.starts[row] + kept
