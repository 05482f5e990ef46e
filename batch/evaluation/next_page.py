"""Next page: replay the end of the log, and predict each page that a user goes on to for the first time."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from batch.evaluation.measures import RANDOM, Estimate, Report, Resampling, Result, rank_of
from batch.fitting import served_model
from batch.log import Log
from batch.replay import Replay
from pagetrail.core.arrays import Floats, Ints
from pagetrail.core.ranking.model import NO_MODEL
from pagetrail.core.ranking.ranker import Ranker
from pagetrail.core.recommendation import Method
from pagetrail.errors import PagetrailError
from pagetrail.settings import Settings

METHODS: tuple[Method, ...] = ("blend", "rules", "neighbours", "next-step", "trending", "popular")
LENGTH = 10
TRAINING_SHARE = 0.9
MODELS = 10
_QUERIES_AT_ONCE = 5000


class Prediction(NamedTuple):
    method: Method
    user: str
    time: float
    target: str
    pages: list[str]


class NextPage:
    def __init__(self, log: Log, settings: Settings, most_queries: int | None, seed: int) -> None:
        self._log, self._settings, self.replay = log, settings, Replay(log, settings)
        order = self.replay.order
        self._first_test = int(TRAINING_SHARE * len(order))
        goes_on_to_new = np.append((log.is_wanted(settings) & ~log.is_opening)[1:], False)
        hits = order[self._first_test :][goes_on_to_new[order[self._first_test :]]]
        if not len(hits):
            raise PagetrailError("In the last tenth of the hits, no session goes on to a page that a list could name.")
        self.asked_at = hits[np.sort(np.random.default_rng(seed).permutation(len(hits))[:most_queries])]
        self.targets, self._resampling = log.sessions.page[self.asked_at + 1], Resampling(log.user[self.asked_at])
        self.lists: dict[Method, Ints] = {}
        """A row of pages for each query, filled up with -1."""
        self._choices = np.zeros(len(self.targets))
        """How many pages a list could be drawn from, or infinity if the target is not among them."""

    def rounds(self) -> Iterator[tuple[Log, Ints]]:
        """What each model learns from, and the queries that it answers."""
        place, first = self.replay.place, self._first_test
        learned = first + np.arange(MODELS) * (len(place) - first) // MODELS
        learned = learned[np.searchsorted(learned, place[self.asked_at], side="right") - 1]
        for queries in np.split(np.arange(len(learned)), np.flatnonzero(np.diff(learned)) + 1):
            yield self._log.only(place < learned[queries[0]]), queries

    def run(self, methods: Sequence[Method], progress: Callable[[float], None]) -> None:
        log, replay, hits = self._log, self.replay, self.asked_at
        self.lists = {method: np.full((len(hits), LENGTH), -1) for method in methods}
        model, moments = NO_MODEL, replay.moments(log.sessions.time[hits])
        opened = np.searchsorted(np.sort(replay.opens), moments, side="right")
        for known, queries in self.rounds():
            model = served_model(known, self._settings, set(methods), model)
            ranker = Ranker(model, replay.public, replay, self._settings)
            for some in np.split(queries, range(_QUERIES_AT_ONCE, len(queries), _QUERIES_AT_ONCE)):
                users = log.user[hits[some]]
                histories = log.histories(log.sessions.by_user.starts[users], hits[some] + 1)._replace(
                    moment=moments[some]
                )
                for method, lists in self.lists.items():
                    ranked = ranker.answer([log.users[user] for user in users.tolist()], histories, LENGTH, method)
                    lists[some] = log.numbers.find(np.append(ranker.ids, 0)[ranked.page].ravel()).reshape(-1, LENGTH)
                left_out, opens, *_ = ranker.limits(ranker.visits(histories))
                visited = left_out.only(opens[left_out.values] <= moments[some][left_out.owners]).distinct().lengths
                may_be_shown = replay.opens[self.targets[some]] <= moments[some]
                self._choices[some] = np.where(may_be_shown, opened[some] - visited, np.inf)
                progress((some[-1] + 1) / len(hits))

    def report(self, lengths: Sequence[int] = (LENGTH,)) -> Report:
        results, pages = [], len(np.unique(self._log.sessions.page))
        for method, lists in self.lists.items():
            rank = rank_of(self.targets, lists, (lists >= 0).sum(axis=1))
            for n in lengths:
                result = self._result(method, n, rank < n, (rank < n) / (rank + 1))
                result.measures["coverage"] = len(np.setdiff1d(lists[:, :n], -1)) / pages
                results.append(result)
        reciprocals, places = np.append(0, np.cumsum(1 / np.arange(1, LENGTH + 1))), np.minimum(self._choices, LENGTH)
        at_random = [
            self._result(RANDOM, n, filled / self._choices, reciprocals[filled] / self._choices)
            for n in lengths
            for filled in [np.minimum(places, n).astype(np.int64)]
        ]
        facts = {"training_hits": self._first_test, "test_hits": len(self.replay.order) - self._first_test}
        return Report(
            facts | {"pages": pages, "targets_held_back": int(np.isinf(self._choices).sum())}, results, at_random
        )

    def predictions(self) -> Iterator[Prediction]:
        log = self._log
        users, times = log.user[self.asked_at].tolist(), (log.sessions.time[self.asked_at] / 1000).tolist()
        for method, lists in self.lists.items():
            for user, time, target, pages in zip(users, times, self.targets.tolist(), lists.tolist()):
                texts = [log.texts[page] for page in pages if page >= 0]
                yield Prediction(method, log.users[user], time, log.texts[target], texts)

    def _result(self, method: str, n: int, hits: np.ndarray, reciprocal_ranks: Floats) -> Result:
        hit_rate, mrr = (
            Estimate.of(self._resampling.ratio(each, np.ones(len(hits)))) for each in (hits, reciprocal_ranks)
        )
        return Result(method, n, {"queries": len(hits), "hit_rate": hit_rate, "mrr": mrr})
