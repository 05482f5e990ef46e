"""Fitting the blend to a site's recent traffic: the weights that make the pages that people went on to likeliest.

Each example has the live signals of its own moment, and a model that was learned from earlier hits alone.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any, Literal, NamedTuple

import numpy as np

from batch.learning import with_tables
from batch.log import Log
from batch.replay import Replay
from pagetrail.core.arrays import Float32s, Floats, IdIndex, Ints, Mask
from pagetrail.core.ranking import blend
from pagetrail.core.ranking.model import Model
from pagetrail.core.ranking.ranker import CANDIDATES, Ranker
from pagetrail.core.ranking.visits import Visits
from pagetrail.settings import Settings

_MOST_HITS = 3_000_000
_EXAMPLES, _FEWEST_EXAMPLES = (1000, 3000), 100
"""At the start of a visit, and in its midst."""
# The share of the hits that examples come from.
_LEAST_SHARE, _MOST_SHARE = 0.05, 0.5
# The model's tables age fast, so they are made anew in the course of the examples, as often as this many hits allow.
_MOST_FOLDS, _HITS_FOR_FOLDS = 10, 4_000_000
_HELD_OUT = 0.2
_PULL = np.array([10.0, 10.0, 20.0])
"""Toward the usual weights, for each of their rows. It is worth about that many examples."""

Outcome = Literal["usual", "kept", "fitted"]


class Trial(NamedTuple):
    """Some hits, each with all that was known when its list was made."""

    ranker: Ranker
    visits: Visits
    neighbours: Ints
    users: Ints
    targets: Ints
    """Page ids."""
    is_held_out: Mask


Judge = Callable[[Sequence[Trial]], Any]
"""It is given rankers with weights that were fitted without the hits that are held out."""


class Fit(NamedTuple):
    weights: Floats
    outcome: Outcome
    """For the midst of a visit: too few examples, a new fit that was worse than the old one, or a new fit."""
    examples: int
    verdict: Any = None


class Examples(NamedTuple):
    """In order of time."""

    terms: Float32s
    """For each candidate, what the weights multiply."""
    is_candidate: Mask
    target: Ints
    """A place among the candidates."""
    stages: Floats
    moment: Ints

    @classmethod
    def of(cls, trial: Trial) -> "Examples":
        """Those whose target is a candidate."""
        ranker, visits = trial.ranker, trial.visits
        found = ranker.candidates(visits, trial.neighbours, ranker.limits(visits), CANDIDATES)
        is_target = (ranker.ids[found.page] == trial.targets[:, None]) & (found.page >= 0)
        terms, stages = blend.terms(found.signals), blend.stages(visits.is_over, visits.session.lengths)
        # Only differences between candidates matter, and small numbers keep their digits.
        examples = cls(terms - terms[:, :1], found.page >= 0, is_target.argmax(axis=1), stages, visits.moment)
        return examples.take(is_target.any(axis=1))

    def take(self, which: Mask | slice) -> "Examples":
        return Examples._make(column[which] for column in self)


def with_blend(model: Model, log: Log, settings: Settings, old: Model, judge: Judge | None = None) -> tuple[Model, Fit]:
    """With the tables of the log, and weights for it."""
    fit = fit_blend(log, settings, old.weights if old.terms.exclude == settings.exclude else blend.USUAL_WEIGHTS, judge)
    return replace(with_tables(model, log.sessions, log.numbers), weights=fit.weights), fit


def served_model(log: Log, settings: Settings, methods: set[str], old: Model) -> Model:
    """The batch job's, as far as these methods use it."""
    model = log.model(settings, methods)
    return with_blend(model, log, settings, old)[0] if "blend" in methods and not log.level else model


def fit_blend(log: Log, settings: Settings, old: Floats, judge: Judge | None = None) -> Fit:
    """New weights replace the old only if, fitted without the newest examples, they are no worse on those."""
    trials = list(_trials(log.newest(_MOST_HITS), settings))
    if not trials:
        return Fit(old, "usual" if (old == blend.USUAL_WEIGHTS).all() else "kept", 0)
    examples = Examples(*map(np.concatenate, zip(*map(Examples.of, trials))))
    weights, judged, known = old.copy(), old.copy(), -1
    for rows in [0], [1, 2]:
        some, known = examples.take(examples.stages[:, rows[0]] > 0), -1
        if len(some.target) >= _FEWEST_EXAMPLES:
            cut = round((1 - _HELD_OUT) * len(some.target))
            tried, held_out = _fitted(some.take(slice(cut)), rows, old), some.take(slice(cut, None))
            known = some.moment[:cut].max()
            if _likelihood(held_out, tried)[0] >= _likelihood(held_out, old)[0]:
                weights[rows], judged[rows] = _fitted(some, rows, tried)[rows], tried[rows]
    for trial in trials:
        trial.ranker.weights = judged
        trial.is_held_out[:] = ~trial.visits.is_over & (trial.visits.moment > known)
    outcome: Outcome = "usual" if (weights[1] == blend.USUAL_WEIGHTS[1]).all() else "kept"
    return Fit(
        weights, outcome if (weights[1] == old[1]).all() else "fitted", len(examples.target), judge and judge(trials)
    )


def _trials(log: Log, settings: Settings) -> Iterator[Trial]:
    """Of the hits that a list could have named, the newest, or a sample where those would span too short a time."""
    is_wanted, is_opening, hits = log.is_wanted(settings), log.is_opening, len(log.sessions.page)
    if np.count_nonzero(is_wanted) < _FEWEST_EXAMPLES / _MOST_SHARE:
        return
    replay, random = Replay(log, settings), np.random.default_rng(0)
    places = [np.flatnonzero((is_wanted & kind)[replay.order]) for kind in (is_opening, ~is_opening)]
    first = places[1][-_EXAMPLES[1] :].min(initial=hits)
    first = int(np.clip(first, (1 - _MOST_SHARE) * hits, (1 - _LEAST_SHARE) * hits))
    chosen = np.sort(
        np.concatenate([random.permutation(each[each >= first])[:most] for each, most in zip(places, _EXAMPLES)])
    )
    if len(chosen) < _FEWEST_EXAMPLES:
        return
    model = log.only(replay.place < first).model(settings, {"neighbours", "rules"})
    # Later tables have pages that the model has not seen.
    model = replace(model, pages=IdIndex(np.concatenate([model.pages, replay.public.ids])).ids)
    for fold in np.array_split(chosen, int(np.clip(_HITS_FOR_FOLDS // hits, 1, _MOST_FOLDS))):
        model = with_tables(model, log.sessions.only(replay.place < fold[0]), log.numbers)
        ranker, targets = Ranker(model, replay.public, replay, settings), replay.order[fold]
        users, is_over = log.user[targets], is_opening[targets]
        # A list is made when the page before is shown, or at the start of a visit.
        moments = replay.moments(log.sessions.time[np.where(is_over, targets, targets - 1)])
        order = np.argsort(moments, kind="stable")
        targets, users, is_over = targets[order], users[order], is_over[order]
        histories = log.histories(log.sessions.by_user.starts[users], targets)
        visits = ranker.visits(histories._replace(is_over=is_over, moment=moments[order]))
        neighbours = model.neighbours_of([log.users[user] for user in users.tolist()], visits.sequences)
        yield Trial(
            ranker, visits, neighbours, users, log.numbers.ids[log.sessions.page[targets]], np.zeros_like(is_over)
        )


def _likelihood(examples: Examples, weights: Floats) -> tuple[float, Float32s]:
    """Its logarithm, and each candidate's chance."""
    scores = (examples.terms @ (examples.stages @ weights).astype(np.float32)[:, :, None])[..., 0]
    scores = np.where(examples.is_candidate, scores, np.float32(-1e9))
    scores -= scores.max(axis=1, keepdims=True)
    total = np.exp(scores).sum(axis=1, keepdims=True)
    scores -= np.log(total)
    return float(scores[np.arange(len(scores)), examples.target].sum(dtype=float)), np.exp(np.maximum(scores, -40))


def _fitted(examples: Examples, rows: list[int], start: Floats) -> Floats:
    """Newton's method on these rows of the weights. The problem is convex, so the start only saves steps."""

    def judged(weights: Floats) -> tuple[float, Float32s]:
        likelihood, chance = _likelihood(examples, weights)
        return likelihood - float(_PULL @ ((weights - blend.USUAL_WEIGHTS) ** 2).sum(axis=1)) / 2, chance

    terms, stages, weights = examples.terms, examples.stages[:, rows].astype(np.float32), start
    quality, chance = judged(weights)
    for _ in range(20):
        apart = terms - chance[:, None, :] @ terms
        slope = (
            stages.T @ apart[np.arange(len(terms)), examples.target]
            - (_PULL[:, None] * (weights - blend.USUAL_WEIGHTS))[rows]
        )
        apart *= np.sqrt(chance)[..., None]
        spread = (apart.transpose(0, 2, 1) @ apart).reshape(len(terms), -1)
        blocks = [[((one * other) @ spread).reshape(terms.shape[2], -1) for one in stages.T] for other in stages.T]
        step = np.zeros_like(weights)
        step[rows] = np.linalg.solve(
            np.block(blocks) + np.diag(np.repeat(_PULL[rows], terms.shape[2])), slope.ravel()
        ).reshape(slope.shape)
        while (better := judged(weights + step))[0] < quality and np.abs(step).max() > 1e-4:
            step /= 2
        weights, gain, (quality, chance) = weights + step, better[0] - quality, better
        if gain < 1:
            break
    return weights
