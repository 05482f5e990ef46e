"""A worker's chores that make room, and so go on while Redis is full: forgets and merges, and retention."""

import asyncio
import logging
import threading
import time
from collections.abc import Awaitable, Callable, Sequence
from contextlib import AbstractAsyncContextManager, AsyncExitStack, suppress
from functools import partial
from typing import Generic, TypeVar

from pagetrail.client.control import control_topic
from pagetrail.core.events import Merge
from pagetrail.errors import PagetrailError, Unavailable
from pagetrail.settings import Settings
from pagetrail.store.departures import drop_departed
from pagetrail.store.leases import JOB, UPKEEP, new_token
from pagetrail.store.redis_store import RedisStore
from streamer.service.control import ControlTopic
from streamer.service.relisting import follow_servers
from streamer.writing.identities import apply_directly, unsettled
from streamer.writing.retention import sweep

log = logging.getLogger(__name__)

Topic = TypeVar("Topic")

_SECONDS_BETWEEN_TRIES = 30
_LEASE_SECONDS = 5


class OptionalTopic(Generic[Topic]):
    """A topic, as far as a worker can have it. Hits go on without it."""

    def __init__(
        self,
        opened: Callable[[], AbstractAsyncContextManager[Topic]],
        follow: Callable[[Topic], Awaitable[None]],
        warning: str,
    ) -> None:
        self._opened, self._follow, self._warning = opened, follow, warning
        self._topic: Topic | None = None
        self._stack, self._lock = AsyncExitStack(), asyncio.Lock()
        self._refused_until = 0.0

    async def catch_up(self) -> None:
        async with self._lock:
            if time.monotonic() < self._refused_until:
                return
            try:
                self._topic = self._topic or await self._stack.enter_async_context(self._opened())
                await self._follow(self._topic)
                self._refused_until = 0.0
            except PagetrailError as error:
                await self.stop()  # The next try starts afresh, since the topic may have been deleted.
                if isinstance(error, Unavailable):
                    raise
                if not self._refused_until:
                    log.warning("%s %s", error, self._warning)
                self._refused_until = time.monotonic() + _SECONDS_BETWEEN_TRIES

    async def stop(self) -> None:
        self._topic = None
        await self._stack.aclose()


class Events(OptionalTopic[ControlTopic]):
    def __init__(self, store: RedisStore, settings: Settings) -> None:
        self._store = store.overfilling()
        warning = f"Without {control_topic(settings.site)}, forgets and merges are kept only in Redis."
        super().__init__(partial(ControlTopic.opened, settings), self._apply, warning)

    async def _apply(self, topic: ControlTopic) -> None:
        try:
            await topic.catch_up(self._store)
        except PagetrailError:
            self._store.start_chain()
            raise

    async def link(self, links: Sequence[Merge]) -> None:
        """Returns once the links that were found in hits are as safe as their offsets."""
        if not (new := await asyncio.to_thread(unsettled, self._store, links)):
            return None
        async with self._lock:
            if self._topic:
                try:
                    return await self._topic.send(new)
                except Unavailable:
                    raise
                except PagetrailError:  # Such as for want of rights, which `catch_up` will report.
                    pass
        try:
            await asyncio.to_thread(apply_directly, self._store, new)
        except Unavailable:
            self._store.start_chain()
            raise


class Sweeper:
    """Its lease only keeps workers from doing the same work."""

    def __init__(self, store: RedisStore) -> None:
        self._store, self._token = store.overfilling(), new_token()
        self._stopped = threading.Event()
        self._examined: object = None

    def run_once(self) -> None:
        try:
            if self._store.lease(UPKEEP, self._token, _LEASE_SECONDS):
                self._drop_departed()
                for _ in sweep(self._store):
                    if self._stopped.is_set() or not self._store.lease(UPKEEP, self._token, _LEASE_SECONDS):
                        return
                follow_servers(self._store)
        except Unavailable:  # The loop that takes hits reports it.
            self._store.start_chain()

    def _drop_departed(self) -> None:
        # They stay on record for as long as a job runs, which is no reason to load the model again and again.
        situation = self._store.departed(), self._store.state().model, self._store.is_leased(JOB)
        if situation != self._examined or not situation[2]:
            drop_departed(self._store)
            self._examined = situation

    def stop(self) -> None:
        self._stopped.set()
        with suppress(Unavailable):
            self._store.renew(UPKEEP, self._token, 0)
