"""Following a site's control topic. Its offset is kept in Redis, so whatever Redis loses is applied again."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from functools import partial

from aiokafka import ConsumerRecord, TopicPartition

from pagetrail.client.control import control_topic, send_events, start_control_sender
from pagetrail.client.sender import Sender
from pagetrail.core.events import Event, Forget, decode_event
from pagetrail.core.times import MAX_AHEAD_MS
from pagetrail.errors import BadHit, Full
from pagetrail.settings import Settings
from pagetrail.store.notes import unpack_note
from pagetrail.store.redis_shard import Span
from pagetrail.store.redis_store import Position, RedisStore
from streamer.service.partitions import Reader, fingerprint, offset_name
from streamer.writing.identities import EVENTS_AT_ONCE, apply_events

log = logging.getLogger(__name__)

_SECONDS_BETWEEN_CHECKS = 5


def events_in(records: Sequence[ConsumerRecord]) -> list[Event]:
    events = []
    for record in records:
        try:
            events.append(decode_event(record.value or b"", record.timestamp + MAX_AHEAD_MS))
        except BadHit as fault:
            log.warning("Skipped offset %d of %s: %s.", record.offset, record.topic, fault)
    return events


class ControlTopic:
    def __init__(self, settings: Settings, sender: Sender, reader: Reader) -> None:
        self._sender, self._reader = sender, reader
        self._partition = TopicPartition(control_topic(settings.site), 0)
        self._name = offset_name(self._partition)
        self._checked_at, self._warned = -float("inf"), False
        self._without_forget = range(0)

    @classmethod
    @asynccontextmanager
    async def opened(cls, settings: Settings) -> AsyncIterator["ControlTopic"]:
        async with AsyncExitStack() as stack:
            sender = await start_control_sender(settings)
            stack.push_async_callback(sender.stop)
            yield cls(settings, sender, await stack.enter_async_context(Reader(settings)))

    async def send(self, events: Sequence[Event]) -> None:
        await send_events(self._sender, events)

    async def catch_up(self, store: RedisStore) -> None:
        """Apply what Redis lacks, and publish what the topic lacks."""
        await self._apply(store)
        for shard in store.shards:
            while notes := await asyncio.to_thread(shard.unannounced):
                await self.send([event for user, note in notes.items() for event in unpack_note(note).events(user)])
                await asyncio.to_thread(shard.set_announced, notes)

    async def _apply(self, store: RedisStore) -> None:
        # Redis first: another worker may take it past an end that was asked for earlier.
        position = (await asyncio.to_thread(store.positions)).get(self._name, Position(0))
        [kept] = (await self._reader.kept([self._partition])).values()
        if position.offset != kept.stop or time.monotonic() - self._checked_at > _SECONDS_BETWEEN_CHECKS:
            if await self._reader.is_another(self._partition, position, kept):
                log.warning("%s is not the partition that was read before. Filling it again.", self._name)
                position = await asyncio.to_thread(self._start_anew, store)
            self._checked_at = time.monotonic()
        if kept.start and not self._warned:
            self._warned = True
            log.warning("%s drops old forgets and merges. Set its cleanup.policy to compact.", self._partition.topic)

        offset = position.offset
        while unread := range(max(offset, kept.start), kept.stop):
            if not await asyncio.to_thread(_has_room, store) and not await self._has_forget(unread):
                return
            records, end = await self._reader.read(self._partition, unread.start, EVENTS_AT_ONCE)
            span = Span(self._name, offset, end, fingerprint(records[-1]) if records else None)
            await asyncio.to_thread(_apply_records, store, records, span)
            offset = end

    async def _has_forget(self, unread: range) -> bool:
        """Merges take room, so they wait for it, unless a forget waits behind them."""
        offset = self._without_forget.stop if unread.start in self._without_forget else unread.start
        while offset < unread.stop:
            records, end = await self._reader.read(self._partition, offset, EVENTS_AT_ONCE)
            if any(isinstance(event, Forget) for event in events_in(records)):
                return True
            offset, self._without_forget = end, range(unread.start, end)
        return False

    def _start_anew(self, store: RedisStore) -> Position:
        for shard in store.shards:
            shard.set_all_unannounced()
        store.advance_offsets([Span(self._name, 0, 0, "", resets=True)], {"topics_made_anew": 1})
        return Position(0)


def _has_room(store: RedisStore) -> bool:
    try:
        store.check_room()
    except Full:
        return False
    return True


def _apply_records(store: RedisStore, records: list[ConsumerRecord], span: Span) -> None:
    events = events_in(records)
    check = partial(store.advance_offsets, [span._replace(end=span.start, last_record=None)])
    check()  # Both before and after the notes are read, so that no loss can fall in between.
    apply_events(store, events, unannounced=False, check=check)
    skipped = len(records) - len(events)
    store.advance_offsets([span], {"rejected_control": skipped} if skipped else {})
