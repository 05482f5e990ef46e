"""Integer counts that can be added and taken back in any order."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pagetrail.core.arrays import NO_INTS, IdIndex, Ints, empty_slots, lean_kernel

Table = Literal["sessions", "visitors", "pairs", "views", "steps", "missing"]


class Counts(NamedTuple):
    """Rows of a table. A key's count is the sum of `n` over its rows. Key columns that a table lacks are zero."""

    page: Ints
    other: Ints
    """The second page of a pair, the page that a step led to, or when a visitor last found the page missing."""
    bucket: Ints
    """When it happened, for live signals."""
    n: Ints

    def take(self, which: NDArray[np.int64 | np.bool_]) -> "Counts":
        return Counts(*(column[which] for column in self))

    def of_pages(self, ids: Ints) -> Ints:
        """The count of each of these pages, in a netted table that has only pages for keys."""
        return np.append(self.n, 0)[IdIndex(self.page).find(ids)]

    def negated(self) -> "Counts":
        return self._replace(n=-self.n)


NO_COUNTS = Counts(NO_INTS, NO_INTS, NO_INTS, NO_INTS)


def counts_of(page: Ints, n: Ints | int, other: Ints | int = 0, bucket: Ints | int = 0) -> Counts:
    other, bucket, n = (np.full(len(page), each) if isinstance(each, int) else each for each in (other, bucket, n))
    return Counts(page, other, bucket, n)


def joined(parts: Sequence[Counts]) -> Counts:
    return Counts(*(np.concatenate(columns) for columns in zip(NO_COUNTS, *parts)))


def first_rows(counts: Counts) -> Ints:
    """For each row, the first row that has its key."""
    firsts = np.empty(len(counts.n), np.int64)
    _find_first_rows(counts.page, counts.other, counts.bucket, empty_slots(len(firsts)), firsts)
    return firsts


def netted(counts: Counts) -> Counts:
    """One row for each key, and none where the sum is zero."""
    sums = np.zeros(len(counts.n), np.int64)
    np.add.at(sums, first_rows(counts), counts.n)
    return counts._replace(n=sums).take(np.flatnonzero(sums))


@lean_kernel
def _find_first_rows(page: Ints, other: Ints, bucket: Ints, slots: NDArray[np.int32], firsts: Ints) -> None:
    mask, odd = len(slots) - 1, 0x2545F4914F6CDD1D
    for row in range(len(page)):
        slot = ((page[row] * odd + other[row]) * odd + bucket[row]) * odd >> 32 & mask
        while slots[slot]:
            seen = slots[slot] - 1
            if page[seen] == page[row] and other[seen] == other[row] and bucket[seen] == bucket[row]:
                break
            slot = (slot + 1) & mask
        else:
            slots[slot] = row + 1
        firsts[row] = slots[slot] - 1
