"""Last sessions (Nguyen and Siemon): hold out each regular user's last visits, and predict the clusters new to them."""

from collections.abc import Sequence
from itertools import islice
from typing import Literal, NamedTuple

import numpy as np

from batch.evaluation.measures import RANDOM, Estimate, Report, Resampling, Result, accuracy
from batch.log import Log
from pagetrail.core.arrays import Ints, Mask, Rows, starts_of
from pagetrail.core.ranking.ranker import Ranker
from pagetrail.core.ranking.signals import no_signals
from pagetrail.core.ranking.visits import Histories
from pagetrail.errors import PagetrailError
from pagetrail.settings import Settings

Method = Literal["neighbours", "neighbours-unordered", "popular"]
METHODS: tuple[Method, ...] = ("neighbours", "neighbours-unordered", "popular")
LENGTHS = (1, 2, 3)
MORE_HITS_THAN = 20


class Split(NamedTuple):
    train: Log
    users: Ints
    """Those whose last sessions are held out."""
    known: Histories
    held_out: Rows
    """Page ids."""


def hold_out(log: Log, sessions: int) -> Split:
    user_starts, hits = log.sessions.user_starts, log.sessions.by_user
    users = np.flatnonzero((hits.lengths > MORE_HITS_THAN) & (np.diff(user_starts) > sessions))
    if not len(users):
        raise PagetrailError(
            f"No user has more than {MORE_HITS_THAN} hits and more than {sessions} sessions, so none can be held out."
        )
    cut = hits.starts[1:].copy()
    cut[users] = log.sessions.starts[user_starts[users + 1] - sessions]
    train = log.only(np.arange(len(hits.values)) < cut[log.user])
    held_out = hits.cut(cut[users], hits.starts[users + 1]).through(log.numbers.ids)
    return Split(train, users, log.histories(hits.starts[users], cut[users]), held_out)


def are_among(rows: Rows, others: Rows) -> Mask:
    """For each value, whether the same row of `others` has it. Values are numbers from -1 up."""
    width = max(rows.values.max(initial=0), others.values.max(initial=0)) + 2
    return np.isin(rows.owners * width + rows.values, others.owners * width + others.values)


def evaluate_last_sessions(log: Log, settings: Settings, methods: Sequence[Method], sessions: int) -> Report:
    split = hold_out(log, sessions)
    model = split.train.model(settings, {"neighbours"})
    ranker = Ranker(model, split.train.public(settings)[0], no_signals(), settings)
    visits = ranker.visits(split.known)
    sequences, pages_of = visits.sequences, ranker.pages_of_clusters(ranker.limits(visits))
    later = ranker.visits(Histories.of_visits(split.held_out)).sequences
    truth = later.only(~are_among(later, sequences))
    rows = np.flatnonzero(truth.lengths)
    sequences, truth, resampling = sequences.take(rows), truth.take(rows), Resampling(rows)
    users = [log.users[user] for user in split.users[rows].tolist()]

    def recommended(method: Method) -> Rows:
        if method == "popular":
            by_visitors = np.argsort(model.cluster_scores, kind="stable")
            return _first_unvisited(by_visitors[pages_of.lengths[by_visitors] > 0].tolist(), sequences)
        neighbours = model.neighbours_of(users, sequences, ordered=method == "neighbours")
        return model.votes(sequences, neighbours, pages_of, LENGTHS[-1]).clusters

    def result(method: str, n: int, hits: np.ndarray, counted: Mask) -> Result:
        precision, recall = (resampling.ratio(counted * hits / each, counted) for each in (n, truth.lengths))
        return Result(method, n, {"users": int(counted.sum())} | accuracy(precision, recall))

    results, hits, answered = [], {}, {}
    for method in methods:
        lists = recommended(method)
        hits_before = starts_of(are_among(lists, truth))
        for n in LENGTHS:
            begin, answered[method, n] = lists.starts[:-1], lists.lengths >= n
            hits[method, n] = hits_before[begin + np.minimum(lists.lengths, n)] - hits_before[begin]
            results.append(result(method, n, hits[method, n], answered[method, n]))
    differences = [
        Result(f"{methods[0]} - {other}", n, {"users": int(both.sum()), "precision": Estimate.of(gain)})
        for other in methods[1:]
        for n in LENGTHS
        for both in [answered[methods[0], n] & answered[other, n]]
        for gain in [resampling.ratio(both * (hits[methods[0], n] - hits[other, n]) / n, both)]
    ]
    unvisited = model.clusters.height - sequences.lengths
    at_random = [result(RANDOM, n, n * truth.lengths / unvisited, unvisited >= n) for n in LENGTHS]
    facts = {"held_out_users": len(split.users), "with_a_new_cluster": len(rows), "clusters": model.clusters.height}
    return Report(facts | {"users_with_enough_clusters": len(model.members)}, results, at_random, differences)


def _first_unvisited(clusters: list[int], sequences: Rows) -> Rows:
    lists = [
        list(islice((cluster for cluster in clusters if cluster not in visited), LENGTHS[-1]))
        for row in range(sequences.height)
        for visited in [set(sequences.row(row).tolist())]
    ]
    return Rows(starts_of(list(map(len, lists))), np.array([each for row in lists for each in row], np.int64))
