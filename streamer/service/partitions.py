"""Looking into a partition from outside the group: what it still has, and whether it is the one that was read."""

import asyncio
import zlib
from collections.abc import AsyncIterator, Collection
from contextlib import asynccontextmanager, suppress
from typing import Any, Self

from aiokafka import AIOKafkaConsumer, ConsumerRecord, TopicPartition
from aiokafka.admin import AIOKafkaAdminClient
from aiokafka.errors import OffsetOutOfRangeError

from pagetrail.client.kafka import CONNECT_SECONDS, admin_client, connection_options, explained
from pagetrail.errors import Unavailable
from pagetrail.settings import Settings
from pagetrail.store.redis_store import Position


def offset_name(partition: TopicPartition) -> str:
    return f"{partition.topic}:{partition.partition}"


def fingerprint(record: ConsumerRecord) -> str:
    return f"{record.offset}:{record.timestamp}:{zlib.crc32(record.value or b'')}"


def consumer_with(settings: Settings, **options: Any) -> AIOKafkaConsumer:
    return AIOKafkaConsumer(
        **connection_options(settings),
        enable_auto_commit=False,
        # A reset would pass over lost messages in silence.
        auto_offset_reset="none",
        isolation_level="read_committed",
        # A long poll holds up other requests to its broker, such as for offsets.
        fetch_max_wait_ms=100,
        **options,
    )


async def stop(consumer: AIOKafkaConsumer) -> None:
    # With the broker away, aiokafka lets the cancellation of its own task escape.
    with suppress(asyncio.CancelledError):
        await consumer.stop()


async def partitions_of(settings: Settings, topics: Collection[str]) -> list[TopicPartition]:
    async with admin_client(settings) as admin:
        return await partitions_known_to(admin, topics)


async def partitions_known_to(admin: AIOKafkaAdminClient, topics: Collection[str]) -> list[TopicPartition]:
    """Of those topics that exist. Asking for a missing one by name would make some brokers create it."""
    present = sorted(set(await admin.list_topics()).intersection(topics))
    described = await admin.describe_topics(present) if present else []
    return sorted(TopicPartition(each["topic"], part["partition"]) for each in described for part in each["partitions"])


class Reader:
    """It is in no group, so reading changes nothing and needs no right on one."""

    def __init__(self, settings: Settings) -> None:
        self._settings, self._lock = settings, asyncio.Lock()
        # aiokafka backs off once for each topic that is new to it.
        self._kafka = consumer_with(settings, max_partition_fetch_bytes=2**18, retry_backoff_ms=10)

    async def start(self) -> None:
        with explained(self._settings):
            await self._kafka.start()

    async def stop(self) -> None:
        await stop(self._kafka)

    async def __aenter__(self) -> Self:
        try:
            await self.start()
        except BaseException:
            await self.stop()
            raise
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.stop()

    @asynccontextmanager
    async def _asking(self) -> AsyncIterator[None]:
        with explained(self._settings):
            async with self._lock, asyncio.timeout(CONNECT_SECONDS):
                yield

    async def kept(self, partitions: Collection[TopicPartition]) -> dict[TopicPartition, range]:
        """The offsets that each partition has now."""
        if not partitions:
            return {}
        async with self._asking():
            first, end = await self._kafka.beginning_offsets(partitions), await self._kafka.end_offsets(partitions)
        return {each: range(first[each], end[each]) for each in partitions}

    async def offsets_at(self, partitions: Collection[TopicPartition], time_ms: int) -> dict[TopicPartition, int]:
        """Of each partition's first record since that time, or else its end."""
        kept = await self.kept(partitions)
        async with self._asking():
            found = await self._kafka.offsets_for_times(dict.fromkeys(partitions, time_ms))
        return {each: found[each].offset if found[each] else kept[each].stop for each in partitions}

    async def read(self, partition: TopicPartition, offset: int, limit: int) -> tuple[list[ConsumerRecord], int]:
        """From an offset that the partition has. Also returns the next one, since offsets have gaps."""
        async with self._asking():
            self._kafka.assign([partition])
            self._kafka.seek(partition, offset)
            try:
                while True:
                    fetched = await self._kafka.getmany(timeout_ms=200, max_records=limit)
                    if (position := await self._kafka.position(partition)) > offset:
                        return fetched.get(partition, []), position
            except OffsetOutOfRangeError:
                raise Unavailable(f"{offset_name(partition)} lost messages while they were being read.") from None
            finally:
                self._kafka.pause(partition)

    async def read_all(self, partition: TopicPartition, limit: int) -> AsyncIterator[list[ConsumerRecord]]:
        """What the partition has now, a bounded number of records at a time."""
        [kept] = (await self.kept([partition])).values()
        offset = kept.start
        while offset < kept.stop:
            records, offset = await self.read(partition, offset, limit)
            yield records

    async def is_another(
        self, partition: TopicPartition, position: Position, kept: range, compacted: bool = False
    ) -> bool:
        """A topic that was made anew, or one of another cluster, has the old name but not the old records."""
        if position.offset > kept.stop:
            return True
        offset = int(position.last_record.partition(":")[0] or -1)
        if offset not in kept:
            return offset >= kept.stop
        records, _ = await self.read(partition, offset, 1)
        if compacted and not (records and records[0].offset == offset):
            return False  # A later message of its key has taken its place.
        return list(map(fingerprint, records)) != [position.last_record]
