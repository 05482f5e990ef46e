"""A site's places: its clusters, and the pages that are in none. With the flows between them, and a map."""

from typing import NamedTuple

import numpy as np
from scipy.sparse.csgraph import shortest_path

from batch.log import Log
from pagetrail.core.arrays import Floats, Ints, Mask, Rows, grouped
from pagetrail.core.ranking.model import Model

MOST_PLACES = 2000


class Places(NamedTuple):
    """The most visited first."""

    cluster: Ints
    """-1 for a lone page."""
    pages: Rows
    """Those that may be named, the most visited first."""
    sessions: Ints
    of_page: Ints
    """Or -1."""
    visited: Rows
    """Each session's different places, in order."""


class Flow(NamedTuple):
    source: int
    target: int
    sessions: int


def places_of(log: Log, model: Model, named: Mask) -> Places:
    clusters, pages = model.clusters.height, log.numbers.find(model.pages[model.clusters.values])
    number = clusters + np.arange(len(log.texts))
    number[pages[pages >= 0]] = model.clusters.owners[pages >= 0]
    size = clusters + len(log.texts)
    sessions = np.bincount(log.sessions.by_session.through(number).distinct().values, minlength=size)
    sessions *= np.bincount(number, named, size) > 0
    kept = np.argsort(-sessions, kind="stable")[: min(MOST_PLACES, np.count_nonzero(sessions))]
    renumbered = np.full(size, -1)
    renumbered[kept] = np.arange(len(kept))
    of_page = renumbered[number]
    listed = np.flatnonzero(named & (of_page >= 0))
    listed = listed[np.argsort(-log.pages.sessions[listed], kind="stable")]
    members, visited = grouped(of_page[listed], len(kept)).through(listed), log.sessions.by_session.through(of_page)
    return Places(np.where(kept < clusters, kept, -1), members, sessions[kept], of_page, visited.distinct())


def flows_among(log: Log, places: Places, first: int) -> Ints:
    """For each two of the first places, the sessions that went from one to the other, and to no third between."""
    steps = log.sessions.by_session.through(np.where(places.of_page < first, places.of_page, -1))
    steps = steps.only(steps.values >= 0)
    before = np.roll(steps.values, 1)
    is_move = (before != steps.values) & (np.diff(steps.owners, prepend=-1) == 0)
    moves = Rows(steps.starts, np.where(is_move, before * first + steps.values, -1)).distinct()
    return np.bincount(moves.values, minlength=first**2).reshape(first, first)


def main_flows(flows: Ints, most: int) -> list[Flow]:
    """The largest first. Beside the very largest, each place has the one that binds it closest to another."""
    is_main = np.zeros(flows.shape, bool)
    is_main.flat[np.argsort(-flows, axis=None, kind="stable")[:most]] = True
    for one, row in enumerate(_closeness(flows)):
        other = row.argmax()
        is_main[(one, other) if flows[one, other] >= flows[other, one] else (other, one)] = True
    found = [Flow(a, b, int(flows[a, b])) for a, b in np.argwhere(is_main & (flows > 0)).tolist()]
    return sorted(found, key=lambda flow: -flow.sessions)


def _closeness(flows: Ints) -> Floats:
    """From 0 to 1. It allows for the size of both places, so that a hub is not close to everything."""
    total = np.maximum((flows + flows.T).sum(axis=1), 1)
    closeness: Floats = (flows + flows.T) / np.outer(total, total) ** 0.75
    return closeness / max(closeness.max(initial=0), 1e-9)


def laid_out(flows: Ints) -> Floats:
    """A point in the unit square for each place, near those that it shares flows with, by stress majorisation."""
    if len(flows) < 2:
        return np.full((len(flows), 2), 0.5)
    wanted = shortest_path(1 - np.log(np.maximum(_closeness(flows), 1e-3)), directed=False)
    np.fill_diagonal(wanted, np.inf)
    weight, points = wanted**-2.0, np.random.default_rng(0).normal(size=(len(flows), 2))
    np.fill_diagonal(wanted, 0)
    for _ in range(150):
        apart = points[:, None] - points
        pulled = points + apart * (wanted / np.maximum(np.hypot(*apart.T), 1e-9))[..., None]
        points = (weight[..., None] * pulled).sum(axis=1) / weight.sum(axis=1, keepdims=True)
    points -= points.mean(axis=0)
    points = points @ np.linalg.svd(points, full_matrices=False).Vh.T
    points /= np.hypot(*points.T)[:, None] ** 0.4 + 1e-9  # The middle is where the large places crowd.
    spread: Floats = (points - points.min(axis=0) + 1e-9) / (np.ptp(points, axis=0) + 2e-9)
    return spread
