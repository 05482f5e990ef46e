"""Following a site's catalogue topic. Its offsets are stored with the entries, so what Redis loses is read again."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable
from contextlib import AsyncExitStack, asynccontextmanager
from typing import NamedTuple

from aiokafka import ConsumerRecord, TopicPartition

from pagetrail.client.kafka import METADATA_SECONDS, ensure_topic
from pagetrail.client.sender import Sender
from pagetrail.clock import now_ms
from pagetrail.core.catalogue import Changes
from pagetrail.errors import BadHit
from pagetrail.readers.catalogue.entries import EntryCleaner, encode_message
from pagetrail.settings import Settings
from pagetrail.store.redis_catalogue import ENTRIES_A_SCRIPT, Change
from pagetrail.store.redis_shard import Span
from pagetrail.store.redis_store import Position, RedisStore
from pagetrail.store.site import with_recorded
from streamer.service.partitions import Reader, fingerprint, offset_name, partitions_of

log = logging.getLogger(__name__)

# Tombstones stay for ten years, not a day, so that they still count against a backup or an old snapshot of Redis.
_CONFIG = {"cleanup.policy": "compact", "delete.retention.ms": str(3650 * 86_400_000)}
_MESSAGES_A_READ = 20 * ENTRIES_A_SCRIPT
_SECONDS_BETWEEN_CHECKS = 5
_SKIPS_NAMED = 5


def catalogue_topic(site: str) -> str:
    return f"{site}-catalogue"


class Delivery(NamedTuple):
    """Consecutive messages of one partition."""

    records: list[ConsumerRecord]
    span: Span


Applier = Callable[[Delivery], Awaitable[bool]]


def changes_in(records: Iterable[ConsumerRecord], cleaner: EntryCleaner) -> tuple[list[Change], list[str]]:
    """Also returns what is wrong with the messages that it leaves out."""
    changes, faults = [], []
    for record in records:
        try:
            changes.append(Change(*cleaner.message(record.key, record.value), record.timestamp))
        except BadHit as fault:
            faults.append(f"offset {record.offset} of {record.topic}: {fault}")
    return changes, faults


def apply_delivery(store: RedisStore, settings: Settings, delivery: Delivery) -> bool:
    """False if another worker was quicker, or Redis has lost what came before."""
    cleaner, (records, span) = EntryCleaner(with_recorded(settings, store.state())), delivery
    start, named = span.start, 0
    for first in range(0, max(len(records), 1), ENTRIES_A_SCRIPT):
        some = records[first : first + ENTRIES_A_SCRIPT]
        end = some[-1].offset + 1 if first + len(some) < len(records) else span.end
        changes, faults = changes_in(some, cleaner)
        own = Span(span.partition, start, end, fingerprint(some[-1]) if some else None)
        if not store.catalogue.apply(changes, own, now_ms(), len(faults)):
            return False
        for fault in faults[: max(_SKIPS_NAMED - named, 0)]:
            log.warning("Skipped %s.", fault)
        start, named = end, named + len(faults)
    return True


class CatalogueTopic:
    def __init__(self, settings: Settings, reader: Reader, stack: AsyncExitStack, apply: Applier | None) -> None:
        self._settings, self._reader, self._stack, self._apply = settings, reader, stack, apply
        self._topic, self._partitions = catalogue_topic(settings.site), list[TopicPartition]()
        self._sender: Sender | None = None
        self._listed_at = self._checked_at = -float("inf")
        self._warned = False

    @classmethod
    @asynccontextmanager
    async def opened(cls, settings: Settings, apply: Applier | None = None) -> AsyncIterator["CatalogueTopic"]:
        """Unless it is given something that applies messages, it does that itself."""
        await ensure_topic(settings, catalogue_topic(settings.site), 1, _CONFIG)
        async with AsyncExitStack() as stack:
            yield cls(settings, await stack.enter_async_context(Reader(settings)), stack, apply)

    async def send(self, changes: Changes) -> None:
        if not self._sender:
            self._sender = await Sender.start(self._settings, self._topic, 1, _CONFIG)
            self._stack.push_async_callback(self._sender.stop)
        await self._sender.send([(key.encode(), encode_message(entry)) for key, entry in changes.items()])

    async def keys(self, cleaner: EntryCleaner) -> set[str]:
        """All that the topic says anything about, a removal too."""
        found = set[str]()
        for partition in await self._list_partitions():
            async for records in self._reader.read_all(partition, _MESSAGES_A_READ):
                found.update(change.key for change in changes_in(records, cleaner)[0])
        return found

    async def catch_up(self, store: RedisStore) -> None:
        """Apply what Redis lacks."""
        while not await self._read(store):
            pass

    async def announce(self, store: RedisStore) -> None:
        """Publish what the topic lacks. It is for whoever has the lease, and has caught up."""
        while changes := await asyncio.to_thread(store.catalogue.unannounced):
            await self.send({change.key: change.entry for change in changes})
            await asyncio.to_thread(store.catalogue.set_announced, changes)

    async def _list_partitions(self) -> list[TopicPartition]:
        if time.monotonic() - self._listed_at > METADATA_SECONDS:
            self._partitions = await partitions_of(self._settings, [self._topic])
            if not self._partitions:  # A broker learns of a new topic a moment after it was created.
                return [TopicPartition(self._topic, 0)]
            self._listed_at = time.monotonic()
        return self._partitions

    async def _read(self, store: RedisStore) -> bool:
        """False if the stored offsets have changed under it."""
        # Redis first: another worker may take it past an end that was asked for earlier.
        stored = await asyncio.to_thread(store.catalogue.positions)
        if is_check_due := time.monotonic() - self._checked_at > _SECONDS_BETWEEN_CHECKS:
            self._checked_at = time.monotonic()
        for partition, kept in (await self._reader.kept(await self._list_partitions())).items():
            name = offset_name(partition)
            position = Position(*stored.get(name, (0, "")))
            is_doubtful = is_check_due or position.offset != kept.stop
            if is_doubtful and await self._reader.is_another(partition, position, kept, compacted=True):
                log.warning("%s is not the partition that was read before. Filling it again.", name)
                await asyncio.to_thread(store.catalogue.start_anew)
                return False
            if kept.start and not self._warned:
                self._warned = True
                log.warning("%s drops old entries. Set its cleanup.policy to compact.", self._topic)

            offset = position.offset
            while unread := range(max(offset, kept.start), kept.stop):
                records, end = await self._reader.read(partition, unread.start, _MESSAGES_A_READ)
                delivery, offset = Delivery(records, Span(name, offset, end)), end
                if self._apply:
                    is_applied = await self._apply(delivery)
                else:
                    is_applied = await asyncio.to_thread(apply_delivery, store, self._settings, delivery)
                if not is_applied:
                    return False
        return True
