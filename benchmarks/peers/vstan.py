"""VSTAN (Ludewig, Mauro, Latifi and Jannach), with an index that has every hit up to the query's moment.

It is a search for similar sessions. Three things count less with distance, as in STAN (Garg and others): the current
session's earlier pages, older sessions, and pages far from the latest shared one. As in V-SKNN, a session whose latest
shared page is further back counts less, and rare pages count more.
"""

from typing import NamedTuple

import numpy as np
from numba import njit

from pagetrail.core.arrays import grouped


class Vstan(NamedTuple):
    neighbours: int
    sample: int
    """Of the newest sessions that share a page."""
    position_decay: float
    days_decay: float
    distance_decay: float
    shared_decay: float
    idf: float


class Index(NamedTuple):
    starts: np.ndarray
    page: np.ndarray
    days: np.ndarray
    place: np.ndarray
    session: np.ndarray
    """Like the three above, for each hit."""
    page_starts: np.ndarray
    page_hits: np.ndarray
    page_places: np.ndarray
    """Each page's first hit in each session, in order."""
    sessions_before: np.ndarray


def index_of(log, replay):
    sessions, order = log.sessions, replay.order
    firsts = order[sessions.by_session.firsts()[order]]
    starts, hits = grouped(sessions.page[firsts], len(log.texts)).through(firsts)
    of_hits = sessions.page, sessions.time / 86_400_000, replay.place, sessions.by_session.owners
    return Index(sessions.starts, *of_hits, starts, hits, replay.place[hits], np.cumsum(log.is_opening[order]))


@njit
def scores(index, vstan, hit, moment):
    """Of every page, for the visitor of this hit."""
    own, pages = index.session[hit], len(index.page_starts) - 1
    overlap, shared_hit, steps_back, is_seen, length = {-1: 0.0}, {-1: 0}, {-1: 0}, np.zeros(pages, np.bool_), 0
    for back in range(hit - index.starts[own] + 1):
        page = index.page[hit - back]
        if is_seen[page]:
            continue
        is_seen[page], length = True, length + 1
        begin, end = _known(index, page, moment)
        for theirs in index.page_hits[max(begin, end - vstan.sample) : end]:
            session = index.session[theirs]
            if session not in overlap:
                overlap[session], shared_hit[session], steps_back[session] = 0.0, theirs, back
            overlap[session] += np.exp(-back / vstan.position_decay)

    sessions = np.array([session for session in overlap if session not in (-1, own)], np.int64)
    sessions = sessions[np.argsort(-index.place[index.starts[sessions]])[: vstan.sample]]
    similarity, ends = np.empty(len(sessions)), np.empty(len(sessions), np.int64)
    for at, session in enumerate(sessions):
        begin = index.starts[session]
        ends[at] = begin + np.searchsorted(index.place[begin : index.starts[session + 1]], moment)
        age = index.days[hit] - index.days[ends[at] - 1]
        similarity[at] = overlap[session] / np.sqrt(length * (ends[at] - begin)) * np.exp(-age / vstan.days_decay)

    found = np.zeros(pages)
    for at in np.argsort(-similarity)[: vstan.neighbours]:
        session = sessions[at]
        weight = similarity[at] * np.exp(-steps_back[session] / vstan.shared_decay)
        for theirs in range(index.starts[session], ends[at]):
            found[index.page[theirs]] += weight * np.exp(-abs(theirs - shared_hit[session]) / vstan.distance_decay)
    for page in np.flatnonzero(found):
        begin, end = _known(index, page, moment)
        found[page] *= 1 + vstan.idf * np.log(index.sessions_before[moment] / (end - begin))
    return found


@njit
def _known(index, page, moment):
    begin = index.page_starts[page]
    return begin, begin + np.searchsorted(index.page_places[begin : index.page_starts[page + 1]], moment)
