"""The order of writes, from clean hits to lists. The worker, `import` and `demo` all feed this.

1. commit timelines, counts and dirty marks, all at once     a crash before it: Kafka still has the hits
2. write the dirty users' lists and clear their marks        a crash before it: any worker finds the marks
3. the caller advances its offsets                           a crash before it: the replayed hits change nothing
"""

import threading
import time
from functools import partial

import numpy as np

from pagetrail.core.arrays import Rows
from pagetrail.core.hits import Hits
from pagetrail.settings import COUNTING, SHOWING, Settings
from pagetrail.store.base import Store
from pagetrail.store.ledger import fold_overgrown
from pagetrail.store.live import LiveRanker
from pagetrail.store.memory import MemoryStore
from pagetrail.store.records import read_in_groups
from pagetrail.store.site import open_for_writing
from streamer.commits import Committer
from streamer.lists import LISTS_AT_ONCE, ListWriter
from streamer.overlap import overlapped

MARKS_A_ROUND = 50_000


class Pipeline:
    """One thread may add hits while another tends. It holds only caches: after a failure, use its successor."""

    def __init__(self, store: Store, settings: Settings) -> None:
        self.settings = open_for_writing(store, settings)
        self._store = store
        self._committer = Committer(store, self.settings)
        self.live = LiveRanker(store, self.settings)
        self._lists = ListWriter(store, self.live)
        self._tending = threading.Lock()
        self.refresh_seconds = 0.0

    def successor(self) -> "Pipeline":
        """A new pipeline for the same site. If the store has lost the site's settings, it gets the last ones back."""
        if not self._store.state().counting:
            self._store.record_settings(self.settings.to_json(COUNTING), self.live.view.settings.to_json(SHOWING))
        return Pipeline(self._store, self.settings)

    def add(self, hits: Hits, write_lists: bool) -> None:
        """During a backlog a user's list would be rewritten many times, so it is better left to `tend`."""
        self._committer.add(hits, then=partial(self._lists.write_users, hurried=True) if write_lists else None)

    def tend(self, limit: int = MARKS_A_ROUND) -> bool:
        """One round of what is not urgent: fresh signals, and the lists that wait. True if it may have left some."""
        with self._tending:
            # Marks first, so that the signals include the hits that made them.
            users = self._store.marked_users("dirty", limit)
            users += set(self._store.marked_users("stale", limit)).difference(users)
            pages = self._store.marked_pages(limit)
            began = time.monotonic()
            news = self.live.refresh()
            self.refresh_seconds = time.monotonic() - began
            if news or pages:
                self._lists.write_pages(pages)
            groups = [users[first : first + LISTS_AT_ONCE] for first in range(0, len(users), LISTS_AT_ONCE)]
            # A second thread gets through a backlog sooner, but would keep new hits waiting for the GIL.
            overlapped(self._write_waiting, groups if len(users) >= MARKS_A_ROUND / 2 else [users])
            return max(len(users), len(pages)) >= limit / 2

    def _write_waiting(self, users: list[str]) -> None:
        for some, records in read_in_groups(self._store, users):
            self._lists.write_users(some, records, hurried=False)

    def fold(self) -> None:
        fold_overgrown(self._store)

    def finish(self) -> None:
        """Write every list that waits."""
        while self.tend():
            pass
        self.fold()


def warm_up() -> None:
    """Load or compile every kernel of the pipeline, so that no real hit waits for that."""
    pipeline, zeros = Pipeline(MemoryStore(), Settings(min_visitors=1)), np.zeros(2, np.int64)
    pipeline.add(Hits(["user"], ["/a", "/b"], zeros, np.arange(2), np.array([10_000, 20_000]), zeros), write_lists=True)
    pipeline.finish()
    pipeline.live.view.ranker.model.neighbours_of(["user"], Rows(zeros, zeros))
