"""The worker's loops. One takes hits from Kafka through the pipeline, and the others do what is less urgent."""

import asyncio
import logging
import time
from collections import Counter
from contextlib import suppress

from faust import App, Service

from pagetrail.errors import PagetrailError, Unavailable
from pagetrail.readers.gathering import Gathering
from pagetrail.readers.survey import VIEWS_SURVEYED, Survey
from pagetrail.settings import Settings
from pagetrail.store.counters import REJECTED, SKIPPED
from pagetrail.store.departures import drop_departed
from pagetrail.store.redis_shard import Span
from pagetrail.store.redis_store import RedisStore
from streamer.monitoring.own import COMMITS, HITS
from streamer.output import report_kafka_trouble
from streamer.service.catalogue import CatalogueKeeper
from streamer.service.chores import SECONDS_BEFORE_RETRY, Chores
from streamer.service.consumer import Batch, HitConsumer, warm_up_readers
from streamer.service.dead_letters import DeadLetters
from streamer.service.upkeep import Events
from streamer.site_cleaner import site_cleaner
from streamer.writing.pipeline import warm_up

log = logging.getLogger(__name__)

_SHORTEST_CYCLE_SECONDS = 0.015
_SECONDS_BETWEEN_WARNINGS = 10
_SECONDS_BETWEEN_CHECKS = 5
_SECONDS_TO_STOP = 1.5
_SECONDS_A_JOB_WAITS = 40
_BUSY_WAIT_MS, _IDLE_WAIT_MS = 30, 300


class Worker(Service):
    """Blocking work runs in threads, since Kafka's heartbeats share the event loop."""

    mundane_level = "debug"

    def __init__(self, app: App, settings: Settings, until_idle: bool) -> None:
        super().__init__()
        self._settings, self._until_idle = settings, until_idle
        self._store = RedisStore(settings, waits=False)
        self._chores = Chores(self._store, settings, in_backlog=True)
        site_cleaner(self._store, settings)  # It refuses another secret.
        # Once a site is under way, no visitor's request must be able to stop its workers.
        self._survey = Survey(settings) if self._store.state().hits_added < VIEWS_SURVEYED else None
        self._consumer, self._dead_letters = HitConsumer(settings), DeadLetters(settings)
        self._events = Events(self._store, settings)
        self._catalogue = CatalogueKeeper(app, self._store, settings, lambda: self._chores.pipeline)
        self._held: dict[str, Span] = {}
        self._read_up_to: dict[str, int] = {}
        self._loops: list[asyncio.Task[None]] = []
        self._mirroring: asyncio.Task[None] | None = None
        self._hits, self._caught_up_at = 0, time.monotonic()
        self.done: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        """Set when there is no more to do, or with the error that makes going on pointless."""

    async def on_start(self) -> None:
        warming = asyncio.gather(asyncio.to_thread(warm_up), asyncio.to_thread(warm_up_readers))
        await self._dead_letters.start()
        with suppress(Unavailable):
            await self._events.catch_up()
        await warming
        await self._consumer.start()  # Last, since its partitions wait from now on.
        report_kafka_trouble(log, self._settings.kafka_brokers)
        loops = self._consume, self._watch_kafka, self._read_catalogue, *self._chores.loops
        self._loops = [asyncio.create_task(loop()) for loop in loops]
        for loop in self._loops:
            loop.add_done_callback(self._ended)

    async def on_stop(self) -> None:
        await self._chores.stop()
        if self._loops:
            for late in (await asyncio.wait(self._loops, timeout=_SECONDS_TO_STOP))[1]:
                late.cancel()
            await self.mirror_offsets()
            with suppress(Unavailable):
                await asyncio.to_thread(self._store.end_chain)
            log.info("Stopped after %s hits.", f"{self._hits:,}")
        with suppress(TimeoutError):
            clients = self._consumer, self._dead_letters, self._events, self._catalogue
            await asyncio.wait_for(asyncio.gather(*(client.stop() for client in clients)), 1)

    async def mirror_offsets(self) -> None:
        """With the broker away, a copy can take long. It is left to finish, since aiokafka's cannot be cancelled."""

        async def mirror() -> None:
            with suppress(Unavailable):
                await self._consumer.mirror(await asyncio.to_thread(self._store.offsets))

        if not self._mirroring or self._mirroring.done():
            self._mirroring = asyncio.create_task(mirror())
        await asyncio.wait([self._mirroring], timeout=1)

    async def trigger_job(self) -> None:
        """A job that waits for the end of a backlog learns from all of it. But it does not wait long."""
        if not self._chores.in_backlog:
            self._caught_up_at = time.monotonic()
        elif self._until_idle or time.monotonic() - self._caught_up_at < _SECONDS_A_JOB_WAITS:
            return
        with suppress(Unavailable):
            await asyncio.to_thread(self._chores.trigger.poll)

    def _ended(self, loop: asyncio.Task[None]) -> None:
        if self.done.done() or loop.cancelled():
            return
        if error := loop.exception():
            self.done.set_exception(error)
        else:
            self.done.set_result(None)

    async def _consume(self) -> None:
        goal, failed = await self._consumer.end_offsets() if self._until_idle else None, False
        said, said_at, is_first = "", 0.0, True
        while not self.should_stop:
            try:
                if failed:
                    await asyncio.to_thread(self._chores.recover)
                self._held, failed = {}, False
                # Before any hit, so that a forgotten user's are refused rather than taken in and removed again.
                await self._events.catch_up()
                await self._catalogue.catch_up()
                if first := await self._consumer.first_offsets(await asyncio.to_thread(self._store.positions)):
                    await asyncio.to_thread(self._store.advance_offsets, first)
                start = await self._consumer.seek(await asyncio.to_thread(self._store.positions))
                await asyncio.to_thread(self._store.advance_offsets, *start)
                self._read_up_to = {span.partition: span.end for span in start.spans}
                if is_first:
                    is_first, where = False, (self._settings.topic, self._settings.kafka_brokers)
                    log.info("Reading %s from %s into Redis at %s.", *where, self._store.redis.address)
                if await self._consume_assignment(goal):
                    await self._finish()
                    return
            except Unavailable as error:
                if str(error) != said or time.monotonic() - said_at > _SECONDS_BETWEEN_WARNINGS:
                    said, said_at = str(error), time.monotonic()
                    log.warning("%s Going back to the stored offsets.", error)
                failed = True
                await self.sleep(SECONDS_BEFORE_RETRY)

    async def _consume_assignment(self, goal: dict[str, int] | None) -> bool:
        """Fetch and commit, until the partitions change. True once at the goal's offsets."""
        cleaner = await asyncio.to_thread(site_cleaner, self._store, self._chores.pipeline.settings)
        committing: asyncio.Task[None] | None = None
        wait_ms = _BUSY_WAIT_MS
        try:
            while not (self.should_stop or self._consumer.needs_seek):
                began = time.monotonic()
                batch = await self._consumer.fetch(Gathering(cleaner, self._survey), wait_ms)
                if self._survey:
                    self._survey.check(self._settings.topic)
                if committing:
                    await committing
                    if goal and await self._has_reached(goal):
                        return True
                if batch:
                    committing = asyncio.create_task(self._commit(batch))
                    wait_ms = _BUSY_WAIT_MS if batch.spans else _IDLE_WAIT_MS
                    # Fetching meanwhile gets through a backlog sooner, but would have a new hit wait for two commits.
                    if not batch.in_backlog:
                        await committing
                    # This lets the commit start, and a short pause lets more hits share the next one's fixed costs.
                    await asyncio.sleep(began + _SHORTEST_CYCLE_SECONDS - time.monotonic())
        finally:
            if committing:
                await committing
        return False

    async def _commit(self, batch: Batch) -> None:
        was_in_backlog = self._chores.in_backlog
        self._chores.in_backlog = self._until_idle or batch.in_backlog
        if was_in_backlog and not self._chores.in_backlog:
            self._chores.tend_now.set()
        if len(batch.hits):
            with COMMITS.time():
                await asyncio.to_thread(self._chores.pipeline.add, batch.hits, write_lists=not self._chores.in_backlog)
            HITS.inc(len(batch.hits))
            self._hits += len(batch.hits)
        if batch.hits.links:
            await self._events.link(batch.hits.links)
        await self._dead_letters.send(batch.dead_letters, len(batch.hits))
        for span in batch.spans:
            self._read_up_to[span.partition] = span.end
            self._held[span.partition] = span._replace(start=self._held.get(span.partition, span).start)
        counters = Counter(REJECTED + letter.kind for letter in batch.dead_letters)
        counters.update({SKIPPED + kind: messages for kind, messages in batch.skipped.items()})
        spans: list[Span] = []
        if not self._dead_letters.alarm:
            spans, self._held = list(self._held.values()), {}
        # Even with nothing to advance, this is how an idle worker learns that Redis has lost its writes.
        await asyncio.to_thread(self._store.advance_offsets, spans, counters)

    async def _has_reached(self, goal: dict[str, int]) -> bool:
        """Whether this worker has got that far in its partitions, and the other workers in theirs."""
        read = await asyncio.to_thread(self._store.offsets) | self._read_up_to
        if any(read.get(partition, 0) < end for partition, end in goal.items()):
            return False
        if self._dead_letters.alarm:
            raise PagetrailError(self._dead_letters.alarm)
        return True

    async def _finish(self) -> None:
        await self._events.catch_up()
        await self._catalogue.catch_up()
        await asyncio.to_thread(self._chores.pipeline.expire)
        while not self.should_stop and await asyncio.to_thread(self._chores.trigger.poll):
            await self.sleep(0.05)
        while not self.should_stop and await asyncio.to_thread(self._chores.pipeline.tend):
            pass
        await asyncio.to_thread(drop_departed, self._store.overfilling())
        await asyncio.to_thread(self._chores.pipeline.finish)
        await asyncio.to_thread(self._store.deliver_lists, wait=True)
        await asyncio.to_thread(self._store.check_chain)
        if self._chores.trigger.failed:
            raise PagetrailError("The hits are committed and their lists are written, but the batch job failed.")

    async def _watch_kafka(self) -> None:
        checked_at = time.monotonic()
        while not self.should_stop:
            await self.sleep(0.5)
            with suppress(Unavailable):
                await self._events.catch_up()
            if time.monotonic() - checked_at > _SECONDS_BETWEEN_CHECKS:
                checked_at = time.monotonic()
                with suppress(Unavailable):
                    await self._consumer.check()

    async def _read_catalogue(self) -> None:
        while not self.should_stop:
            await self.sleep(0.5)
            with suppress(Unavailable):
                await self._catalogue.catch_up()
