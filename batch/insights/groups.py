"""Groups of visitors: their size, the places that mark them out, and the order in which they reach places."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from batch.insights.mixture import FEWEST_USERS, fit_groups, tempered
from batch.insights.places import Places
from batch.log import Log
from pagetrail.core.arrays import Ints, Rows

_USERS_FITTED, _USERS_AT_ONCE = 20_000, 100_000
_RETURNING_SHARE = 0.05
_LEAST_SHARE, _MARKS, _LEAST_LIFT, _STEPS = 0.005, 5, 1.25, 6


class Mark(NamedTuple):
    place: int
    share: float
    """Of the group's sessions that reach it."""
    others: float
    """The same for everyone else's."""


class Group(NamedTuple):
    users: int
    share: float
    sessions_a_user: float
    pages_a_session: float
    marks: list[Mark]
    order: list[int]
    """Of places."""


def find_groups(log: Log, places: Places) -> list[Group]:
    """The largest first. A user may be in none."""
    width, sessions = len(places.sessions), np.diff(log.sessions.user_starts)
    by_user = Rows(places.visited.starts[log.sessions.user_starts], places.visited.values)
    evidence, halves = _evidence(log, places)
    if not (fitted := fit_groups(*halves)):
        return []
    (mixture, is_real), group = fitted, np.full(by_user.height, -1)
    for users in np.array_split(np.flatnonzero(by_user.lengths), by_user.height // _USERS_AT_ONCE + 1):
        group[users] = mixture.evidence(tempered(_matrix(evidence.take(users), width))).argmax(axis=1)
    everyone, hits, groups = np.count_nonzero(sessions), log.sessions.by_user.lengths, []
    for number in np.flatnonzero(is_real):
        users = np.flatnonzero(group == number)
        if len(users) < max(_LEAST_SHARE * everyone, FEWEST_USERS // 4) or len(users) == everyone:
            continue
        visits, theirs = by_user.take(users), int(sessions[users].sum())
        reached = np.bincount(visits.values, minlength=width)
        share, others = reached / theirs, (places.sessions - reached) / (sessions.sum() - theirs)
        telling = np.flatnonzero(share > _LEAST_LIFT * others)
        telling = telling[np.argsort(others[telling] - share[telling], kind="stable")]
        if marks := [Mark(place, float(share[place]), float(others[place])) for place in telling[:_MARKS].tolist()]:
            sizes = len(users), len(users) / everyone, theirs / len(users), int(hits[users].sum()) / theirs
            groups.append(Group(*sizes, marks, _typical_order(visits.distinct(), telling[:_STEPS], width)))
    return sorted(groups, key=lambda each: -each.users)


def _matrix(visits: Rows, width: int) -> csr_array:
    return csr_array((np.ones(len(visits.values)), (visits.owners, visits.values)), (visits.height, width))


def _evidence(log: Log, places: Places) -> tuple[Rows, tuple[csr_array, csr_array, bool]]:
    """Each user's visits to places, and those of a sample in two halves.

    The halves take a user's sessions by turns. On a site where hardly anyone returns, they take their pages by turns.
    """
    visits, width = places.visited, len(places.sessions)
    sessions = Rows(log.sessions.user_starts, np.arange(visits.height)).only(visits.lengths > 0)
    do_return = np.count_nonzero(sessions.lengths > 1) > _RETURNING_SHARE * np.count_nonzero(sessions.lengths)
    if not do_return:
        visits = log.sessions.by_session.distinct().through(places.of_page)
        visits = visits.only(visits.values >= 0)
    by_user = Rows(visits.starts[log.sessions.user_starts], visits.values)
    users = np.flatnonzero((sessions if do_return else by_user).lengths > 1)
    sessions = sessions.take(np.random.default_rng(0).permutation(users)[:_USERS_FITTED])
    visits = visits.take(sessions.values)
    is_first = (visits.owners if do_return else np.arange(len(visits.values))) % 2 == 0
    visits = Rows(visits.starts[sessions.starts], visits.values)
    return by_user, (_matrix(visits.only(is_first), width), _matrix(visits.only(~is_first), width), bool(do_return))


def _typical_order(sequences: Rows, places: Ints, width: int) -> list[int]:
    """By how often each of these places comes before the others, among the users who reach both."""
    column = np.full(width, -1)
    column[places] = np.arange(len(places))
    sequences = sequences.through(column).distinct()
    sequences = sequences.take(np.flatnonzero(sequences.lengths > 1))
    position = np.full((sequences.height, len(places)), np.nan)
    position[sequences.owners, sequences.values] = np.arange(len(sequences.values))
    earlier = (position[:, :, None] < position[:, None, :]).sum(axis=0)
    lead = ((earlier - earlier.T) / (earlier + earlier.T + 2)).sum(axis=1)
    order: list[int] = places[np.argsort(-lead, kind="stable")].tolist()
    return order if sequences.height >= FEWEST_USERS // 4 else []
