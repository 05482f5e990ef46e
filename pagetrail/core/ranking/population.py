"""The users who can be neighbours, known as members, laid out for searching."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pagetrail.core.arrays import Floats, Ints, Numbers, Rows

Bits = NDArray[np.uint64]

BLOCK = 64
"""Rows that share one bound. Like the common clusters, they are the bits of one word."""
_COMMON_CLUSTERS = 64
# What the searches of all the members may take together, in clusters compared. It is about 40 seconds of one core.
_EFFORT_FOR_ALL = 5 * 10**9


class Population(NamedTuple):
    """Members stand in rows, the shortest sequence first."""

    member: Ints
    """For each row."""
    starts: Ints
    clusters: Numbers
    shortest: Ints
    """For each block of rows, a length that none of its sequences is below."""
    common: Bits
    """For each row, which of the most visited clusters it has. Those would have too many holders to go through."""
    bit: Bits
    """For each cluster, its bit in `common`, or 0."""
    holder_starts: Ints
    holders: Numbers
    """For each other cluster, the rows that have it."""
    score: Floats
    """For each cluster."""
    closeness: Floats
    """For each distance between two positions."""
    effort: int
    """That one search may take."""

    @classmethod
    def of(cls, sequences: Rows, score: Floats) -> "Population":
        member = np.argsort(sequences.lengths, kind="stable")
        rows, bit = sequences.take(member), np.zeros(len(score), np.uint64)
        most_visited = np.argsort(-np.bincount(rows.values, minlength=len(score)), kind="stable")[:_COMMON_CLUSTERS]
        bit[most_visited] = np.uint64(1) << np.arange(len(most_visited), dtype=np.uint64)
        common = np.zeros(rows.height + -rows.height % BLOCK, np.uint64)
        np.add.at(common, rows.owners, bit[rows.values])
        holders = rows.only(bit[rows.values] == 0).transposed(len(score))
        return cls(
            member,
            rows.starts,
            rows.values.astype(np.uint32),
            np.maximum(rows.lengths[::BLOCK], 1),
            common,
            bit,
            holders.starts,
            holders.values.astype(np.uint32),
            score,
            closeness=1 / np.sqrt(np.arange(len(score) + 1) + 1),
            effort=_EFFORT_FOR_ALL // max(rows.height, 1),
        )

    def unordered(self) -> "Population":
        """In which the order factor is always 1."""
        return self._replace(score=np.ones_like(self.score), closeness=np.ones_like(self.closeness))

    def exhaustive(self) -> "Population":
        return self._replace(effort=2**60)
