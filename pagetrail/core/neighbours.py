"""Users who found the same clusters in a similar order, and what they vote for (Nguyen and Siemon).

For two sequences of lengths Li and Lj with C clusters in common, where Oi(c) is the position of c among those:

    order   = mean over common c of Score(c) / sqrt(|Oi(c) - Oj(c)| + 1)
    overlap = C * C / (Li * Lj)
    support = max(0, 1 - 4 / (C + 1))
    Sim     = order * overlap * support
"""

from typing import NamedTuple

import numpy as np

from pagetrail.core.arrays import Floats, Ints, Rows, kernel, starts_of
from pagetrail.core.proposals import Proposals


class Population(NamedTuple):
    """The users who can be neighbours, known as members."""

    sequences: Rows
    members_of: Rows
    """For each cluster, the members whose sequence has it."""
    score: Floats
    """For each cluster."""

    @classmethod
    def of(cls, sequences: Rows, score: Floats) -> "Population":
        return cls(sequences, sequences.transposed(len(score)), score)


class Neighbours(NamedTuple):
    """A row for each user, the most similar first. Spare places hold -1."""

    member: Ints
    similarity: Floats


def find_neighbours(population: Population, sequences: Rows, selves: Ints, most: int, above: float) -> Neighbours:
    """The exact nearest members for each sequence. `selves` has each user's own number as a member, or -1."""
    found = Neighbours(np.full((sequences.height, most), -1), np.full((sequences.height, most), float(above)))
    common, met = np.zeros((2, population.sequences.height + 1), np.int64)
    place_of, rank = np.zeros((2, len(population.score) + 1), np.int64)
    _search(population, sequences, selves, common, met, place_of, rank, found)
    return found


@kernel
def _search(
    population: Population,
    sequences: Rows,
    selves: Ints,
    common: Ints,
    met: Ints,
    place_of: Ints,
    rank: Ints,
    found: Neighbours,
) -> None:
    theirs, members_of, last = population.sequences, population.members_of, found.member.shape[1] - 1
    for user in range(len(selves)):
        length, candidates, best_score = sequences.starts[user + 1] - sequences.starts[user], 0, 0.0
        for place in range(length):
            cluster = sequences.values[sequences.starts[user] + place]
            place_of[cluster] = place + 1
            best_score = max(best_score, population.score[cluster])
            for position in range(members_of.starts[cluster], members_of.starts[cluster + 1]):
                member = members_of.values[position]
                met[candidates] = member
                candidates += common[member] == 0
                common[member] += 1
        for member in met[:candidates]:
            shared, begin, end = common[member], theirs.starts[member], theirs.starts[member + 1]
            common[member] = 0
            if shared <= 3 or member == selves[user]:
                continue
            overlap_and_support = _overlap_and_support(shared, length, end - begin)
            # The order factor cannot pass the best score, which rules out most candidates unseen.
            if overlap_and_support * best_score * (1 + 1e-9) < found.similarity[user, last]:
                continue
            order = _order(theirs.values[begin:end], length, place_of, population.score, rank) / shared
            similarity, place = order * overlap_and_support, last + 1
            while place and (similarity, -member) > (found.similarity[user, place - 1], -found.member[user, place - 1]):
                place -= 1
            for later in range(last, place, -1):
                found.member[user, later] = found.member[user, later - 1]
                found.similarity[user, later] = found.similarity[user, later - 1]
            if place <= last:
                found.member[user, place], found.similarity[user, place] = member, similarity
        for position in range(sequences.starts[user], sequences.starts[user + 1]):
            place_of[sequences.values[position]] = 0


def similarities(population: Population, neighbours: Ints) -> Floats:
    """For a row of neighbours for each member. They are worked out again, since they would double a model's size."""
    found, (place_of, rank) = np.zeros(neighbours.shape), np.zeros((2, len(population.score) + 1), np.int64)
    _compare(population.sequences, population.score, neighbours, place_of, rank, found)
    return found


@kernel
def _compare(sequences: Rows, score: Floats, neighbours: Ints, place_of: Ints, rank: Ints, found: Floats) -> None:
    for user in range(len(neighbours)):
        ours = sequences.values[sequences.starts[user] : sequences.starts[user + 1]]
        place_of[ours] = np.arange(1, len(ours) + 1)
        for place, member in enumerate(neighbours[user]):
            theirs = sequences.values[sequences.starts[member] : sequences.starts[member + 1]]
            if member >= 0 and len(theirs):
                shared = int(np.count_nonzero(place_of[theirs]))
                order = _order(theirs, len(ours), place_of, score, rank) / shared
                found[user, place] = order * _overlap_and_support(shared, len(ours), len(theirs))
        place_of[ours] = 0


@kernel
def _overlap_and_support(shared: int, one_length: int, other_length: int) -> float:
    return shared * shared / (one_length * other_length) * (1 - 4 / (shared + 1))


@kernel
def _order(theirs: Ints, length: int, place_of: Ints, score: Floats, rank: Ints) -> float:
    """The sum in the order factor. `place_of` gives a cluster's place in our sequence from 1, or 0."""
    for place in range(length + 1):
        rank[place] = 0
    for cluster in theirs:
        rank[place_of[cluster]] = 1
    rank[0] = 0
    for place in range(length):
        rank[place + 1] += rank[place]
    total, their_rank = 0.0, 0
    for cluster in theirs:
        if place_of[cluster]:
            their_rank += 1
            total += score[cluster] / np.sqrt(abs(rank[place_of[cluster]] - their_rank) + 1)
    return total


def propose_by_neighbours(
    population: Population, sequences: Rows, voters: Rows, pages_of: Rows, min_share: float, n: int
) -> Proposals:
    """Pages of the clusters that enough of each user's voters have visited and the user has not.

    Clusters take turns, the most agreed first, and each gives its next most visited page. Strengths follow that order.
    """
    room = int(np.count_nonzero(voters.lengths)) * n
    out = Proposals(np.zeros_like(voters.starts), np.empty(room, np.int64), np.empty(room), np.empty(room, np.int64))
    votes, agreed = np.zeros((2, pages_of.height + 1), np.int64)
    _vote(population.sequences, sequences, voters, pages_of, float(min_share), n, votes, agreed, out)
    return out


@kernel
def _vote(
    theirs: Rows,
    ours: Rows,
    voters: Rows,
    pages_of: Rows,
    min_share: float,
    n: int,
    votes: Ints,
    agreed: Ints,
    out: Proposals,
) -> None:
    size = 0
    for user in range(len(voters.starts) - 1):
        turnout, named, chosen = voters.starts[user + 1] - voters.starts[user], 0, 0
        for voter in voters.values[voters.starts[user] : voters.starts[user + 1]]:
            for position in range(theirs.starts[voter], theirs.starts[voter + 1]):
                cluster = theirs.values[position]
                agreed[named] = cluster
                named += votes[cluster] == 0
                votes[cluster] += 1
        for position in range(ours.starts[user], ours.starts[user + 1]):
            votes[ours.values[position]] = 0
        for position in range(named):
            cluster, place = agreed[position], chosen
            if not votes[cluster] or votes[cluster] / turnout < min_share:
                votes[cluster] = 0
                continue
            while place and (votes[cluster], -cluster) > (votes[agreed[place - 1]], -agreed[place - 1]):
                agreed[place] = agreed[place - 1]
                place -= 1
            agreed[place] = cluster
            chosen += 1
        for turn in range(n if chosen else 0):
            for cluster in agreed[:chosen]:
                position = pages_of.starts[cluster] + turn
                if position < pages_of.starts[cluster + 1] and size - out.starts[user] < n:
                    out.page[size], out.source[size] = pages_of.values[position], cluster
                    out.strength[size] = 1 / (turn + 2 - votes[cluster] / turnout)
                    size += 1
        for cluster in agreed[:chosen]:
            votes[cluster] = 0
        out.starts[user + 1] = size


def voters_of(members: Ints, min_neighbours: int) -> Rows:
    """From rows of neighbours: all of a user's if they are enough, else none."""
    present = members >= 0
    present &= present.sum(axis=1, keepdims=True) >= min_neighbours
    return Rows(starts_of(present.sum(axis=1)), members[present])
