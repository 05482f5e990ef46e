"""Batches of hits from Kafka, read from the offsets that Redis holds."""

import asyncio
import logging
import time
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import NamedTuple

import numpy as np
from aiokafka import AIOKafkaConsumer, ConsumerRebalanceListener, ConsumerRecord, TopicPartition
from aiokafka.errors import IllegalStateError, KafkaError

from pagetrail.client.kafka import PARTITIONS, connection_options, ensure_topic, explained
from pagetrail.core.hits import Hits
from pagetrail.readers.columns import Cleaner, Gathering
from pagetrail.readers.documents import parse_documents
from pagetrail.settings import Settings
from pagetrail.store.redis_store import Span
from streamer.dead_letters import DeadLetter

log = logging.getLogger(__name__)

# In a backlog, the larger a batch is, the more of a user's visits share one commit.
MESSAGES_A_BATCH = 250_000
BACKLOG_MESSAGES = 10_000
_MESSAGES_A_PIECE = 1000
_LETTERS_A_BATCH = 200  # Each holds its whole message.
_NEXT_FETCH_MS = 200
_LOG_APPEND_TIME = 1


class Batch(NamedTuple):
    hits: Hits
    dead_letters: list[DeadLetter]
    spans: list[Span]
    in_backlog: bool


def offset_name(partition: TopicPartition) -> str:
    return f"{partition.topic}:{partition.partition}"


class HitConsumer(ConsumerRebalanceListener):  # type: ignore[misc]
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._next: dict[TopicPartition, int] = {}
        self.needs_seek = True
        self._kafka = AIOKafkaConsumer(
            **connection_options(settings),
            group_id=settings.site,
            enable_auto_commit=False,
            auto_offset_reset="earliest",
            isolation_level="read_committed",
            # A long poll holds up other requests to its broker, such as for offsets.
            fetch_max_wait_ms=100,
            fetch_max_bytes=8 * 2**20,
            heartbeat_interval_ms=1000,
            metadata_max_age_ms=30_000,
        )

    async def start(self) -> None:
        await ensure_topic(self._settings, self._settings.topic, PARTITIONS)
        self._kafka.subscribe([self._settings.topic], listener=self)
        with explained(self._settings):
            await self._kafka.start()

    async def stop(self) -> None:
        # With the broker away, aiokafka lets the cancellation of its own task escape.
        with suppress(asyncio.CancelledError):
            await self._kafka.stop()

    def on_partitions_revoked(self, revoked: Iterable[TopicPartition]) -> None:
        """A batch in flight may finish: it changes nothing that the next owner would not."""

    def on_partitions_assigned(self, assigned: Iterable[TopicPartition]) -> None:
        # aiokafka swallows a listener's exceptions, so the seek, which needs Redis, is left to the worker's loop.
        self._kafka.pause(*assigned)
        self.needs_seek = True

    @contextmanager
    def _asking_kafka(self) -> Iterator[None]:
        """A partition can be taken away during any await. That ends the block, and calls for a new seek."""
        with explained(self._settings):
            try:
                yield
            except IllegalStateError:
                self.needs_seek = True

    async def seek(self, offsets: dict[str, int], last_records: dict[str, str]) -> dict[str, int]:
        """Go to each stored offset, or to 0 if there is none or it is of another partition. Returns where it went."""
        self.needs_seek, sought = False, {}
        self._next = {each: offsets.get(offset_name(each), 0) for each in self._kafka.assignment()}
        with self._asking_kafka():
            known = [each for each, offset in self._next.items() if offset]
            earliest = await self._kafka.beginning_offsets(known) if known else {}
            latest = await self._kafka.end_offsets(known) if known else {}
            for each, offset in self._next.items():
                name, last = offset_name(each), last_records.get(offset_name(each))
                if offset and (offset > latest[each] or (last and await self._differs(each, last, earliest[each]))):
                    log.warning("%s is not the partition that was read before. Reading it from its start.", name)
                    offset = 0
                elif offset and offset < earliest[each]:
                    log.warning("%s no longer has %d messages that were never read.", name, earliest[each] - offset)
                self._kafka.seek(each, offset)
                sought[name] = offset
            if not self.needs_seek:
                self._kafka.resume(*self._next)
        return sought

    async def _differs(self, partition: TopicPartition, last_record: str, earliest: int) -> bool:
        """A topic that was made anew, or one of another cluster, has the old name but not the old records."""
        offset = int(last_record.partition(":")[0])
        if offset < earliest:
            return False
        self._kafka.seek(partition, offset)
        self._kafka.resume(partition)
        records = (await self._kafka.getmany(partition, timeout_ms=5000, max_records=1)).get(partition)
        self._kafka.pause(partition)
        return _fingerprint(records[0]) != last_record if records else not self.needs_seek

    async def fetch(self, cleaner: Cleaner, wait_ms: int) -> Batch | None:
        """None if the partitions were assigned anew in the meantime."""
        gathering, letters, last_records = Gathering(cleaner), [], dict[TopicPartition, str]()
        with self._asking_kafka():
            for _ in range(MESSAGES_A_BATCH // _MESSAGES_A_PIECE):
                fetched = await self._kafka.getmany(timeout_ms=wait_ms, max_records=_MESSAGES_A_PIECE)
                records = [record for some in fetched.values() for record in some]
                letters += _gather(records, gathering)
                last_records |= {partition: _fingerprint(some[-1]) for partition, some in fetched.items() if some}
                # Offsets have gaps, so the position is the only sure end of a batch.
                ends = {partition: await self._kafka.position(partition) for partition in self._next}
                waiting = self._waiting(ends)
                wait_ms = _NEXT_FETCH_MS if waiting > BACKLOG_MESSAGES else 0
                more = len(records) == _MESSAGES_A_PIECE or (records and wait_ms)
                if self.needs_seek or not more or len(letters) >= _LETTERS_A_BATCH:
                    break
        if self.needs_seek:
            return None
        spans = [
            Span(offset_name(each), self._next[each], end, last_records.get(each, ""))
            for each, end in ends.items()
            if end != self._next[each] or each in last_records
        ]
        self._next = ends
        hits = gathering.hits()
        return Batch(hits, letters, spans, in_backlog=len(hits) + waiting > BACKLOG_MESSAGES)

    def _waiting(self, positions: dict[TopicPartition, int]) -> int:
        """The messages that could be read beyond these positions, as far as the last fetches tell."""
        own = self._kafka.assignment() & positions.keys()
        return sum(max((self._kafka.last_stable_offset(each) or 0) - positions[each], 0) for each in own)

    async def end_offsets(self) -> dict[str, int]:
        """Of all the topic's partitions, other workers' too."""
        with explained(self._settings):
            topic = self._settings.topic
            while not (numbers := self._kafka.partitions_for_topic(topic)):
                await asyncio.sleep(0.05)
            ends = await self._kafka.end_offsets([TopicPartition(topic, number) for number in numbers])
        return {offset_name(partition): end for partition, end in ends.items()}

    async def mirror(self, offsets: dict[str, int]) -> None:
        """Copy the stored offsets to Kafka. Only lag tools read them there, so a failure does no harm."""
        own = {each: offsets[offset_name(each)] for each in self._kafka.assignment() if offset_name(each) in offsets}
        with suppress(KafkaError):
            if own:
                await self._kafka.commit(own)


def _fingerprint(record: ConsumerRecord) -> str:
    return f"{record.offset}:{record.timestamp}:{zlib.crc32(record.value or b'')}"


def _gather(records: list[ConsumerRecord], gathering: Gathering) -> list[DeadLetter]:
    now_ms = np.full(len(records), time.time_ns() // 1_000_000)
    # Whether the broker sets the time is a setting of the topic.
    if records and records[-1].timestamp_type == _LOG_APPEND_TIME:
        now_ms[:] = [record.timestamp if record.timestamp_type == _LOG_APPEND_TIME else now_ms[0] for record in records]
    raw = parse_documents([record.value or b"" for record in records])
    if None in raw.time:
        raw = raw._replace(time=[record.timestamp if at is None else at for record, at in zip(records, raw.time)])
    return [DeadLetter(records[row], reason) for row, reason in gathering.add(raw, now_ms)]
