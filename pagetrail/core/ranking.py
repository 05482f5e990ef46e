"""The one ranker: methods propose pages, weights add them up, and the best that may be shown make the list."""

from typing import NamedTuple

import numpy as np

from pagetrail.core.arrays import NO_LIMIT, Floats, IdIndex, Ints, Mask, Rows, kernel, ranges, starts_of
from pagetrail.core.model import Model, cluster_of
from pagetrail.core.neighbours import propose_by_neighbours, voters_of
from pagetrail.core.proposals import Proposals
from pagetrail.core.recommendation import Method
from pagetrail.core.rules import propose_by_rules
from pagetrail.core.sessions import Sessions
from pagetrail.core.signals import NextSteps, Trending

REASONS: tuple[Method, ...] = ("rules", "neighbours", "next-step", "trending", "popular")
RULES, NEIGHBOURS, NEXT_STEP, TRENDING, POPULAR = range(len(REASONS))
# Popularity has just enough weight to fill a list when nothing else has a say.
BLEND = np.array([0.25, 0.015, 1.0, 1.5, 0.001])
# In the blend, rules see only this many of the latest pages, so that a long session costs no more to rank.
RULE_WINDOW = 6


class Public(NamedTuple):
    """The pages that may be shown, in order of text."""

    ids: Ints
    texts: list[str]
    sessions: Ints


class Histories(NamedTuple):
    pages: Rows
    """The page ids of each user's kept hits, in order."""
    in_session: Ints
    """How many of them, at the end, belong to the latest session."""


def histories_of(sessions: Sessions) -> Histories:
    first, end = sessions.user_starts[:-1], sessions.user_starts[1:]
    return Histories(sessions.by_user, sessions.starts[end] - sessions.starts[np.maximum(first, end - 1)])


class Visits(NamedTuple):
    """Histories in one ranker's numbers."""

    pages: Rows
    in_session: Ints
    current_id: Ints
    sequences: Rows
    """Each user's clusters, in order of first visit."""


class Ranked(NamedTuple):
    """A row for each user, best first. Only its first `length` places are filled."""

    length: Ints
    page: Ints
    score: Floats
    reason: Ints
    source: Ints
    """The visited page or the cluster behind an entry, or -1."""


class Baseline(NamedTuple):
    """What every page scores for anyone."""

    score: Floats
    reason: Ints
    best_first: Ints


class Ranker:
    """Joins a model with the live signals of one moment. Pages are numbered as in the model, then the others."""

    def __init__(self, model: Model, public: Public, trending: Trending, steps: NextSteps) -> None:
        self.model, self.public = model, public
        self._index = IdIndex(np.concatenate([model.pages, public.ids]))
        self.ids = self._index.ids
        size, shown = len(self.ids), self._index.codes[len(model.pages) :]
        self.texts = np.full(size + 1, "", object)
        self.texts[shown] = public.texts
        # Each of these has a spare last place, which the unknown page, -1, reads and writes.
        self._shown = np.zeros(size + 1, bool)
        self._text_rank = np.zeros(size + 1, np.int64)
        self._trending, self._popular = np.zeros((2, size + 1))
        self._shown[shown] = True
        self._text_rank[shown] = np.arange(len(shown))
        self._trending[self._index.find(trending.page)] = trending.share
        self._popular[shown] = public.sessions / max(public.sessions.sum(), 1)
        self._cluster_of = cluster_of(model.clusters, size)
        self._steps, self._step_sources = steps, IdIndex(steps.source)
        self._step_targets = self._index.find(steps.targets.values)
        self._baselines: dict[Method, Baseline] = {}

    def shows(self, ids: Ints) -> Mask:
        return self._shown[self._index.find(ids)]

    def visits(self, histories: Histories) -> Visits:
        pages = Rows(histories.pages.starts, self._index.find(histories.pages.values))
        return Visits(pages, histories.in_session, histories.pages.last(), pages.through(self._cluster_of).distinct())

    def rank(
        self, visits: Visits, neighbours: Ints | None, n: int, method: Method = "blend", prefix: str = ""
    ) -> Ranked:
        """The best `n` pages for each user. `neighbours` has a row of the model's members for each."""
        weights = BLEND if method == "blend" else np.array([float(reason == method) for reason in REASONS])
        allowed, users = self._shown, visits.pages.height
        if prefix:
            allowed = allowed & np.array([text.startswith(prefix) for text in self.texts])
        proposals = (
            self._by_rules(visits, RULE_WINDOW if method == "blend" else NO_LIMIT),
            self._by_neighbours(visits, np.full((users, 1), -1) if neighbours is None else neighbours, allowed, n),
            self._by_next_step(visits),
        )
        page, reason, source = np.full((3, users, n), -1)
        ranked = Ranked(np.zeros(users, np.int64), page, np.zeros((users, n)), reason, source)
        _blend(proposals, weights, self._baseline(method, weights), visits.pages, allowed, self._text_rank, ranked)
        return ranked

    def related(self, ids: Ints, n: int) -> Ranked:
        """For each page, the list for someone who has seen only that."""
        histories = Histories(Rows(np.arange(len(ids) + 1), ids), np.ones(len(ids), np.int64))
        return self.rank(self.visits(histories), None, n)

    def _by_rules(self, visits: Visits, window: int) -> Proposals:
        basket, end = visits.pages, visits.pages.starts[1:]
        if self.model.terms.basket == "session":
            basket = basket.cut(end - visits.in_session, end)
        return propose_by_rules(self.model.rules, basket.reversed().distinct(window), len(self.model.pages))

    def _by_neighbours(self, visits: Visits, neighbours: Ints, allowed: Mask, n: int) -> Proposals:
        model, kept = self.model, allowed[self.model.clusters.values]
        pages_of = Rows(starts_of(kept)[model.clusters.starts], model.clusters.values[kept])
        voters = voters_of(neighbours, model.terms.min_neighbours)
        return propose_by_neighbours(model.population, visits.sequences, voters, pages_of, model.terms.min_share, n)

    def _by_next_step(self, visits: Visits) -> Proposals:
        row, starts = self._step_sources.find(visits.current_id), self._steps.targets.starts
        entries = ranges(starts[np.maximum(row, 0)], starts[row + 1])
        source = np.repeat(visits.pages.last(), entries.lengths)
        return Proposals(entries.starts, self._step_targets[entries.values], self._steps.chance[entries.values], source)

    def _baseline(self, method: Method, weights: Floats) -> Baseline:
        if method not in self._baselines:
            trending, popular = weights[TRENDING] * self._trending, weights[POPULAR] * self._popular
            score = trending + popular
            pages = np.flatnonzero(self._shown & ((score > 0) | (method == "blend")))
            best_first = pages[np.lexsort((self._text_rank[pages], -score[pages]))]
            self._baselines[method] = Baseline(score, np.where(trending > popular, TRENDING, POPULAR), best_first)
        return self._baselines[method]


@kernel
def _blend(
    proposals: tuple[Proposals, ...],
    weights: Floats,
    baseline: Baseline,
    visited: Rows,
    allowed: Mask,
    text_rank: Ints,
    out: Ranked,
) -> None:
    n, pages = out.page.shape[1], len(allowed)
    seen_by, entered_for, entered = np.zeros(pages, np.int64), np.zeros(pages, np.int64), np.empty(pages, np.int64)
    score, most_lift = np.empty(pages), np.empty(pages)
    reason, source = np.empty(pages, np.int64), np.empty(pages, np.int64)
    for user in range(len(out.length)):
        mark, candidates = user + 1, 0
        for position in range(visited.starts[user], visited.starts[user + 1]):
            seen_by[visited.values[position]] = mark

        # Only the first n of the baseline can make the list unaided.
        for page in baseline.best_first:
            if candidates == n:
                break
            if allowed[page] and seen_by[page] != mark:
                entered_for[page], entered[candidates] = mark, page
                score[page] = most_lift[page] = baseline.score[page]
                reason[page], source[page] = baseline.reason[page], -1
                candidates += 1
        for method in range(len(proposals)):
            starts, proposed, strength, proposer = proposals[method]
            for entry in range(starts[user], starts[user + 1] if weights[method] else 0):
                page, lift = proposed[entry], weights[method] * strength[entry]
                if not allowed[page] or seen_by[page] == mark:
                    continue
                if entered_for[page] != mark:
                    entered_for[page], entered[candidates] = mark, page
                    score[page] = most_lift[page] = baseline.score[page]
                    reason[page], source[page] = baseline.reason[page], -1
                    candidates += 1
                score[page] += lift
                if lift > most_lift[page]:
                    most_lift[page], reason[page], source[page] = lift, method, proposer[entry]

        length = 0
        for page in entered[:candidates]:
            place = length
            while place:
                rival = out.page[user, place - 1]
                if (score[rival], -text_rank[rival]) > (score[page], -text_rank[page]):
                    break
                if place < n:
                    out.page[user, place] = rival
                place -= 1
            if place < n:
                out.page[user, place] = page
                length = min(length + 1, n)
        out.length[user] = length
        for place in range(length):
            page = out.page[user, place]
            out.score[user, place], out.reason[user, place] = score[page], reason[page]
            out.source[user, place] = source[page]
