"""Starting and stopping a worker's loops: that for hits, and those for all that is less urgent."""

import asyncio
import logging
import time
from contextlib import suppress

from faust import App, Service

from pagetrail.errors import PagetrailError, Unavailable
from pagetrail.settings import Settings
from pagetrail.store.departures import drop_departed
from pagetrail.store.redis_store import RedisStore
from streamer.output import report_kafka_trouble
from streamer.service.catalogue import CatalogueKeeper
from streamer.service.chores import Chores
from streamer.service.consumer import warm_up_readers
from streamer.service.hit_loop import HitLoop
from streamer.service.stalls import SECONDS_BETWEEN_LOOKS, StallWatch
from streamer.service.upkeep import Events
from streamer.writing.pipeline import warm_up

log = logging.getLogger(__name__)

_SECONDS_BETWEEN_CHECKS = 5
_SECONDS_TO_STOP = 1.5
_SECONDS_A_JOB_WAITS = 40


class Worker(Service):
    mundane_level = "debug"

    def __init__(self, app: App, settings: Settings, until_idle: bool) -> None:
        super().__init__()
        self._settings, self._until_idle = settings, until_idle
        self._store = RedisStore(settings, waits=False)
        self._chores = Chores(self._store, settings, in_backlog=True)
        self._events = Events(self._store, settings)
        self._catalogue = CatalogueKeeper(app, self._store, settings, lambda: self._chores.pipeline)
        self._hit_loop = HitLoop(self._store, settings, self._chores, self._events, self._catalogue, until_idle)
        self._consumer, self._dead_letters = self._hit_loop.consumer, self._hit_loop.dead_letters
        self._loops: list[asyncio.Task[None]] = []
        self._mirroring: asyncio.Task[None] | None = None
        self._caught_up_at = time.monotonic()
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
        loops = self._consume, self._watch_kafka, self._watch_for_stall, self._read_catalogue, *self._chores.loops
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
            log.info("Stopped after %s hits.", f"{self._hit_loop.hits:,}")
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
        if await self._hit_loop.run():
            await self._finish()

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

    async def _watch_for_stall(self) -> None:
        watch = StallWatch(self._consumer, self._settings, self._hit_loop.progress)
        while not self.should_stop:
            with suppress(Unavailable):
                await watch.look()
            await self.sleep(SECONDS_BETWEEN_LOOKS)

    async def _read_catalogue(self) -> None:
        while not self.should_stop:
            await self.sleep(0.5)
            with suppress(Unavailable):
                await self._catalogue.catch_up()
