"""Batches of hits from Kafka, read from the offsets that Redis holds."""

import asyncio
import logging
import time
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import NamedTuple
from zoneinfo import ZoneInfo

import numpy as np
from aiokafka import ConsumerRebalanceListener, ConsumerRecord, TopicPartition
from aiokafka.errors import IllegalStateError, KafkaError, NoOffsetForPartitionError, OffsetOutOfRangeError

from pagetrail import clock
from pagetrail.client.kafka import METADATA_SECONDS, PARTITIONS, ensure_topic, explained
from pagetrail.core.arrays import NO_LIMIT
from pagetrail.core.hits import Hits
from pagetrail.core.times import clean_time
from pagetrail.errors import BadHit, PagetrailError
from pagetrail.readers.cleaning import Cleaner
from pagetrail.readers.columns import Parsed
from pagetrail.readers.gathering import Gathering
from pagetrail.readers.lines import LineReader
from pagetrail.readers.reasons import Reason, harmless
from pagetrail.settings import Settings
from pagetrail.store.redis_shard import Span
from pagetrail.store.redis_store import Position
from streamer.service.dead_letters import DeadLetter
from streamer.service.partitions import Reader, consumer_with, fingerprint, offset_name, partitions_of, stop

log = logging.getLogger(__name__)

# In a backlog, the larger a batch is, the more of a user's visits share one commit.
MESSAGES_A_BATCH = 250_000
CAUGHT_UP_MESSAGES = 10_000
_BYTES_A_BATCH = 64 * 2**20
_MESSAGES_A_PIECE = 1000
_LETTERS_A_BATCH = 200  # Each holds its whole message.
_NEXT_FETCH_MS, _REQUEST_MS = 200, 4
_LOG_APPEND_TIME = 1


class Batch(NamedTuple):
    hits: Hits
    dead_letters: list[DeadLetter]
    skipped: Counter[str]
    spans: list[Span]
    behind: int
    """Its own messages, and those known to wait after it."""


class Start(NamedTuple):
    """Where reading begins, which must be stored before it does."""

    spans: list[Span]
    counters: Counter[str]


class HitConsumer(ConsumerRebalanceListener):  # type: ignore[misc]
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._next: dict[TopicPartition, int] = {}
        self._latest: dict[TopicPartition, Position] = {}
        self._checked: dict[TopicPartition, Position] = {}
        """Read before the last check, and so of the same partition as all that came before."""
        self._replaced: set[TopicPartition] = set()
        self._checking = asyncio.Lock()
        self.needs_seek = True
        self._reader, self._messages, self._start_ms = Reader(settings), LineReader(settings), _start_ms(settings)
        self._kafka = consumer_with(
            settings,
            group_id=settings.site,
            fetch_max_bytes=8 * 2**20,
            heartbeat_interval_ms=1000,
            metadata_max_age_ms=METADATA_SECONDS * 1000,
        )

    async def start(self) -> None:
        if await ensure_topic(self._settings, self._settings.topic, PARTITIONS):
            log.warning("Kafka had no topic %s, so it was created. It is empty.", self._settings.topic)
        await self._reader.start()
        self._kafka.subscribe([self._settings.topic], listener=self)
        with explained(self._settings):
            await self._kafka.start()

    async def stop(self) -> None:
        await asyncio.gather(stop(self._kafka), self._reader.stop())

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
            except (IllegalStateError, NoOffsetForPartitionError, OffsetOutOfRangeError):
                self.needs_seek = True

    @property
    def positions(self) -> dict[TopicPartition, int]:
        """In its own partitions. Zero where it has yet to seek."""
        return {each: self._next.get(each, 0) for each in self._kafka.assignment()}

    async def check(self) -> None:
        """A topic that is made anew under a worker can grow past its offsets before the next fetch."""
        async with self._checking:
            latest, own = dict(self._latest), self._kafka.assignment() & self._checked.keys()
            for each, kept in (await self._reader.kept(own)).items():
                if await self._reader.is_another(each, self._checked[each], kept):
                    self._replaced.add(each)
                    self.needs_seek = True
            self._checked |= latest

    async def first_offsets(self, stored: dict[str, Position]) -> list[Span]:
        """Where `start_from` has a new site begin, for all partitions at once. Any later one is read from its start.

        So is every one after Redis was wiped, which the group's offsets in Kafka tell from a new site.
        """
        if self._start_ms is None or any(name.rpartition(":")[0] == self._settings.topic for name in stored):
            return []
        partitions = await partitions_of(self._settings, [self._settings.topic])
        with explained(self._settings):
            if any([await self._kafka.committed(each) is not None for each in partitions]):
                return []
        offsets = await self._reader.offsets_at(partitions, self._start_ms)
        return [Span(offset_name(each), 0, offset) for each, offset in offsets.items()]

    async def seek(self, stored: dict[str, Position]) -> Start:
        """Go to each stored offset, or to the earliest if there is none or the partition does not have it."""
        await self.check()
        async with self._checking:
            self.needs_seek, start, own = False, Start([], Counter()), self._kafka.assignment()
            self._kafka.pause(*own)
            self._next, self._latest, self._checked = {}, {}, {}
            with self._asking_kafka():
                for each, kept in (await self._reader.kept(own)).items():
                    span = await self._start_of(each, stored.get(offset_name(each)), kept, start.counters)
                    self._kafka.seek(each, span.end)
                    self._next[each] = span.end
                    start.spans.append(span)
                self._replaced.clear()
                if not self.needs_seek:
                    self._kafka.resume(*own)
        return start

    async def _start_of(
        self, each: TopicPartition, stored: Position | None, kept: range, counters: Counter[str]
    ) -> Span:
        name = offset_name(each)
        span = Span(name, stored.offset if stored else 0, max(stored.offset if stored else 0, kept.start))
        if stored and (each in self._replaced or await self._reader.is_another(each, stored, kept)):
            log.warning("%s is not the partition that was read before. Reading it from its start.", name)
            span, counters["topics_made_anew"] = Span(name, 0, kept.start, "", resets=True), 1
        elif stored and stored.last_record:
            self._checked[each] = stored
        # To a new site, what Kafka dropped earlier is no loss. The group's offset tells it from one that was wiped.
        if span.end > span.start and (stored or await self._kafka.committed(each)):
            log.warning("%s no longer has %d messages that Redis lacks. They are lost.", name, span.end - span.start)
            counters["lost_messages"] += span.end - span.start
        return span

    async def fetch(self, gathering: Gathering, wait_ms: int) -> Batch | None:
        """None if the partitions were assigned anew in the meantime."""
        letters, skipped, last_records, size = [], Counter[str](), dict[TopicPartition, str](), 0
        with self._asking_kafka():
            for piece in range(MESSAGES_A_BATCH // _MESSAGES_A_PIECE):
                fetched = await self._kafka.getmany(timeout_ms=wait_ms, max_records=_MESSAGES_A_PIECE)
                records = [record for some in fetched.values() for record in some]
                values = [record.value or b"" for record in records]
                size += sum(map(len, values))
                for row, reason in sorted(gather(records, self._messages.read_messages(values), gathering).items()):
                    if reason.is_fault:
                        letters.append(DeadLetter(records[row], harmless(reason.text)))
                    else:
                        skipped[reason.kind] += 1
                last_records |= {partition: fingerprint(some[-1]) for partition, some in fetched.items() if some}
                ends = await self._ends()
                waiting = self._waiting(ends)
                # The first piece was fetched as the last batch began. All that has come since takes another request.
                wait_ms = _NEXT_FETCH_MS if waiting > CAUGHT_UP_MESSAGES else 0 if piece else _REQUEST_MS
                more = len(records) == _MESSAGES_A_PIECE or (records and wait_ms)
                if self.needs_seek or not more or len(letters) >= _LETTERS_A_BATCH or size >= _BYTES_A_BATCH:
                    break
        if self.needs_seek:
            return None
        spans = [
            Span(offset_name(each), self._next[each], end, last_records.get(each))
            for each, end in ends.items()
            if end != self._next[each] or each in last_records
        ]
        self._next = ends
        self._latest |= {each: Position(ends[each], last) for each, last in last_records.items()}
        self._checked = self._latest | self._checked
        hits = gathering.hits()
        return Batch(hits, letters, skipped, spans, behind=len(hits) + skipped.total() + waiting)

    async def _ends(self) -> dict[TopicPartition, int]:
        """Offsets have gaps, so the position is the only sure end of a batch.

        Only a partition that was just assigned anew has none. Unless the group has an offset, it would never get one.
        """
        try:
            async with asyncio.timeout(0):
                return {each: await self._kafka.position(each) for each in self._next}
        except TimeoutError:
            raise IllegalStateError from None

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


def warm_up_readers() -> None:
    """Compiling their kernels for a first line of a log would hold up Kafka's heartbeats."""
    parsed = LineReader(Settings()).read_messages([b'::1 - u [01/Jan/2026:00:00:00 +0000] "GET /" 200 0'])
    Gathering(Cleaner(Settings())).add(parsed, np.full(1, NO_LIMIT))


def _start_ms(settings: Settings) -> int | None:
    """None for the earliest offsets."""
    if settings.start_from in ("earliest", "latest"):
        return NO_LIMIT if settings.start_from == "latest" else None
    try:
        return clean_time(settings.start_from, ZoneInfo(settings.timezone), time.time() * 1000)
    except BadHit as fault:
        raise PagetrailError(f"start_from: {fault}.") from None


def gather(records: list[ConsumerRecord], parsed: Parsed, gathering: Gathering) -> dict[int, Reason]:
    now_ms = np.full(len(records), clock.now_ms())
    # Whether the broker sets the time is a setting of the topic.
    if records and records[-1].timestamp_type == _LOG_APPEND_TIME:
        now_ms[:] = [record.timestamp if record.timestamp_type == _LOG_APPEND_TIME else now_ms[0] for record in records]
    return gathering.add(parsed, now_ms, stamp_of=lambda row: records[row].timestamp)
