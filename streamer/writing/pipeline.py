"""The order of writes, from clean hits to lists. The worker, `import` and `demo` all feed this.

1. commit timelines, counts and dirty marks, all at once     a crash before it: Kafka still has the hits
2. write the dirty users' lists and clear their marks        a crash before it: any worker finds the marks
3. the caller advances its offsets                           a crash before it: the replayed hits change nothing
"""

import threading
import time
from collections.abc import Iterator

import numpy as np

from pagetrail import clock
from pagetrail.core.arrays import NO_INTS, stacked
from pagetrail.core.hits import Hits
from pagetrail.core.ranking.model import NO_MODEL
from pagetrail.core.ranking.neighbours import find_neighbours
from pagetrail.settings import Settings
from pagetrail.store.base import Mark, Shard, Store
from pagetrail.store.ledger import fold_overgrown
from pagetrail.store.live import LiveRanker
from pagetrail.store.memory import MemoryStore
from pagetrail.store.site import mark_every_list, open_for_writing
from streamer.writing.additions import Adder, Group
from streamer.writing.commits import Committer
from streamer.writing.gone import GonePages
from streamer.writing.lists import ListWriter
from streamer.writing.retention import sweep
from streamer.writing.threads import Precedence, overlapped
from streamer.writing.withdrawals import is_reopening_due, is_withdrawal_due, reopen, withdraw

MARKS_A_ROUND = 50_000
_MARKS_WHILE_BUSY = 2000  # A round is then slow, and the signals wait for its end.
_HITS_BETWEEN_FOLDS = 1_000_000


class Pipeline:
    """One thread may add hits while another tends. It holds only caches: after a failure, make a new one."""

    def __init__(self, store: Store, settings: Settings) -> None:
        self.settings = open_for_writing(store, settings)
        state = store.state()
        self._store, self._recorded, self._floor_ms = store, state.recorded, state.floor_ms
        self._adder = Adder(store, Committer(self.settings))
        self.live = LiveRanker(store, self.settings)
        self._precedence = Precedence()
        self._lists = ListWriter(store, self.live, self._precedence)
        self._gone = GonePages(store)
        self._listed_view: object = None
        self._tending = threading.Lock()
        self._loaded = 0
        self.refresh_seconds = 0.0

    def restore_settings(self) -> None:
        """Give the store the site's last settings and its floor back, in case it has lost them."""
        self._store.record_settings(self._recorded)
        if self._floor_ms > self._store.state().floor_ms:
            for shard in self._store.overfilling().shards:
                shard.raise_floor(self._floor_ms)

    def add(self, hits: Hits, write_lists: bool) -> None:
        """During a backlog a user's list would be rewritten many times, so it is better left to `tend`."""
        if not write_lists:
            self._adder.add(hits)
            return

        def commit_and_list(group: Group) -> None:
            for shard, users in self._adder.commits(group):
                self._lists.write_users(shard, users, hurried=True)

        with self._precedence.urgent():
            overlapped(commit_and_list, self._adder.groups(hits))
        if self._gone.may_change_with(hits, self.live.view.ranker):
            self.find_gone()

    def find_gone(self) -> None:
        self._gone.follow(clock.now_ms())

    def load(self, hits: Hits, mark: Mark = "dirty") -> None:
        """Add hits where no other thread tends. Now and then it makes room, so that memory follows what is kept."""
        self._adder.add(hits, mark)
        self._loaded += len(hits)
        if self._loaded >= _HITS_BETWEEN_FOLDS:
            self._loaded = 0
            self.expire()
            self.fold()

    def tend(self, limit: int = MARKS_A_ROUND) -> bool:
        """One round of what is not urgent: fresh signals, and the lists that wait. True if it may have left some."""
        with self._tending:
            self._follow_settings()
            limit = min(limit, _MARKS_WHILE_BUSY) if self._precedence.is_busy else limit
            # Marks first, so that the signals include the hits that made them.
            share = max(limit // len(self._store.shards), 1)
            waiting = [(shard, _marked(shard, share)) for shard in self._store.shards]
            pages = self._store.marked_pages(limit)
            began = time.monotonic()
            self.find_gone()
            self.live.refresh()
            self.refresh_seconds = time.monotonic() - began
            # Others refresh too, so whether this refresh found news does not say if the trending list has them.
            if (view := self.live.view) is not self._listed_view or pages:
                self._lists.write_pages(pages)
                self._listed_view = view
            self._lists.write_stored(waiting)
            self._lists.write_fillable()
            return len(pages) >= limit / 2 or any(len(users) >= share / 2 for _, users in waiting)

    def _follow_settings(self) -> None:
        state = self._store.state()
        if state.recorded.changed_ms >= self._recorded.changed_ms:
            self._recorded = state.recorded
        self._floor_ms = max(self._floor_ms, state.floor_ms)
        if state.relist:
            # Any list may hold a page that is no longer to be shown.
            mark_every_list(self._store.overfilling())
            self._store.end_relist(state.relist)

    def fold(self) -> None:
        fold_overgrown(self._store)

    def expire(self) -> None:
        for _ in sweep(self._store.overfilling()):
            pass

    def follow_catalogue(self, now_ms: int, paced: bool) -> Iterator[None]:
        """Mark the lists that the catalogue has put out of date. It yields between steps, and may be left at any."""
        store, state = self._store.overfilling(), self._store.state()
        if is_withdrawal_due(store, state, now_ms, paced):
            yield
            yield from withdraw(store, self.live, now_ms)
        if is_reopening_due(state, now_ms):
            yield
            reopen(store, self.live, now_ms)

    def finish(self) -> None:
        """Write every list that waits, and leave the counts as small as is cheap."""
        self.find_gone()
        for _ in self.follow_catalogue(clock.now_ms(), paced=False):
            pass
        while self.tend():
            pass
        fold_overgrown(self._store, share=1 / 16)


def _marked(shard: Shard, limit: int) -> list[str]:
    users = shard.marked_users("dirty", limit)
    return [*users, *set(shard.marked_users("stale", limit)).difference(users)]


def warm_up() -> None:
    """Load or compile every kernel of the pipeline, so that no real hit waits for that."""
    pipeline, zeros = Pipeline(MemoryStore(), Settings(min_visitors=1)), np.zeros(2, np.int64)
    pipeline.add(Hits(["user"], ["/a", "/b"], zeros, np.arange(2), np.array([10_000, 20_000]), zeros), write_lists=True)
    pipeline.finish()
    find_neighbours(NO_MODEL.population, stacked([]), NO_INTS, 1, 0.0)
