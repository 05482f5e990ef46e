"""The worker's two loops: one takes hits from Kafka through the pipeline, and the other tends what is not urgent."""

import asyncio
import logging
import time
from contextlib import suppress

from faust import Service

from pagetrail.errors import PagetrailError, Unavailable
from pagetrail.readers.columns import Cleaner
from pagetrail.settings import Settings
from pagetrail.store.redis_store import RedisStore, Span
from streamer.consumer import Batch, HitConsumer
from streamer.dead_letters import DeadLetters
from streamer.pipeline import MARKS_A_ROUND, Pipeline, warm_up
from streamer.trigger import Trigger

log = logging.getLogger(__name__)

BACKLOG_MESSAGES = 10_000
"""With more than this many to do, lists are put off."""
_SHORTEST_CYCLE_SECONDS = 0.015
_SECONDS_BEFORE_RETRY = 1
_SECONDS_TO_STOP = 3
_FEW_MARKS = 2000


class Worker(Service):
    """Blocking work runs in threads, since Kafka's heartbeats share the event loop."""

    mundane_level = "debug"

    def __init__(self, settings: Settings, until_idle: bool) -> None:
        super().__init__()
        self._settings, self._until_idle = settings, until_idle
        self._store = RedisStore(settings)
        self._store.check_server()
        self._pipeline = Pipeline(self._store, settings)
        self._consumer, self._dead_letters = HitConsumer(settings), DeadLetters(settings)
        self._trigger = Trigger(self._store, settings)
        self._held: dict[str, Span] = {}
        self._caught_up = asyncio.Event()
        self._loops: list[asyncio.Task[None]] = []
        self._hits = 0
        self.done: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        """Set when there is no more to do, or with the error that makes going on pointless."""

    async def on_start(self) -> None:
        warming = asyncio.create_task(asyncio.to_thread(warm_up))
        await self._dead_letters.start()
        await self._consumer.start()
        await warming
        self._loops = [asyncio.create_task(self._consume()), asyncio.create_task(self._tend())]
        for loop in self._loops:
            loop.add_done_callback(self._ended)
        log.info(
            "Reading %s from %s into Redis at %s.",
            self._settings.topic,
            self._settings.kafka_brokers,
            self._store.redis.address,
        )

    async def on_stop(self) -> None:
        self._caught_up.set()
        await asyncio.to_thread(self._trigger.stop)
        if self._loops:
            for late in (await asyncio.wait(self._loops, timeout=_SECONDS_TO_STOP))[1]:
                late.cancel()
            with suppress(TimeoutError, Unavailable):
                await asyncio.wait_for(self.mirror_offsets(), 1)
                await asyncio.to_thread(self._store.end_chain)
            log.info("Stopped after %s hits.", f"{self._hits:,}")
        with suppress(TimeoutError):
            await asyncio.wait_for(asyncio.gather(self._consumer.stop(), self._dead_letters.stop()), 1)

    async def mirror_offsets(self) -> None:
        with suppress(Unavailable):
            await self._consumer.mirror(await asyncio.to_thread(self._store.offsets))

    async def trigger_job(self) -> None:
        # A worker that is to exit runs the job once, at the end, when it can learn from everything.
        with suppress(Unavailable):
            if not self._until_idle:
                await asyncio.to_thread(self._trigger.poll)

    def _ended(self, loop: asyncio.Task[None]) -> None:
        if self.done.done() or loop.cancelled():
            return
        if error := loop.exception():
            self.done.set_exception(error)
        else:
            self.done.set_result(None)

    async def _consume(self) -> None:
        failed = False
        while not self.should_stop:
            try:
                if failed:
                    # Redis may have lost anything, so nothing that this worker remembers counts any more.
                    await asyncio.to_thread(self._store.check_server)
                    self._store.start_chain()
                    self._pipeline = await asyncio.to_thread(Pipeline, self._store, self._settings)
                self._held = {}
                self._consumer.seek(await asyncio.to_thread(self._store.offsets))
                failed = False
                if await self._consume_assignment():
                    await self._finish()
                    return
            except Unavailable as error:
                log.warning("%s Kafka keeps the hits; going back to the stored offsets.", error)
                failed = True
                await self.sleep(_SECONDS_BEFORE_RETRY)

    async def _consume_assignment(self) -> bool:
        """Commit each batch while fetching the next, until the partitions change. True if it is time to exit."""
        cleaner = Cleaner.for_storing(self._pipeline.settings)
        committing, busy = asyncio.create_task(asyncio.sleep(0)), True
        try:
            while not self.should_stop:
                began = time.monotonic()
                batch = await self._consumer.fetch(cleaner, wait_ms=30 if busy else 300)
                await committing
                if batch is None:
                    break
                committing, busy = asyncio.create_task(self._commit(batch)), bool(batch.spans)
                if self._until_idle and not busy and not batch.waiting and await self._is_idle():
                    return True
                # Always yields, so that the commit starts. A short pause also lets hits share its fixed costs.
                await asyncio.sleep(
                    0 if batch.waiting > BACKLOG_MESSAGES else began + _SHORTEST_CYCLE_SECONDS - time.monotonic()
                )
        finally:
            await committing
        return False

    async def _commit(self, batch: Batch) -> None:
        backlog = self._until_idle or len(batch.hits) + batch.waiting > BACKLOG_MESSAGES
        (self._caught_up.clear if backlog else self._caught_up.set)()
        if len(batch.hits):
            await asyncio.to_thread(self._pipeline.add, batch.hits, write_lists=not backlog)
            self._hits += len(batch.hits)
        await self._dead_letters.send(batch.dead_letters, len(batch.hits))
        for span in batch.spans:
            self._held[span.partition] = span._replace(start=self._held.get(span.partition, span).start)
        spans: list[Span] = []
        if not self._dead_letters.alarm:
            spans, self._held = list(self._held.values()), {}
        # Even with nothing to advance, this is how an idle worker learns that Redis has lost its writes.
        await asyncio.to_thread(self._store.advance_offsets, spans)

    async def _is_idle(self) -> bool:
        if self._dead_letters.alarm:
            raise PagetrailError(self._dead_letters.alarm)
        return await self._consumer.all_committed(await asyncio.to_thread(self._store.offsets))

    async def _finish(self) -> None:
        while not self.should_stop and await asyncio.to_thread(self._trigger.poll):
            await self.sleep(0.05)
        while not self.should_stop and await asyncio.to_thread(self._pipeline.tend) > 0:
            pass
        await asyncio.to_thread(self._pipeline.fold)
        await asyncio.to_thread(self._store.advance_offsets, [])
        if self._trigger.failed:
            raise PagetrailError("The hits are committed and their lists are written, but the batch job failed.")

    async def _tend(self) -> None:
        """Rests in proportion to what fresh signals cost, so that they take a bounded share of the time."""
        while not self.should_stop:
            backlog = not self._caught_up.is_set()
            with suppress(Unavailable):  # The other loop reports it, and recovers.
                await asyncio.to_thread(self._pipeline.tend, _FEW_MARKS if backlog else MARKS_A_ROUND)
                waiting = await asyncio.to_thread(self._store.backlog)
                if self._caught_up.is_set() and (
                    backlog or waiting.dirty_users > _FEW_MARKS or sum(waiting) > MARKS_A_ROUND / 2
                ):
                    continue
                await asyncio.to_thread(self._pipeline.fold)
            cost = self._pipeline.refresh_seconds
            if backlog or not self._caught_up.is_set():
                with suppress(TimeoutError):
                    await asyncio.wait_for(self._caught_up.wait(), max(30 * cost, 3))
            else:
                await self.sleep(min(max(5 * cost, 0.25), 5))
