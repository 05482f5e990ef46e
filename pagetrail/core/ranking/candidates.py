"""The pages that are worth scoring for each visitor, with what every source of signals says about them."""

from typing import NamedTuple

import numpy as np

from pagetrail.core.arrays import (
    NO_INTS,
    Float32s,
    Floats,
    Ints,
    Numbers,
    Rows,
    blank_marks,
    inner_kernel,
    lean_kernel,
    ranges,
)
from pagetrail.core.ranking.nearness import Near
from pagetrail.core.ranking.prefetch import prefetch
from pagetrail.core.ranking.proposals import Proposals
from pagetrail.core.ranking.visits import Context

_DEPTH_A_CANDIDATE = 0.75
_NO_WEIGHTS, _NO_TABLE = np.empty(0), Near.room(0, 0, 1)


class Source(NamedTuple):
    """Case `i` adds up the parts from `starts[i]` to `starts[i + 1]`. A part is a weighted range of the table."""

    starts: Ints
    begin: Ints
    end: Ints
    weight: Floats
    table: Near
    because_of_part: Ints
    because_of_entry: Ints
    """One of these two is empty. Only parts that have a cause of their own are in order, and may be cut short."""

    @classmethod
    def of_rows(cls, table: Near, rows: Ints, context: Context) -> "Source":
        """With a row of the table, or -1, for each page of the context."""
        begin, end = table.starts[np.maximum(rows, 0)], table.starts[rows + 1]
        return cls(context.pages.starts, begin, end, context.weight, table, context.pages.values, NO_INTS)

    @classmethod
    def of(cls, proposals: Proposals, shares: Floats | None = None) -> "Source":
        starts, entries = proposals.starts, slice(proposals.starts[-1])
        strength, cases = proposals.strength[entries].astype(np.float32), len(starts) - 1
        columns = strength.reshape(-1, 1) if shares is None else shares.astype(np.float32)
        table = Near(starts, proposals.page[entries].astype(np.int32), strength, columns)
        return cls(
            np.arange(cases + 1), starts[:-1], starts[1:], np.ones(cases), table, NO_INTS, proposals.source[entries]
        )

    @classmethod
    def silent(cls, cases: int) -> "Source":
        return cls(np.zeros(cases + 1, np.int64), NO_INTS, NO_INTS, _NO_WEIGHTS, _NO_TABLE, NO_INTS, NO_INTS)

    def proposals(self) -> Proposals:
        """Of a source with at most one part for each case."""
        entries, table = ranges(self.begin, self.end), self.table
        page, strength = table.page[entries.values].astype(np.int64), table.strength[entries.values].astype(float)
        return Proposals(entries.starts[self.starts], page, strength, np.repeat(self.because_of_part, entries.lengths))


class Layout(NamedTuple):
    say: Floats
    """For each source, its weight in choosing the candidates."""
    first_signal: Ints
    """For each source, and then the number of all their signals."""
    reason: Ints


class Limits(NamedTuple):
    """On what a case may be shown."""

    left_out: Rows
    opens: Ints
    """For each page, the first moment at which it may be."""
    moment: Ints
    text_rank: Ints
    scope_of: Ints
    """For each page."""
    scope: Ints
    """For each case, or zero for any."""
    passed_over: int
    """How many of a page's strongest entries a filter may hold back."""


class Candidates(NamedTuple):
    """Only a case's first `length` places are filled."""

    length: Ints
    page: Ints
    signals: Float32s
    """For each case and signal, a row of its candidates' values."""


class Sums(NamedTuple):
    """For one case. Each page that a source names gets the next row, from 1."""

    row_of: Numbers
    """For each page. Zero between cases."""
    page: Ints
    values: Float32s
    """A row's signals, and last its support for becoming a candidate."""
    key: Ints


def gather(sources: tuple[Source, ...], layout: Layout, limits: Limits, most: int, signals: int) -> Candidates:
    cases, pages = len(limits.moment), len(limits.opens)
    out = Candidates(
        np.zeros(cases, np.int64), np.full((cases, most), -1), np.zeros((cases, signals, most), np.float32)
    )
    (page, key), values = (
        np.empty((2, pages + 2), np.int64),
        np.empty((pages + 2, layout.first_signal[-1] + 1), np.float32),
    )
    _gather(sources, layout, limits, Sums(blank_marks(pages), page, values, key), out)
    return out


@lean_kernel
def _gather(sources: tuple[Source, ...], layout: Layout, limits: Limits, sums: Sums, out: Candidates) -> None:
    cleared = 0
    for case in range(len(out.length)):
        left_out = limits.left_out.values[limits.left_out.starts[case] : limits.left_out.starts[case + 1]]
        # A row's weaker entries matter only once its stronger ones have been visited.
        rows, depth = 1, int(_DEPTH_A_CANDIDATE * out.page.shape[1]) + len(left_out) + limits.passed_over
        for index in range(len(sources)):
            first = layout.first_signal[index]
            signals = layout.first_signal[index + 1] - first
            rows, cleared = _add(sources[index], case, layout.say[index], first, signals, depth, sums, rows, cleared)
        for page in left_out:
            sums.values[sums.row_of[page], -1] = -1
        _choose(limits, case, sums, rows, out)
        for row in range(rows):
            for column in range(sums.values.shape[1]):
                sums.values[row, column] = 0


@inner_kernel
def _add(
    source: Source, case: int, say: float, first: int, signals: int, depth: int, sums: Sums, rows: int, cleared: int
) -> tuple[int, int]:
    """Returns how many rows of the sums are in use, and how many have ever been cleared."""
    table, (row_of, pages, values, _), last = source.table, sums, np.uint64(sums.values.shape[1] - 1)
    for part in range(source.starts[case], source.starts[case + 1]):
        begin, weight = source.begin[part], np.float32(source.weight[part])
        end = min(source.end[part], begin + depth) if len(source.because_of_part) else source.end[part]
        while cleared < min(rows + end - begin, len(values)):
            for column in range(values.shape[1]):
                values[cleared, column] = 0
            cleared += 1
        for entry in range(np.uint64(begin), np.uint64(end)):
            page = np.uint32(table.page[entry])
            is_new = row_of[page] == 0
            row = np.uint32(row_of[page] + is_new * rows)
            row_of[page], pages[row], rows = row, page, rows + is_new
            values[row, last] += np.float32(say) * weight * table.strength[entry]
            for signal in range(np.uint64(signals)):
                values[row, np.uint64(first) + signal] += weight * table.shares[entry, signal]
    # The next case's entries are far apart in memory. Without this, waiting for them is most of the time.
    for part in range(source.starts[case + 1], source.starts[min(case + 2, len(source.starts) - 1)]):
        for entry in range(source.begin[part], min(source.end[part], source.begin[part] + depth), 16):
            prefetch(table.page, entry)
            prefetch(table.strength, entry)
            for line in range(signals):
                prefetch(table.shares, entry * signals + 16 * line)
    return rows, cleared


@inner_kernel
def _choose(limits: Limits, case: int, sums: Sums, rows: int, out: Candidates) -> None:
    """The pages with the most support, and then by text, in no order.

    Both are in one key. The lowest key that is chosen is found by bisection, which has no branch to mispredict.
    """
    keys, most, reaching = sums.key[1:rows], out.page.shape[1], 0
    for row in range(1, rows):
        page, support = np.uint64(sums.page[row]), np.int64(np.float32(sums.values[row, -1]).view(np.int32))
        is_allowed = (support >= 0) & (limits.opens[page] <= limits.moment[case])
        if limits.scope[case]:
            is_allowed &= limits.scope_of[page] == limits.scope[case]
        sums.key[row], sums.row_of[page] = is_allowed * (support << 32 | 2**31 - limits.text_rank[page]), 0
        reaching += is_allowed
    lowest, step, length = 1, 2**62, 0
    while reaching > most:
        above = 0
        for index in range(len(keys)):
            above += keys[index] >= lowest + step
        lowest, reaching = (lowest + step, above) if above >= most else (lowest, reaching)
        step //= 2
    for index in range(len(keys)):
        keys[length], length = index + 1, length + (keys[index] >= lowest)
    for place in range(length):
        out.page[case, place] = sums.page[keys[place]]
        for signal in range(sums.values.shape[1] - 1):
            out.signals[case, signal, place] = sums.values[keys[place], signal]
    out.length[case] = length


def causes(sources: tuple[Source, ...], layout: Layout, limits: Limits, pages: Ints, reasons: Ints) -> Ints:
    """For a row of pages for each case: the visited page or the cluster that says most for each, within its reason."""
    found = np.full(pages.shape, -1)
    _find_causes(sources, layout, pages, reasons, blank_marks(len(limits.opens)), np.zeros(pages.shape), found)
    return found


@lean_kernel
def _find_causes(
    sources: tuple[Source, ...],
    layout: Layout,
    pages: Ints,
    reasons: Ints,
    place_of: Numbers,
    most_said: Floats,
    found: Ints,
) -> None:
    for case in range(len(pages)):
        for place in range(pages.shape[1]):
            place_of[pages[case, place]] = place + 1
        for index in range(len(sources)):
            source = sources[index]
            for part in range(source.starts[case], source.starts[case + 1]):
                for entry in range(source.begin[part], source.end[part]):
                    place = place_of[source.table.page[entry]] - 1
                    if place < 0 or reasons[case, place] != layout.reason[index]:
                        continue
                    said = layout.say[index] * source.weight[part] * source.table.strength[entry]
                    if said > most_said[case, place]:
                        by_part, most_said[case, place] = len(source.because_of_part), said
                        found[case, place] = source.because_of_part[part] if by_part else source.because_of_entry[entry]
        for place in range(pages.shape[1]):
            place_of[pages[case, place]] = 0
