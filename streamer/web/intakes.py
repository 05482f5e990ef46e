"""Where a server's writes go: to Kafka, or through the worker's own code into Redis."""

import asyncio
import logging
from collections.abc import Collection, Sequence
from contextlib import suppress
from functools import partial
from typing import Protocol

import numpy as np

from pagetrail.client.kafka import PARTITIONS
from pagetrail.client.messages import Message
from pagetrail.client.sender import Sender
from pagetrail.clock import now_ms
from pagetrail.core.catalogue import Changes
from pagetrail.core.events import Event
from pagetrail.errors import PagetrailError, Unavailable
from pagetrail.readers.cleaning import Cleaner
from pagetrail.readers.gathering import Gathering
from pagetrail.readers.lines import LineReader
from pagetrail.settings import Settings
from pagetrail.store.redis_store import RedisStore
from streamer.intake.site_cleaner import site_cleaner
from streamer.operations.cataloguing import Plan, tell_of_changes
from streamer.operations.telling import not_yet_on_kafka, tell_of_events
from streamer.service.chores import Chores
from streamer.writing.identities import apply_directly, unsettled

log = logging.getLogger(__name__)

_SECONDS_FOR_A_COMMIT = 0.1


class Intake(Protocol):
    async def take(self, messages: Sequence[Message]) -> None:
        """Returns once they are safe. Calls must not overlap. One with no message finds out whether it would work."""

    def tell(self, events: Sequence[Event]) -> None:
        """Like the next, it blocks until Redis has them."""

    def change_catalogue(self, plan: Plan, pages: Collection[str]) -> Changes: ...

    async def stop(self) -> None: ...


class ToKafka:
    def __init__(self, store: RedisStore, settings: Settings) -> None:
        self._store, self._settings = store, settings
        self._sender: Sender | None = None

    async def take(self, messages: Sequence[Message]) -> None:
        self._sender = self._sender or await Sender.start(self._settings, self._settings.topic, PARTITIONS)
        try:
            await (self._sender.send(messages) if messages else self._sender.check())
        except PagetrailError:
            await self.stop()  # The next try starts afresh, since the topic may have been deleted.
            raise

    def tell(self, events: Sequence[Event]) -> None:
        if trouble := tell_of_events(RedisStore(self._settings, redis=self._store.redis), self._settings, events):
            raise not_yet_on_kafka(trouble)

    def change_catalogue(self, plan: Plan, pages: Collection[str]) -> Changes:
        changes, trouble = tell_of_changes(self._store, self._settings, plan, pages)
        if trouble:
            raise not_yet_on_kafka(trouble)
        return changes

    async def stop(self) -> None:
        if sender := self._sender:
            self._sender = None
            with suppress(TimeoutError):
                await asyncio.wait_for(sender.stop(), 1)


class ToRedis:
    def __init__(self, store: RedisStore, settings: Settings) -> None:
        self._store, self._settings, self._reader = store, settings, LineReader(Settings())
        self._chores: Chores | None = None
        self._cleaner: Cleaner | None = None
        """None after a failure."""
        self._loops: list[asyncio.Task[None]] = []
        self._had_messages = False

    async def take(self, messages: Sequence[Message]) -> None:
        if not self._chores:
            self._chores = await asyncio.to_thread(Chores, self._store, self._settings, in_backlog=False)
            self._cleaner = await asyncio.to_thread(site_cleaner, self._store, self._chores.pipeline.settings)
            self._loops = [asyncio.create_task(loop()) for loop in self._chores.loops]
        if messages and self._chores.is_quiet:
            asyncio.get_running_loop().call_later(_SECONDS_FOR_A_COMMIT, self._chores.tend_now.set)
        self._chores.is_quiet = not messages and not self._had_messages
        self._had_messages = bool(messages)
        for at, loop in enumerate(self._loops):
            if loop.done():
                log.error("Starting a chore again after this: %s", loop.exception())
                self._loops[at] = asyncio.create_task(self._chores.loops[at]())
        work, was_sound = partial(self._take, self._chores, [value for _, value in messages]), bool(self._cleaner)
        try:
            await asyncio.to_thread(work)
        except Unavailable:
            if not was_sound:
                raise
            await asyncio.to_thread(work)  # Redis may have been back for long.

    def _take(self, chores: Chores, messages: list[bytes]) -> None:
        cleaner, self._cleaner = self._cleaner, None
        if not cleaner:
            chores.recover()
            cleaner = site_cleaner(self._store, chores.pipeline.settings)
        if messages:
            gathering = Gathering(cleaner)
            gathering.add(self._reader.read_messages(messages), np.full(len(messages), now_ms()))
            if len(hits := gathering.hits()):
                chores.pipeline.add(hits, write_lists=True)
            if links := unsettled(self._store, hits.links):
                apply_directly(self._store, links)
        else:
            self._store.check_chain()
            chores.trigger.poll()
        self._cleaner = cleaner

    def tell(self, events: Sequence[Event]) -> None:
        apply_directly(self._store, events)

    def change_catalogue(self, plan: Plan, pages: Collection[str]) -> Changes:
        return tell_of_changes(self._store, self._settings, plan, pages, on_kafka=False)[0]

    async def stop(self) -> None:
        if self._chores and self._loops:
            await self._chores.stop()
            await asyncio.wait(self._loops, timeout=2)
            with suppress(Unavailable):
                await asyncio.to_thread(self._store.end_chain)
