"""A ranker that follows a store: its model, its live signals, its catalogue and the pages that it may show."""

import threading
from typing import NamedTuple

import numpy as np

from pagetrail import clock
from pagetrail.core.arrays import Ints, Rows
from pagetrail.core.counts import Counts
from pagetrail.core.hits import page_ids
from pagetrail.core.model import NO_MODEL
from pagetrail.core.ranking import NEIGHBOURS, REASONS, Histories, Ranker, histories_of
from pagetrail.core.recommendation import Method, Recommendation
from pagetrail.core.sessions import Cutting, sessionize
from pagetrail.core.signals import NextSteps, Trending, next_steps, trending
from pagetrail.settings import Settings
from pagetrail.store.base import Basis, Store
from pagetrail.store.ledger import Follower
from pagetrail.store.models import load_model
from pagetrail.store.public import PublicPages
from pagetrail.store.records import page_texts, unpack
from pagetrail.store.site import with_recorded
from pagetrail.store.standings import CatalogueFollower


class Signals(NamedTuple):
    settings: Settings
    showing: bytes
    """The site's recorded settings at the time."""
    visitors: Counts
    sessions: Counts
    trending: Trending
    steps: NextSteps


class View(NamedTuple):
    ranker: Ranker
    settings: Settings
    basis: Basis


class LiveRanker:
    """Safe to share between threads. Each refresh replaces `view`, so ranking never waits for one."""

    view: View

    def __init__(self, store: Store, settings: Settings) -> None:
        self._store, self._settings = store, settings
        self._follower = Follower(store, ["sessions", "visitors", "views", "steps"])
        self._catalogue = CatalogueFollower(store)
        self._public, self._model = PublicPages(store, settings), NO_MODEL
        self._refreshing, self._switching = threading.Lock(), threading.Lock()
        self._signals: Signals | None = None
        self._joined: tuple[object, object] = None, None
        self.refresh()

    def refresh(self) -> bool:
        """Catch up with the store. Returns whether anything had changed."""
        with self._refreshing:
            state, follower = self._store.state(), self._follower
            settings = self._settings = with_recorded(self._settings, state)
            signals = self._signals
            if (
                follower.catch_up()
                or not signals
                or (signals.settings, signals.showing) != (settings, state.recorded.showing)
            ):
                newest_ms = self._store.state().newest_ms
                self._signals = Signals(
                    settings,
                    state.recorded.showing,
                    follower.table("visitors", newest_ms),
                    follower.table("sessions", newest_ms),
                    trending(follower.table("views", newest_ms), newest_ms),
                    next_steps(follower.parts("steps", newest_ms), newest_ms),
                )
            return self._follow()

    def follow_basis(self) -> None:
        """After a list was refused. A new model or catalogue is taken up at once, without waiting for signals."""
        if self._store.state().recorded.showing == self.view.basis.showing:
            self._follow()
        else:
            self.refresh()

    def _follow(self) -> bool:
        """Join the latest signals with the store's model and catalogue. Returns whether that made a new view."""
        with self._switching:
            state, signals = self._store.state(), self._signals
            assert signals
            if state.model != self._model.id:
                self._model = load_model(self._store)
            standings = self._catalogue.as_of(state.catalogue, clock.now_ms())
            basis = Basis(self._model.id, signals.showing, state.catalogue.fence_ms)
            if self._joined[0] is signals and self._joined[1] is standings and self.view.basis == basis:
                return False
            if signals.settings != self._public.settings:
                self._public = PublicPages(self._store, signals.settings)
            public = self._public.among(signals.visitors, signals.sessions, standings)
            self.view = View(Ranker(self._model, public, signals.trending, signals.steps), signals.settings, basis)
            self._joined = signals, standings
            return True

    def recommend(
        self, user: str | None, pages: list[str], n: int, method: Method, prefix: str, now_ms: int
    ) -> list[Recommendation]:
        """Rank for a user, for pages just visited, or for a user who has just visited them."""
        ranker, cutting = self.view.ranker, Cutting.of(self.view.settings)
        sessions = sessionize(unpack(self._store.read_records([user]) if user else [b""]), cutting)
        histories = histories_of(sessions)
        if pages:
            goes_on = len(sessions.time) and now_ms - sessions.time[-1] <= cutting.gap_ms
            visited = np.append(sessions.page, page_ids(pages))
            in_session = len(pages) + histories.in_session * bool(goes_on)
            histories = Histories(Rows(np.array([0, len(visited)]), visited), in_session)
        visits, neighbours = ranker.visits(histories), None
        if visits.sequences.lengths[0] >= ranker.model.terms.min_clusters:
            neighbours = ranker.model.neighbours_of([user or ""], visits.sequences)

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
