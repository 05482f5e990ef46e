"""A ranker that follows a store: its model, its live signals and the pages that it may show."""

import threading
from typing import NamedTuple

import numpy as np

from pagetrail.core.arrays import IdIndex, Ints, Rows
from pagetrail.core.counts import Counts
from pagetrail.core.hits import page_ids
from pagetrail.core.model import NO_MODEL
from pagetrail.core.privacy import Privacy
from pagetrail.core.ranking import NEIGHBOURS, REASONS, Histories, Public, Ranker, histories_of
from pagetrail.core.recommendation import Method, Recommendation
from pagetrail.core.sessions import Pauses, sessionize
from pagetrail.core.signals import NextSteps, Trending, next_steps, trending
from pagetrail.settings import Settings
from pagetrail.store.base import Store
from pagetrail.store.ledger import Follower
from pagetrail.store.models import load_model
from pagetrail.store.records import page_texts, unpack
from pagetrail.store.site import with_recorded


class PublicPages:
    """Tells which pages may be shown. It reads and judges a page's text once."""

    def __init__(self, store: Store, settings: Settings) -> None:
        self._store, self._min_visitors = store, settings.min_visitors
        self._privacy = Privacy(settings.private_pages, settings.min_visitors)
        self._ids, self._texts, self._needed = np.empty(0, np.int64), np.empty(0, object), np.empty(0)

    def among(self, visitors: Counts, sessions: Counts) -> Public:
        enough = visitors.take(visitors.n >= self._min_visitors)
        candidates = IdIndex(enough.page)
        known = candidates.find(self._ids) >= 0
        new = candidates.ids[IdIndex(self._ids).find(candidates.ids) < 0]
        new_texts = np.array(page_texts(self._store, new), object)
        new, new_texts = new[new_texts != ""], new_texts[new_texts != ""]
        texts = np.concatenate([self._texts[known], new_texts])
        needed = np.concatenate([self._needed[known], list(map(self._privacy.visitors_needed, new_texts))])
        order = np.argsort(texts, kind="stable")
        self._ids, self._texts, self._needed = (
            np.concatenate([self._ids[known], new])[order],
            texts[order],
            needed[order],
        )

        shown = enough.n[candidates.find(self._ids)] >= self._needed
        ids = self._ids[shown]
        return Public(ids, self._texts[shown].tolist(), sessions.of_pages(ids))


class Signals(NamedTuple):
    public: Public
    trending: Trending
    steps: NextSteps


class LiveRanker:
    """One thread may refresh it while others rank."""

    def __init__(self, store: Store, settings: Settings) -> None:
        self._store, self._given = store, settings
        self.settings = settings
        self._follower = Follower(store, ["sessions", "visitors", "views", "steps"])
        self._public = PublicPages(store, settings)
        self._model, self._switching = NO_MODEL, threading.Lock()
        self._signals: Signals | None = None
        self.refresh()

    def refresh(self) -> bool:
        """Catch up with the store. Returns whether anything had changed."""
        state = self._store.state()
        settings = with_recorded(self._given, state)
        if settings != self.settings:
            self.settings, self._public, self._signals = settings, PublicPages(self._store, settings), None
        if self._follower.catch_up() or self._signals is None:
            follower, newest_ms = self._follower, self._store.state().newest_ms
            public = self._public.among(follower.table("visitors", newest_ms), follower.table("sessions", newest_ms))
            views, steps = follower.table("views", newest_ms), follower.parts("steps", newest_ms)
            self._signals = Signals(public, trending(views, newest_ms), next_steps(steps, newest_ms))
        elif state.model == self._model.id:
            return False
        self.follow_model()
        return True

    def follow_model(self) -> None:
        """Take up the site's model without waiting for fresh signals."""
        with self._switching:
            model = self._store.state().model
            if model != self._model.id:
                self._model = load_model(self._store, model)
            if signals := self._signals:
                self.ranker = Ranker(self._model, *signals)

    def recommend(
        self, user: str | None, pages: list[str], n: int, method: Method, prefix: str, now_ms: int
    ) -> list[Recommendation]:
        """Rank for a user, for pages just visited, or for a user who has just visited them."""
        ranker, pauses = self.ranker, Pauses.of(self.settings)
        sessions = sessionize(unpack(self._store.read_records([user]) if user else [b""]), pauses)
        histories = histories_of(sessions)
        if pages:
            goes_on = len(sessions.time) and now_ms - sessions.time[-1] <= pauses.gap_ms
            visited = np.append(sessions.page, page_ids(pages))
            in_session = len(pages) + histories.in_session * bool(goes_on)
            histories = Histories(Rows(np.array([0, len(visited)]), visited), in_session)
        visits, neighbours = ranker.visits(histories), None
        if visits.sequences.lengths[0] >= ranker.model.terms.min_clusters:
            neighbours = ranker.model.neighbours_of([user or ""], visits.sequences).member

        ranked = ranker.rank(visits, neighbours, min(n, len(ranker.ids) + 1), method, prefix)
        filled = 0, slice(ranked.length[0])
        page, score, reason, source = (
            ranked.page[filled],
            ranked.score[filled],
            ranked.reason[filled],
            ranked.source[filled],
        )
        because = self._explain(ranker, reason, source, histories.pages.values, pages)
        return list(
            map(Recommendation, ranker.texts[page], score.tolist(), (REASONS[each] for each in reason), because)
        )

    def _explain(self, ranker: Ranker, reason: Ints, source: Ints, visited: Ints, given: list[str]) -> list[str | None]:
        def name(reason: int, source: int) -> str | None:
            if reason == NEIGHBOURS:
                return f"cluster {source}"
            if REASONS[reason] in ("trending", "popular"):
                return None
            if ranker.texts[source]:
                return str(ranker.texts[source])
            # The visitor's own page, which the ranker has no text for because it may not be shown to others.
            if source < 0:
                return given[-1] if given else page_texts(self._store, visited[-1:])[0]
            return page_texts(self._store, ranker.ids[source : source + 1])[0]

        return list(map(name, reason.tolist(), source.tolist()))
