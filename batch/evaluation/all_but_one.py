"""All but one (Breese, Heckerman and Kadie): hide one item of a basket, and look for it among those recommended."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Literal, NamedTuple

import numpy as np

from batch.evaluation.measures import RANDOM, Estimate, Report, Resampling, Result, accuracy, rank_of
from batch.fitting import served_model
from batch.log import Log
from batch.snapshot import baskets_of
from pagetrail.core.arrays import Floats, Ints, Rows, ranges
from pagetrail.core.counts import counts_of
from pagetrail.core.ranking.model import NO_MODEL, Model
from pagetrail.core.ranking.public import Public
from pagetrail.core.ranking.ranker import Ranker
from pagetrail.core.ranking.signals import LiveSignals
from pagetrail.core.ranking.visits import Histories
from pagetrail.core.recommendation import Method
from pagetrail.errors import PagetrailError
from pagetrail.settings import Settings

METHODS: tuple[Method, ...] = ("blend", "rules", "popular")
LENGTHS = (1, 2, 3, 5, 10, 20)
TEST_SHARE = 0.2
# A later place would add less than 0.0001 to the rank score.
_FULL_LIST = 100
_CASES_AT_ONCE, _ITEMS_AT_ONCE = 1000, 1_000_000
_SUPPORTS = [digit / 10**zeros for zeros in range(6, 0, -1) for digit in (1, 2, 5)]

Hide = Literal["random", "each"]


class Cases(NamedTuple):
    baskets: Rows
    """Page ids, in order of first visit."""
    basket: Ints
    hidden: Ints
    """A position in the values of `baskets`."""
    weight: Floats
    user: Ints


class Outcome(NamedTuple):
    rank: Floats
    length: Ints


class AllButOne:
    def __init__(self, log: Log, test: Log | None, settings: Settings, hide: Hide, seed: int) -> None:
        random, self._settings = np.random.default_rng(seed), settings
        self._train, test = (log, test) if test else _split(log, settings, random)
        self.cases = _cases(test, settings, hide, random)
        self._resampling = Resampling(self.cases.user)
        self._baskets = baskets_of(self._train.sessions, settings.basket)[1]
        self._counts = self._train.counts()
        self._items = len({each.texts[page] for each in (log, test) for page in np.unique(each.sessions.page)})

    def report(self, methods: Sequence[Method]) -> Report:
        model = served_model(self._train, self._settings, set(methods), NO_MODEL)
        ranker, weight, ratio, results = self._ranker(model), self.cases.weight, self._resampling.ratio, []
        for method in methods:
            rank, length = self._outcome(ranker, method, _FULL_LIST)
            if (
                method == "blend"
            ):  # For a longer list it scores more candidates, so its start would not be the served one.
                served, _ = self._outcome(ranker, method, LENGTHS[-1])
                rank = np.where(np.isfinite(served), served, np.maximum(rank, LENGTHS[-1]))
            rank_score = Estimate.of(100 * ratio(weight * np.exp2(-rank / 5), weight))
            for n in LENGTHS:
                hits = weight * (rank < n)
                measures = accuracy(ratio(hits, weight * np.minimum(length, n)), ratio(hits, weight))
                results.append(Result(method, n, measures | {RANDOM: self._chance(n), "rank_score": rank_score}))
        facts = {"training_baskets": self._baskets.height, "test_baskets": self.cases.baskets.height}
        facts |= {"items": self._items} | ({"rules": len(model.rules.baskets)} if model.baskets else {})
        return Report(facts, results, list(map(self._at_random, LENGTHS)))

    def recall_by_support(self) -> Iterator[tuple[float, Result]]:
        """Of the rules alone, at round supports from the lowest that the limit on rules allows."""
        model = self._train.model(self._settings.model_copy(update={"min_support": None}), {"rules"})
        weight, held = self.cases.weight, model.rules.baskets
        for support in _SUPPORTS if len(held) else ():
            if held.min() - 1 < support * model.baskets <= held.max():
                stronger = replace(model, rules=model.rules.only(held >= support * model.baskets - 1e-9))
                rank = self._outcome(self._ranker(stronger), "rules", LENGTHS[-1]).rank
                for n in LENGTHS:
                    recall = Estimate.of(self._resampling.ratio(weight * (rank < n), weight))
                    yield support, Result("rules", n, {"recall": recall})

    def _chance(self, n: int) -> float:
        return min(n / self._items, 1)

    def _at_random(self, n: int) -> Result:
        recall, precision = self._chance(n), 1 / self._items
        measures = accuracy(np.array([precision]), np.array([recall]))
        rank_score = 100 * np.exp2(-np.arange(self._items) / 5).mean(keepdims=True)
        return Result(RANDOM, n, measures | {"rank_score": Estimate.of(rank_score)})

    def _ranker(self, model: Model) -> Ranker:
        """It holds no page back, and takes a page's baskets for its popularity."""
        train, held = self._train, np.bincount(self._baskets.values, minlength=len(self._train.texts))
        public = Public(train.numbers.ids[held > 0], [train.texts[page] for page in np.flatnonzero(held).tolist()])
        return Ranker(
            model,
            public,
            LiveSignals(self._counts._replace(sessions=counts_of(train.numbers.ids, held))),
            self._settings,
        )

    def _outcome(self, ranker: Ranker, method: Method, n: int) -> Outcome:
        cases, parts = self.cases, []
        sizes = cases.baskets.lengths[cases.basket]
        batch = np.cumsum(np.maximum(sizes, _ITEMS_AT_ONCE // _CASES_AT_ONCE)) // _ITEMS_AT_ONCE
        for some in np.split(np.arange(len(sizes)), np.flatnonzero(np.diff(batch)) + 1):
            whole = ranges(cases.baskets.starts[cases.basket[some]], cases.baskets.starts[cases.basket[some] + 1])
            observed = whole.only(whole.values != np.repeat(cases.hidden[some], whole.lengths))
            ranked = ranker.answer(
                [""] * len(some), Histories.of_visits(observed.through(cases.baskets.values)), n, method
            )
            rank = rank_of(cases.baskets.values[cases.hidden[some]], ranker.ids[ranked.page], ranked.length)
            parts.append((rank, ranked.length))
        return Outcome(*map(np.concatenate, zip(*parts)))


def _split(log: Log, settings: Settings, random: np.random.Generator) -> tuple[Log, Log]:
    hits = baskets_of(log.sessions, settings.basket)[0]
    is_test = (random.permutation(hits.height) < round(TEST_SHARE * hits.height))[hits.owners]
    return log.only(~is_test), log.only(is_test)


def _cases(test: Log, settings: Settings, hide: Hide, random: np.random.Generator) -> Cases:
    hits, baskets = baskets_of(test.sessions, settings.basket)
    usable = np.flatnonzero(baskets.lengths > 1)
    if not len(usable):
        raise PagetrailError(
            f"No test basket has two different items ({baskets.height:,} have one). "
            "Use a longer log or, if a visit's hits all have the same time, --debounce-seconds 0."
        )
    baskets, user = baskets.take(usable).through(test.numbers.ids), test.user[hits.starts[usable]]
    if hide == "each":
        basket = baskets.owners
        return Cases(baskets, basket, np.arange(len(basket)), 1 / baskets.lengths[basket], user[basket])
    hidden = baskets.starts[:-1] + random.integers(baskets.lengths)
    return Cases(baskets, np.arange(len(usable)), hidden, np.ones(len(usable)), user)
