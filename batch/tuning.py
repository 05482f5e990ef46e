"""Cluster and neighbour settings from the site's own hits.

Clusters change with the settings, so scores on clusters cannot be compared: one huge cluster would win. Settings are
judged by the pages that `neighbours` lists, against the pages that a fixed set of users went on to for the first time.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from batch.evaluation.last_sessions import are_among, hold_out
from batch.evaluation.measures import Estimate, Resampling, Result, accuracy, f1
from batch.learning import learn_model
from batch.log import Log
from batch.snapshot import Usage
from pagetrail.core.arrays import Floats, Ints, Rows, stacked, starts_of
from pagetrail.core.ranking.model import Model, Terms
from pagetrail.core.ranking.ranker import Ranker
from pagetrail.core.ranking.signals import no_signals
from pagetrail.core.ranking.visits import Histories
from pagetrail.errors import PagetrailError
from pagetrail.settings import Settings

CHOICES: dict[str, tuple[float, ...]] = {
    "min_clusters": (4, 6, 8, 12, 16),
    "cluster_threshold": (0.01, 0.02, 0.03, 0.05, 0.07, 0.1, 0.15, 0.2, 0.3, 0.4),
    "min_pair_sessions": (2, 3, 5, 10),
    "min_share": (0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.7),
    "max_neighbours": (5, 10, 20, 40, 80),
    "min_neighbours": (1, 3, 5),
    "min_similarity": (0.0, 0.01, 0.03, 0.1),
}
HELD_OUT_SESSIONS = 2
_MOST_USERS, _MOST_ROUNDS = 2000, 3
_LEAST_GAIN = 1.01
"""A smaller one is noise, and no reason to leave the value that is set."""


class Tuning(NamedTuple):
    found: dict[str, float]
    """The best values on the inner split."""
    tried: int
    users: int
    """Of the outer split, which the search never saw. The rest is measured there too."""
    results: list[Result]
    gain: Estimate
    """In F1."""


class Score(NamedTuple):
    """For each user."""

    hits: Ints
    listed: Ints
    wanted: Ints


class Trial:
    """Scores settings on one split."""

    def __init__(self, log: Log, settings: Settings, seed: int) -> None:
        split, self._settings = hold_out(log, HELD_OUT_SESSIONS), settings
        known, later = (
            rows._replace(values=log.numbers.find(rows.values)) for rows in (split.known.pages, split.held_out)
        )
        truth = later.only(~are_among(later, known)).distinct()
        rows = np.random.default_rng(seed).permutation(np.flatnonzero(truth.lengths))[:_MOST_USERS]
        if not len(rows):
            raise PagetrailError("No regular user's last sessions have a page that is new to them. Use a longer log.")
        self.train, self._truth, self._public = split.train, truth.take(rows), split.train.public(settings)[0]
        self.users = [log.users[user] for user in split.users[rows].tolist()]
        self._known = Histories.of_visits(split.known.pages.take(rows))
        self._clustered, self._model = lru_cache(2)(self._cluster), lru_cache(2)(self._learn)

    def score(self, settings: Settings) -> Score:
        model = self._model(settings.cluster_threshold, settings.min_pair_sessions, settings.min_clusters)
        ranker = Ranker(replace(model, terms=Terms.of(settings)), self._public, no_signals(), settings)
        ranked = ranker.answer(self.users, self._known, settings.list_length, "neighbours")
        lists = Rows(starts_of(ranked.length), self.train.numbers.find(ranker.ids[ranked.page[ranked.page >= 0]]))
        return Score(lists.only(are_among(lists, self._truth)).lengths, ranked.length, self._truth.lengths)

    def _cluster(self, threshold: float, min_pair_sessions: int) -> tuple[Rows, Usage]:
        given = {"cluster_threshold": threshold, "min_pair_sessions": min_pair_sessions}
        clusters = self.train.clusters(self._settings.model_copy(update=given))
        return clusters, self.train.usage(self._settings, clusters)._replace(baskets=stacked([]))

    def _learn(self, threshold: float, min_pair_sessions: int, min_clusters: int) -> Model:
        settings = self._settings.model_copy(update={"min_clusters": min_clusters})
        return learn_model(settings, self.train.pages, *self._clustered(threshold, min_pair_sessions))


def tune(log: Log, settings: Settings, seed: int, progress: Callable[[str], None]) -> Tuning:
    outer = Trial(log, settings, seed)
    best, tried = _search(Trial(outer.train, settings, seed), settings, progress)
    resampling, results, f1s = Resampling(np.arange(len(outer.users))), [], list[Floats]()
    for name, each in ("current", settings), ("tuned", best):
        hits, listed, wanted = outer.score(each)
        precision, recall = resampling.ratio(hits, listed), resampling.ratio(hits, wanted)
        answered = int(np.count_nonzero(listed))
        results.append(Result(name, settings.list_length, {"users": answered} | accuracy(precision, recall)))
        f1s.append(f1(precision, recall))
    found = {name: getattr(best, name) for name in CHOICES}
    return Tuning(found, tried, len(outer.users), results, Estimate.of(f1s[1] - f1s[0]))


def _search(trial: Trial, best: Settings, progress: Callable[[str], None]) -> tuple[Settings, int]:
    """One setting at a time, in rounds, until a round changes none."""

    @lru_cache(None)
    def quality(settings: Settings) -> float:
        hits, listed, wanted = (int(each.sum()) for each in trial.score(settings))
        return 2 * hits / (listed + wanted)

    for _ in range(_MOST_ROUNDS):
        before = best
        for name, values in CHOICES.items():
            progress(name)
            rival = max((best.model_copy(update={name: value}) for value in values), key=quality)
            best = rival if quality(rival) > _LEAST_GAIN * quality(best) else best
        if best is before:
            break
    return best, quality.cache_info().currsize
