"""A ranker that follows a store: its model, its live signals, its catalogue and the pages that it may show."""

import threading
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from pagetrail import clock
from pagetrail.core.counts import Counts, Table
from pagetrail.core.ranking.levels import LevelRanker
from pagetrail.core.ranking.model import NO_MODEL, Level
from pagetrail.core.ranking.ranker import Ranker
from pagetrail.core.ranking.signals import LiveCounts, LiveSignals
from pagetrail.core.ranking.visits import Histories, histories_of
from pagetrail.core.sessions import Cutting, Sessions
from pagetrail.core.spelling import Spelling
from pagetrail.settings import Settings
from pagetrail.store.base import Basis, Store
from pagetrail.store.ledger import Follower
from pagetrail.store.models import load_model
from pagetrail.store.public import PublicPages
from pagetrail.store.records import page_texts
from pagetrail.store.site import with_recorded
from pagetrail.store.standings import CatalogueFollower

_TABLES: tuple[Table, ...] = ("visitors", "sessions", "views", "steps")


class Reading(NamedTuple):
    settings: Settings
    showing: bytes
    """The site's recorded settings at the time."""
    visitors: Counts
    signals: LiveSignals
    newest_ms: int


class View(NamedTuple):
    ranker: Ranker
    settings: Settings
    basis: Basis
    newest_ms: int
    spell: Callable[[str], str]
    levels: dict[str, LevelRanker]
    """Those that were asked for."""

    def of_level(self, level: Level) -> LevelRanker:
        return self.levels.get(level.name) or self.levels.setdefault(level.name, LevelRanker(level, self.ranker))

    def histories(self, sessions: Sessions) -> Histories:
        """A session is over by the site's own time, so that an old log gives the lists that it would have then."""
        return histories_of(sessions, min(self.newest_ms, clock.now_ms()) - Cutting.of(self.settings).gap_ms)


class LiveRanker:
    """Safe to share between threads. Each refresh replaces `view`, so ranking never waits for one."""

    view: View

    def __init__(self, store: Store, settings: Settings) -> None:
        self.store, self._settings = store, settings
        self._follower = Follower(store, _TABLES)
        self._catalogue = CatalogueFollower(store)
        self._public, self._model = PublicPages(partial(page_texts, store), settings), NO_MODEL
        self._refreshing, self._switching = threading.Lock(), threading.Lock()
        self._reading: Reading | None = None
        self._joined: tuple[object, object] = None, None
        self.refresh()

    def refresh(self) -> bool:
        """Catch up with the store. Returns whether anything had changed."""
        with self._refreshing:
            state, follower = self.store.state(), self._follower
            settings = self._settings = with_recorded(self._settings, state)
            reading = self._reading
            if (
                follower.catch_up()
                or not reading
                or (reading.settings, reading.showing) != (settings, state.recorded.showing)
            ):
                newest_ms = self.store.state().newest_ms
                visitors, sessions, views, steps = (follower.table(table, newest_ms) for table in _TABLES)
                counts = LiveCounts(visitors, sessions, views, steps, newest_ms)
                self._reading = Reading(
                    settings, state.recorded.showing, counts.visitors, LiveSignals(counts), newest_ms
                )
            return self._follow()

    def follow_basis(self) -> None:
        """After a list was refused. A new model or catalogue is taken up at once, without waiting for signals."""
        if self.store.state().recorded.showing == self.view.basis.showing:
            self._follow()
        else:
            self.refresh()

    def _follow(self) -> bool:
        """Join the latest signals with the store's model and catalogue. Returns whether that made a new view."""
        with self._switching:
            state, reading = self.store.state(), self._reading
            assert reading
            if state.model != self._model.id:
                self._model = load_model(self.store)
            standings = self._catalogue.as_of(state.catalogue, clock.now_ms())
            basis = Basis(self._model.id, reading.showing, state.catalogue.fence_ms)
            if self._joined[0] is reading and self._joined[1] is standings and self.view.basis == basis:
                return False
            if reading.settings != self._public.settings:
                self._public = PublicPages(partial(page_texts, self.store), reading.settings)
            public = self._public.among(reading.visitors, standings)
            self.view = View(
                Ranker(self._model, public, reading.signals, reading.settings),
                reading.settings,
                basis,
                reading.newest_ms,
                Spelling.of(reading.settings).page,
                {},
            )
            self._joined = reading, standings
            return True
