"""The two array structures that everything else is built from: rows of uneven length, and an index of ids."""

import threading
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeVar, cast

import numpy as np
from numba import njit
from numpy.typing import NDArray

Ints = NDArray[np.int64]
Floats = NDArray[np.float64]
Int32s = NDArray[np.int32]
Float32s = NDArray[np.float32]
Numbers = NDArray[np.uint32]
Mask = NDArray[np.bool_]
Function = TypeVar("Function", bound=Callable[..., Any])

NO_INTS: Ints = np.empty(0, np.int64)
NO_LIMIT = 2**62


def kernel(function: Function) -> Function:
    """Compile a loop. It runs without the GIL, so fetching and computing overlap.

    Numba's cache does not notice a change in another file, so a kernel calls only kernels of its own file.
    """
    return _compiled(function, cache=True, nogil=True)


def lean_kernel(function: Function) -> Function:
    """For one that makes no array. It counts no references, which can cost more than the work, and compiles sooner."""
    return _compiled(function, cache=True, nogil=True, _nrt=False)


def inner_kernel(function: Function) -> Function:
    """A lean one that only kernels call. It is inlined, since a call copies every field of every array passed."""
    return _compiled(function, no_cpython_wrapper=True, forceinline=True, _nrt=False)


def _compiled(function: Function, **options: Any) -> Function:
    return cast(Function, njit(error_model="numpy", no_cfunc_wrapper=True, **options)(function))


_OF_THREAD = threading.local()


def blank_marks(size: int) -> Numbers:
    """Zeros, which a kernel may mark and must clear again. Making them anew would cost more than ranking a list."""
    marks: Numbers | None = getattr(_OF_THREAD, "marks", None)
    if marks is None or len(marks) < size:
        marks = _OF_THREAD.marks = np.zeros(2 * size, np.uint32)
    return marks[:size]


def starts_of(lengths: Ints | Mask | Sequence[int]) -> Ints:
    starts = np.zeros(len(lengths) + 1, np.int64)
    np.add.accumulate(lengths, dtype=np.int64, out=starts[1:])
    return starts


class Rows(NamedTuple):
    """Row `i` is `values[starts[i]:starts[i + 1]]`."""

    starts: Ints
    values: Ints

    @property
    def height(self) -> int:
        return len(self.starts) - 1

    @property
    def lengths(self) -> Ints:
        return self.starts[1:] - self.starts[:-1]

    @property
    def owners(self) -> Ints:
        """The row of each value."""
        return np.arange(self.height).repeat(self.lengths)

    def row(self, index: int) -> Ints:
        return self.values[self.starts[index] : self.starts[index + 1]]

    def last(self) -> Ints:
        """Each row's last value, or 0."""
        last, filled = np.zeros(self.height, np.int64), self.lengths > 0
        last[filled] = self.values[self.starts[1:][filled] - 1]
        return last

    def cut(self, begin: Ints, end: Ints) -> "Rows":
        """New rows, each from a range of positions in `values`."""
        positions = ranges(begin, end)
        return Rows(positions.starts, self.values[positions.values])

    def take(self, rows: Ints) -> "Rows":
        return self.cut(self.starts[rows], self.starts[rows + 1])

    def only(self, kept: Mask) -> "Rows":
        return Rows(starts_of(kept)[self.starts], self.values[kept])

    def tails(self, lengths: Ints | int) -> "Rows":
        """Up to so many values from the end of each row."""
        return self.cut(np.maximum(self.starts[1:] - lengths, self.starts[:-1]), self.starts[1:])

    def followed_by(self, more: "Rows") -> "Rows":
        """Row by row."""
        if not len(more.values):
            return self
        order = np.concatenate([self.owners, more.owners]).argsort(kind="stable")
        return Rows(self.starts + more.starts, np.concatenate([self.values, more.values])[order])

    def through(self, mapping: Ints) -> "Rows":
        return Rows(self.starts, mapping[self.values])

    def distinct(self, limit: int = NO_LIMIT) -> "Rows":
        """Each row's first `limit` different values, in order. Negative values are left out."""
        return self._first_positions(limit).through(self.values)

    def firsts(self, limit: int = NO_LIMIT) -> Mask:
        """For each value, whether `distinct` keeps it."""
        kept = np.zeros(len(self.values), bool)
        kept[self._first_positions(limit).values] = True
        return kept

    def _first_positions(self, limit: int) -> "Rows":
        starts, positions = np.zeros(len(self.starts), np.int64), np.empty(len(self.values), np.int64)
        _find_firsts(
            self.starts, self.values, limit, blank_marks(int(self.values.max(initial=0)) + 1), starts, positions
        )
        return Rows(starts, positions[: starts[-1]])

    def reversed(self) -> "Rows":
        mirror = (self.starts[:-1] + self.starts[1:] - 1).repeat(self.lengths)
        return Rows(self.starts, self.values[mirror - np.arange(len(self.values))])

    def equals(self, other: "Rows") -> Mask:
        """Row by row."""
        alike = np.flatnonzero(self.lengths == other.lengths)
        ours, equal = self.take(alike), np.zeros(self.height, bool)
        equal[alike] = ours.only(ours.values != other.take(alike).values).lengths == 0
        return equal

    def transposed(self, width: int) -> "Rows":
        """For each value below `width`, the rows that hold it."""
        return grouped(self.values, width).through(self.owners)


def ranges(begin: Ints, end: Ints) -> Rows:
    """One row of consecutive numbers for each begin and end."""
    lengths = end - begin
    starts = starts_of(lengths)
    return Rows(starts, (begin - starts[:-1]).repeat(lengths) + np.arange(starts[-1]))


def grouped(keys: Ints, width: int) -> Rows:
    """For each key below `width`, the positions at which it stands, in order."""
    starts = starts_of(np.bincount(keys, minlength=width))
    positions = np.empty(len(keys), np.int64)
    _deal(keys, starts[:-1].copy(), positions)
    return Rows(starts, positions)


def stacked(parts: Sequence[Rows]) -> Rows:
    lengths = np.concatenate([NO_INTS, *(part.lengths for part in parts)])
    return Rows(starts_of(lengths), np.concatenate([NO_INTS, *(part.values for part in parts)]))


@lean_kernel
def _deal(keys: Ints, next_free: Ints, positions: Ints) -> None:
    for position in range(len(keys)):
        positions[next_free[keys[position]]] = position
        next_free[keys[position]] += 1


@lean_kernel
def _find_firsts(starts: Ints, values: Ints, limit: int, seen: Numbers, new_starts: Ints, positions: Ints) -> None:
    size = 0
    for row in range(len(starts) - 1):
        for position in range(starts[row], starts[row + 1]):
            value = values[position]
            if size - new_starts[row] == limit:
                break
            if value >= 0 and not seen[value]:
                seen[value] = 1
                positions[size] = position
                size += 1
        for index in range(new_starts[row], size):
            seen[values[positions[index]]] = 0
        new_starts[row + 1] = size


def empty_slots(keys: int) -> NDArray[np.int32]:
    """An open-addressing table that stays at most half full. A slot holds a position plus one, or zero."""
    return np.zeros(2 << keys.bit_length(), np.int32)


class IdIndex:
    """Numbers ids from zero, in order of first appearance. Ids are hashes, so their low bits pick the slot."""

    def __init__(self, ids: Ints) -> None:
        self._slots = empty_slots(len(ids))
        distinct = np.empty(len(ids), np.int64)
        self.codes = self._probe(distinct, ids, add=True)
        """The number of each id that was given."""
        self.ids = distinct[: self.codes.max(initial=-1) + 1]
        """The id of each number."""

    def find(self, ids: Ints) -> Ints:
        """The number of each id, or -1."""
        return self._probe(self.ids, ids, add=False)

    def _probe(self, known: Ints, ids: Ints, add: bool) -> Ints:
        codes = np.empty(len(ids), np.int64)
        _probe(self._slots, known, np.require(ids, np.int64, ("C", "A", "W")), add, codes)
        return codes


@lean_kernel
def _probe(slots: NDArray[np.int32], known: Ints, ids: Ints, add: bool, codes: Ints) -> None:
    mask, size = len(slots) - 1, 0
    for position in range(len(ids)):
        slot = np.uint64(ids[position] & mask)
        while slots[slot] and known[np.uint32(slots[slot] - 1)] != ids[position]:
            slot = np.uint64((np.int64(slot) + 1) & mask)
        if add and not slots[slot]:
            known[size] = ids[position]
            size += 1
            slots[slot] = size
        codes[position] = slots[slot] - 1
