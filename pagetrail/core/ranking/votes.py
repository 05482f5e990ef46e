"""The clusters that a user's neighbours agree on, and the pages that stand for them (Nguyen and Siemon)."""

from typing import NamedTuple

import numpy as np

from pagetrail.core.arrays import Floats, Ints, Mask, Rows, inner_kernel, lean_kernel, starts_of
from pagetrail.core.ranking.prefetch import prefetch


class Votes(NamedTuple):
    clusters: Rows
    """For each user, the most agreed first, and then the soonest."""
    share: Floats
    """Of the voters, for each of those."""
    soon: Floats
    """Like the share, but a voter counts for one over how many steps past the user's stage they reached the cluster."""


class Ballot(NamedTuple):
    """For each cluster, while one user's votes are counted."""

    votes: Ints
    soon: Floats
    our_place: Ints
    named: Ints


class Turns(NamedTuple):
    pages: Rows
    vote: Ints
    """For each page, the position of its cluster in the votes."""
    turn: Ints


def voters_of(members: Ints, min_neighbours: int) -> Rows:
    """From rows of neighbours: all of a user's if they are enough, else none."""
    present = members >= 0
    present &= present.sum(axis=1, keepdims=True) >= min_neighbours
    return Rows(starts_of(present.sum(axis=1)), members[present])


def vote(theirs: Rows, ours: Rows, voters: Rows, offered: Mask, min_share: float, n: int) -> Votes:
    """Up to `n` of the offered clusters that enough of each user's voters have visited and the user has not."""
    n = min(n, len(offered))
    room, (votes, our_place, named) = (
        int(np.count_nonzero(voters.lengths)) * n,
        np.zeros((3, len(offered) + 1), np.int64),
    )
    out = Votes(Rows(np.zeros_like(voters.starts), np.empty(room, np.int64)), np.empty(room), np.empty(room))
    size = _vote(
        theirs, ours, voters, offered, float(min_share), n, Ballot(votes, np.zeros(len(votes)), our_place, named), out
    )
    return Votes(Rows(out.clusters.starts, out.clusters.values[:size]), out.share[:size], out.soon[:size])


@lean_kernel
def _vote(
    theirs: Rows, ours: Rows, voters: Rows, offered: Mask, min_share: float, n: int, ballot: Ballot, out: Votes
) -> int:
    (votes, soon, _, named), size = ballot, 0
    for user in range(len(voters.starts) - 1):
        turnout, chosen = voters.starts[user + 1] - voters.starts[user], 0
        # Voters' sequences are far apart in memory, so those to come are sent for in two steps.
        for soon_voter in range(voters.starts[user + 1], min(voters.starts[user + 1] + turnout, len(voters.values))):
            prefetch(theirs.starts, voters.values[min(soon_voter + turnout, len(voters.values) - 1)])
            for line in range(3):
                prefetch(theirs.values, theirs.starts[voters.values[soon_voter]] + 8 * line)
        for position in range(_count(theirs, ours, voters, user, ballot) if turnout else 0):
            cluster, place = named[position], chosen
            if not offered[cluster] or votes[cluster] / turnout < min_share:
                votes[cluster] = soon[cluster] = 0
                continue
            while place:
                rival = named[place - 1]
                if (votes[rival], soon[rival], -rival) > (votes[cluster], soon[cluster], -cluster):
                    break
                named[place], place = rival, place - 1
            named[place], chosen = cluster, chosen + 1
        for place in range(chosen):
            cluster = named[place]
            if place < n:
                out.clusters.values[size], out.share[size], out.soon[size] = (
                    cluster,
                    votes[cluster] / turnout,
                    soon[cluster] / turnout,
                )
                size += 1
            votes[cluster] = soon[cluster] = 0
        out.clusters.starts[user + 1] = size
    return size


@inner_kernel
def _count(theirs: Rows, ours: Rows, voters: Rows, user: int, ballot: Ballot) -> int:
    """Returns how many clusters were named. A voter was at the user's stage with the user's latest shared cluster."""
    named = 0
    for position in range(ours.starts[user], ours.starts[user + 1]):
        ballot.our_place[ours.values[position]] = position + 1
    for voter in voters.values[voters.starts[user] : voters.starts[user + 1]]:
        sequence, stage, latest = theirs.values[theirs.starts[voter] : theirs.starts[voter + 1]], -1, 0
        for place, cluster in enumerate(sequence):
            if ballot.our_place[cluster] > latest:
                stage, latest = place, ballot.our_place[cluster]
        for place, cluster in enumerate(sequence):
            if not ballot.our_place[cluster]:
                ballot.named[named] = cluster
                named += ballot.votes[cluster] == 0
                ballot.votes[cluster] += 1
                # One that they had reached before counts as far ahead: the user may have passed it by.
                ballot.soon[cluster] += 1 / (place - stage if place > stage else 3 * (stage - place))
    for position in range(ours.starts[user], ours.starts[user + 1]):
        ballot.our_place[ours.values[position]] = 0
    return named


def take_turns(clusters: Rows, pages_of: Rows, n: int) -> Turns:
    """Up to `n` pages for each user. Their clusters take turns, and each gives its next page."""
    page, vote, turn = np.empty((3, int(np.count_nonzero(clusters.lengths)) * n), np.int64)
    size = _take_turns(clusters, pages_of, n, out := Turns(Rows(np.zeros_like(clusters.starts), page), vote, turn))
    return Turns(Rows(out.pages.starts, page[:size]), vote[:size], turn[:size])


@lean_kernel
def _take_turns(clusters: Rows, pages_of: Rows, n: int, out: Turns) -> int:
    size = 0
    for user in range(len(clusters.starts) - 1):
        for turn in range(n):
            had = size
            for vote in range(clusters.starts[user], clusters.starts[user + 1]):
                position = pages_of.starts[clusters.values[vote]] + turn
                if position < pages_of.starts[clusters.values[vote] + 1] and size - out.pages.starts[user] < n:
                    out.pages.values[size], out.vote[size], out.turn[size] = pages_of.values[position], vote, turn
                    size += 1
            if size == had:
                break
        out.pages.starts[user + 1] = size
    return size
