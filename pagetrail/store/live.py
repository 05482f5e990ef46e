"""A ranker that follows a store: its model, its live signals and the pages that it may show."""

import threading
from typing import NamedTuple

import numpy as np

from pagetrail.core.arrays import Ints, Rows
from pagetrail.core.hits import page_ids
from pagetrail.core.model import NO_MODEL
from pagetrail.core.ranking import NEIGHBOURS, REASONS, Histories, Public, Ranker, histories_of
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


class Signals(NamedTuple):
    settings: Settings
    showing: bytes
    """The site's recorded settings at the time."""
    public: Public
    trending: Trending
    steps: NextSteps


class View(NamedTuple):
    ranker: Ranker
    settings: Settings
    basis: Basis


class LiveRanker:
    """Safe to share between threads. Each refresh replaces `view`, so ranking never waits for one."""

    def __init__(self, store: Store, settings: Settings) -> None:
        self._store, self._settings = store, settings
        self._follower = Follower(store, ["sessions", "visitors", "views", "steps"])
        self._public, self._model = PublicPages(store, settings), NO_MODEL
        self._refreshing, self._switching = threading.Lock(), threading.Lock()
        self._signals: Signals | None = None
        self.refresh()

    def refresh(self) -> bool:
        """Catch up with the store. Returns whether anything had changed."""
        with self._refreshing:
            state, follower = self._store.state(), self._follower
            settings = with_recorded(self._settings, state)
            if settings != self._settings:
                self._settings, self._public = settings, PublicPages(self._store, settings)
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
                    self._public.among(follower.table("visitors", newest_ms), follower.table("sessions", newest_ms)),
                    trending(follower.table("views", newest_ms), newest_ms),
                    next_steps(follower.parts("steps", newest_ms), newest_ms),
                )
            elif state.model == self._model.id:
                return False
            self._follow_model()
            return True

    def follow_basis(self) -> None:
        """After a list was refused. A new model alone is taken up at once, without waiting for fresh signals."""
        if self._store.state().recorded.showing == self.view.basis.showing:
            self._follow_model()
        else:
            self.refresh()

    def _follow_model(self) -> None:
        with self._switching:
            if self._store.state().model != self._model.id:
                self._model = load_model(self._store)
            assert self._signals
            settings, showing, public, views, steps = self._signals
            self.view = View(Ranker(self._model, public, views, steps), settings, Basis(self._model.id, showing))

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
