"""All that a site needs beside the taking in of hits: fresh lists, withdrawals, retention and batch jobs."""

import asyncio
import logging
import time
from collections.abc import Callable, Coroutine
from contextlib import suppress
from typing import Any

from pagetrail.clock import now_ms
from pagetrail.errors import Unavailable
from pagetrail.settings import COUNTING, Settings
from pagetrail.store.leases import WITHDRAWING, new_token
from pagetrail.store.redis_store import RedisStore
from streamer.service.upkeep import Sweeper
from streamer.trigger import Trigger
from streamer.writing.pipeline import MARKS_A_ROUND, Pipeline

log = logging.getLogger(__name__)

SECONDS_BEFORE_RETRY = 1
_MARKS_IN_BACKLOG = 2000
_WITHDRAWING_SECONDS, _QUIET_SECONDS = 5, 1


class Chores:
    """For a worker, or for a server without Kafka. Whoever takes hits in reports a Redis that is away, and recovers."""

    def __init__(self, store: RedisStore, settings: Settings, in_backlog: bool) -> None:
        store.check_server()
        self._store, self.pipeline = store, Pipeline(store, settings)
        self.trigger, self._sweeper, self._token = Trigger(store, settings), Sweeper(store), new_token()
        self.in_backlog, self.tend_now, self.stopped = in_backlog, asyncio.Event(), asyncio.Event()
        self.is_quiet = False
        """No hit has come of late. Each round then only takes the GIL from a server's requests, so it rests longer."""

    @property
    def loops(self) -> list[Callable[[], Coroutine[Any, Any, None]]]:
        """Each runs until `stop`."""
        return [self._tend, self._mark_lists, self._sweep]

    async def stop(self) -> None:
        self.stopped.set()
        self.tend_now.set()
        await asyncio.to_thread(self.trigger.stop)
        await asyncio.to_thread(self._sweeper.stop)

    def recover(self) -> None:
        """Redis may have lost anything, so nothing that this process remembers counts any more, except the settings."""
        self._store.check_server()
        self.pipeline.restore_settings()
        self._store.check_room()
        self._store.start_chain()
        before, self.pipeline = self.pipeline.settings, Pipeline(self._store, self.pipeline.settings)
        if (counting := self.pipeline.settings.to_json(COUNTING)) != before.to_json(COUNTING):
            log.warning("Counting with %s now, after a rebuild or the loss of one.", counting.decode())

    async def _tend(self) -> None:
        """Rests in proportion to what fresh signals cost, so that they take a bounded share of the time."""
        while not self.stopped.is_set():
            self.tend_now.clear()
            more = False
            try:
                more = await asyncio.to_thread(
                    self.pipeline.tend, _MARKS_IN_BACKLOG if self.in_backlog else MARKS_A_ROUND
                )
                await asyncio.to_thread(self.pipeline.fold)
            except Unavailable:
                await rest(SECONDS_BEFORE_RETRY, self.stopped)
            cost = self.pipeline.refresh_seconds
            await rest(
                max(30 * cost, 3) if self.in_backlog else 0 if more else min(max(5 * cost, 0.25), 5), self.tend_now
            )
            if self.is_quiet and not more:
                await rest(_QUIET_SECONDS, self.tend_now)

    async def _mark_lists(self) -> None:
        while not self.stopped.is_set():
            with suppress(Unavailable):
                await asyncio.to_thread(self._follow_catalogue)
            await rest(0.5, self.stopped)

    def _follow_catalogue(self) -> None:
        """The lease only keeps workers and commands from doing the same work."""
        steps = 0
        for steps, _ in enumerate(self.pipeline.follow_catalogue(now_ms(), paced=True), 1):  # noqa: B007
            if self.stopped.is_set() or not self._store.lease(WITHDRAWING, self._token, _WITHDRAWING_SECONDS):
                break
        if steps:
            self._store.renew(WITHDRAWING, self._token, 0)

    async def _sweep(self) -> None:
        """In a backlog the floor can rise all the time, and each sweep passes over every user."""
        while not self.stopped.is_set():
            began = time.monotonic()
            await asyncio.to_thread(self._sweeper.run_once)
            await rest(min(max(time.monotonic() - began, 1), 30), self.stopped)


async def rest(seconds: float, until: asyncio.Event) -> None:
    with suppress(TimeoutError):
        await asyncio.wait_for(until.wait(), seconds)
