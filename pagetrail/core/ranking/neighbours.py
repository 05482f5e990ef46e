"""Users who found the same clusters in a similar order (Nguyen and Siemon).

For two sequences of lengths Li and Lj with C clusters in common, where Oi(c) is the position of c among those:

    order   = mean over common c of Score(c) / sqrt(|Oi(c) - Oj(c)| + 1)
    overlap = C * C / (Li * Lj)
    support = max(0, 1 - 4 / (C + 1))
    Sim     = order * overlap * support

C is cheap to count, and with the user's best scores it bounds Sim. So a search counts C for every member, and compares
orders from the highest bound down, until none that is left can enter. It is exact unless its effort runs out first.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pagetrail.core.arrays import Floats, Ints, Mask, Numbers, Rows, inner_kernel, lean_kernel
from pagetrail.core.ranking.population import BLOCK, Bits, Population

_FEWEST_SHARED = 4
_EFFORT_A_COMPARISON = 20
# Each round's bar is this share of the last. Below the lowest share of the highest bound, one round takes the rest.
_BAR_KEPT, _LOWEST_BAR = 0.85, 0.02
_ROUNDING, _TINY = 1 + 1e-9, 1e-300
_ONE, _ZERO = np.uint64(1), np.uint64(0)


class Neighbours(NamedTuple):
    """A row for each user, the most similar first. Spare places hold -1."""

    member: Ints
    similarity: Floats
    is_exact: Mask


class Seeker(NamedTuple):
    """The user whom members are compared with, and room to do so."""

    place_of: Numbers
    """For each cluster, its place in the user's sequence from 1, or 0."""
    shared: NDArray[np.uint16]
    """C, for each row that is still to be compared."""
    bounds: Floats
    """For each C, the most that Sim * Lj can be."""
    block_bound: Floats
    chosen: Numbers
    fetched: Numbers
    shared_places: Bits
    shared_before: Ints

    @classmethod
    def among(cls, population: Population) -> "Seeker":
        clusters, rows = len(population.score), len(population.common)
        return cls(
            place_of=np.zeros(clusters, np.uint32),
            shared=np.empty(rows, np.uint16),
            bounds=np.zeros(clusters + 1),
            block_bound=np.empty(rows // BLOCK),
            chosen=np.empty(2 * BLOCK, np.uint32),
            fetched=np.empty(2 * BLOCK, np.uint32),
            shared_places=np.empty(clusters // 64 + 1, np.uint64),
            shared_before=np.zeros(clusters // 64 + 2, np.int64),
        )


def find_neighbours(population: Population, sequences: Rows, selves: Ints, most: int, above: float) -> Neighbours:
    """The nearest members for each sequence. `selves` has each user's own number as a member, or -1."""
    shape, scores = (sequences.height, most), population.score[sequences.values]
    found = Neighbours(np.full(shape, -1), np.full(shape, float(above)), np.ones(sequences.height, bool))
    best_first = scores[np.lexsort((-scores, sequences.owners))]
    _search(population, sequences, best_first, selves, Seeker.among(population), found)
    return found


def similarities(population: Population, sequences: Rows, neighbours: Ints) -> Floats:
    """For a row of members for each sequence. A model does not keep them, since they would double its size."""
    rows, found = np.append(np.argsort(population.member), -1)[neighbours], np.zeros(neighbours.shape)
    _compare_given(population, sequences, rows, Seeker.among(population), found)
    return found


@lean_kernel
def _search(
    population: Population, sequences: Rows, best_scores: Floats, selves: Ints, seeker: Seeker, found: Neighbours
) -> None:
    for user in range(len(selves)):
        begin, end = sequences.starts[user], sequences.starts[user + 1]
        ours, scores = sequences.values[begin:end], 0.0
        bounds = seeker.bounds[: len(ours) + 1]
        for shared in range(1, len(bounds)):
            scores += best_scores[begin + shared - 1]
            bounds[shared] = scores / shared * _overlap_and_support(shared, len(ours), 1) * _ROUNDING
        _take_places(seeker, ours, 1)
        top, best = _count_shared(population, ours, bounds, seeker), found.member[user]
        found.is_exact[user] = _compare(population, seeker, bounds, top, selves[user], best, found.similarity[user])
        _take_places(seeker, ours, 0)


@lean_kernel
def _compare_given(population: Population, sequences: Rows, rows: Ints, seeker: Seeker, found: Floats) -> None:
    for user in range(len(rows)):
        ours = sequences.values[sequences.starts[user] : sequences.starts[user + 1]]
        _take_places(seeker, ours, 1)
        for place, row in enumerate(rows[user]):
            if row >= 0:
                found[user, place] = _similarity(population, np.uint32(row), seeker, len(ours))
        _take_places(seeker, ours, 0)


@inner_kernel
def _take_places(seeker: Seeker, ours: Ints, step: int) -> None:
    for place, cluster in enumerate(ours):
        seeker.place_of[cluster] = (place + 1) * step


@inner_kernel
def _count_shared(population: Population, ours: Ints, bounds: Floats, seeker: Seeker) -> float:
    """Work out C for every row, and a bound for each block of rows. Returns the highest."""
    shared, common, top = seeker.shared, _ZERO, 0.0
    for cluster in ours:
        common |= population.bit[cluster]
    for row in range(len(shared)):
        shared[row] = _bits_set(population.common[row] & common)
    for cluster in ours:
        for row in population.holders[population.holder_starts[cluster] : population.holder_starts[cluster + 1]]:
            shared[row] += 1
    for block in range(len(seeker.block_bound)):
        most, rows = np.uint16(0), shared[block * BLOCK : (block + 1) * BLOCK]
        for offset in range(len(rows)):
            most = max(most, rows[offset])
        seeker.block_bound[block] = bounds[most] / population.shortest[block]
        top = max(top, seeker.block_bound[block])
    return top


@inner_kernel
def _compare(
    population: Population, seeker: Seeker, bounds: Floats, top: float, own: int, best: Ints, similarity: Floats
) -> bool:
    """Compare in rounds, each of which takes the rows whose bound reaches a lower bar. False if the effort ran out."""
    length, effort, bar = len(bounds) - 1, population.effort, top
    while bar > similarity[-1]:
        bar, block = bar * _BAR_KEPT if bar > top * _LOWEST_BAR else 0.0, 0
        while block < len(seeker.block_bound):
            block, chosen = _choose(population, seeker, bounds, max(bar, similarity[-1], _TINY), block)
            for index in range(chosen):  # Only so that the waits for memory overlap.
                seeker.fetched[index] = population.clusters[population.starts[seeker.chosen[index]]]
            for row in seeker.chosen[:chosen]:
                theirs = population.starts[row + 1] - population.starts[row]
                effort -= _EFFORT_A_COMPARISON + theirs * (1 + length // 128)
                if effort < 0:
                    return False
                new = _similarity(population, row, seeker, length)
                if new >= similarity[-1] and population.member[row] != own:
                    _enter(population.member[row], new, best, similarity)
    return True


@inner_kernel
def _choose(population: Population, seeker: Seeker, bounds: Floats, bar: float, block: int) -> tuple[int, int]:
    """Take the next rows whose bound may reach the bar. Returns the block to go on from, and how many it took."""
    chosen, needed = 0, _FEWEST_SHARED
    while block < len(seeker.block_bound) and chosen < BLOCK:
        if seeker.block_bound[block] >= bar:
            while bounds[needed] / population.shortest[block] < bar:
                needed += 1
            seeker.block_bound[block] = bounds[needed - 1] / population.shortest[block]
            enough, rows = _ZERO, seeker.shared[block * BLOCK : (block + 1) * BLOCK]
            for offset in range(len(rows)):
                enough |= np.uint64(rows[offset] >= needed) << np.uint64(offset)
            while enough:
                offset = _bits_set(~enough & enough - _ONE)
                seeker.chosen[chosen], rows[offset] = block * BLOCK + offset, 0
                chosen, enough = chosen + 1, enough & enough - _ONE
        block += 1
    return block, chosen


@inner_kernel
def _enter(member: int, new: float, best: Ints, similarity: Floats) -> None:
    place = len(best)
    while place and (new, -member) > (similarity[place - 1], -best[place - 1]):
        place -= 1
        if place + 1 < len(best):
            best[place + 1], similarity[place + 1] = best[place], similarity[place]
        best[place], similarity[place] = member, new


@inner_kernel
def _similarity(population: Population, row: np.uint32, seeker: Seeker, length: int) -> float:
    """Our position of a shared cluster is the number of shared places up to its own. Those are kept as bits."""
    theirs = population.clusters[population.starts[row] : population.starts[row + 1]]
    for word in range(length // 64 + 1):
        places = _ZERO
        for cluster in theirs:
            place = seeker.place_of[cluster]
            places |= np.uint64(place > 0 and place >> 6 == word) << np.uint64(place & 63)
        seeker.shared_places[word] = places
        seeker.shared_before[word + 1] = seeker.shared_before[word] + _bits_set(places)
    order, shared = 0.0, 0
    for cluster in theirs:
        place = seeker.place_of[cluster]
        shared += place > 0
        up_to_it = seeker.shared_places[place >> 6] << np.uint64(63 - (place & 63))
        distance = abs(seeker.shared_before[place >> 6] + _bits_set(up_to_it) - shared)
        order += (place > 0) * population.score[cluster] * population.closeness[np.uint64(distance)]
    return order / shared * _overlap_and_support(shared, length, len(theirs))


@inner_kernel
def _overlap_and_support(shared: int, one_length: int, other_length: int) -> float:
    return shared * shared / (one_length * other_length) * max(0.0, 1 - 4 / (shared + 1))


@inner_kernel
def _bits_set(bits: np.uint64) -> int:
    """The compiler knows this way of counting, and makes it one instruction."""
    bits -= bits >> _ONE & np.uint64(0x5555555555555555)
    bits = (bits & np.uint64(0x3333333333333333)) + (bits >> np.uint64(2) & np.uint64(0x3333333333333333))
    bits = bits + (bits >> np.uint64(4)) & np.uint64(0x0F0F0F0F0F0F0F0F)
    return int(np.int64(bits * np.uint64(0x0101010101010101) >> np.uint64(56)))
