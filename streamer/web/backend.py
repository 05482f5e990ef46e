"""A server's way to Redis and Kafka. It knows whether they answer, so that a caller need not wait to find out."""

import asyncio
import logging
import time
from collections import Counter
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from functools import partial
from itertools import chain
from typing import TypeVar

from pagetrail.client.answering import SIGNALS_KEPT_SECONDS, Answerer
from pagetrail.client.coalescing import Coalescer
from pagetrail.client.messages import Message
from pagetrail.clock import now_ms
from pagetrail.core.recommendation import Recommendation, Request
from pagetrail.errors import PagetrailError, Unavailable
from pagetrail.settings import Settings
from pagetrail.store.connection import Connection
from pagetrail.store.feedback import add_feedback, day_of
from pagetrail.store.live import LiveRanker, View
from pagetrail.store.redis_store import RedisStore
from streamer.web.intakes import Intake, ToKafka, ToRedis

log = logging.getLogger(__name__)

Result = TypeVar("Result")

_SECONDS_FOR_A_READ, _SECONDS_FOR_A_WRITE = 1, 3
_SECONDS_BETWEEN_CHECKS = 0.5


class Watch:
    """Checks something again and again, and logs when it starts or stops to fail."""

    def __init__(self, name: str, check: Callable[[], Awaitable[object]]) -> None:
        self._name, self._check = name, check
        self.trouble: PagetrailError | None = None

    async def look(self) -> None:
        try:
            await self._check()
        except PagetrailError as error:
            self.report(error)
        else:
            if self.trouble:
                log.info("%s works again.", self._name)
            self.trouble = None

    def report(self, error: PagetrailError) -> None:
        if not self.trouble and isinstance(error, Unavailable):
            log.warning("%s %s fails until then.", error, self._name)
        elif str(error) != str(self.trouble) and not isinstance(error, Unavailable):
            log.error("%s fails: %s", self._name, error)
        self.trouble = error

    async def keep_looking(self) -> None:
        while True:
            await asyncio.sleep(_SECONDS_BETWEEN_CHECKS)
            await self.look()

    def require(self) -> None:
        if self.trouble:
            raise Unavailable(str(self.trouble))


class Backend:
    def __init__(self, settings: Settings) -> None:
        self.settings, self.has_kafka = settings, settings.names_kafka
        self.store = RedisStore(settings, waits=False)
        self.quick_store = RedisStore(settings, redis=Connection(settings.redis_url, _SECONDS_FOR_A_READ))
        self.intake: Intake = (ToKafka if self.has_kafka else ToRedis)(self.store, settings)
        self.reading, self.writing = (
            Watch("Reading lists", self._check_reading),
            Watch("Taking hits", self._check_writing),
        )
        self._refreshing = Watch("Following the site", partial(asyncio.to_thread, self._refresh))
        self.counters = Counter[str]()
        """On their way to `status`."""
        self._live: LiveRanker | None = None
        self._seen: object = None
        self._answerer: Answerer | None = None
        self._requests = Coalescer[Request, list[Recommendation]].in_loop(self._answer)
        self._hits = Coalescer[Sequence[Message], None](self._take)
        self._feedback = Coalescer[Counter[str], None].in_thread(self._count)

    async def start(self) -> None:
        """A server that is away may come. A wrong setting will not mend itself."""
        for begin in partial(asyncio.to_thread, self._refresh), partial(self.intake.take, []):
            with suppress(Unavailable):
                await begin()
        await asyncio.gather(self.reading.look(), self.writing.look())

    async def run(self) -> None:
        await asyncio.gather(self.reading.keep_looking(), self.writing.keep_looking(), self._keep_fresh())

    @property
    def view(self) -> View:
        if not self._live:
            raise Unavailable("The site has not been read from Redis yet.")
        return self._live.view

    def spell(self, page: str) -> str:
        """As the site does, if that is known yet."""
        return self._live.view.spell(page) if self._live else page

    def follow_catalogue(self) -> None:
        if self._live:
            self._live.follow_basis()

    def recommend(self, request: Request) -> Awaitable[list[Recommendation]]:
        self.reading.require()
        return self._requests.submit(request)

    async def recommend_many(self, requests: list[Request]) -> list[list[Recommendation]]:
        self.reading.require()
        return await asyncio.to_thread(self._answer, requests)

    async def take(self, messages: Sequence[Message]) -> None:
        self.writing.require()
        if messages:
            await self._in_time(self._hits.submit(messages))

    async def count(self, feedback: Counter[str]) -> None:
        self.reading.require()
        await self._feedback.submit(feedback)

    async def administer(self, work: Callable[[], Result], writes: bool = True) -> Result:
        """It may take long, so it is waited for only while the servers answer."""
        working = asyncio.ensure_future(asyncio.to_thread(work)) if self._is_up(writes) else None
        while working and not working.done() and self._is_up(writes):
            await asyncio.wait([working], timeout=_SECONDS_BETWEEN_CHECKS)
        if working and working.done():
            return working.result()
        if working:
            working.add_done_callback(lambda done: done.cancelled() or done.exception())
        raise Unavailable(str(self.reading.trouble or self.writing.trouble))

    def _is_up(self, for_writing: bool) -> bool:
        # A full Redis takes no hit, but it lets a user be forgotten and a page be hidden.
        return not self.reading.trouble and not (for_writing and self.has_kafka and self.writing.trouble)

    async def _in_time(self, writing: Awaitable[None]) -> None:
        try:
            await asyncio.wait_for(writing, _SECONDS_FOR_A_WRITE)
        except TimeoutError:
            where = (
                f"Kafka at {self.settings.kafka_brokers}" if self.has_kafka else f"Redis at {self.store.redis.address}"
            )
            raise Unavailable(
                f"{where} did not answer within {_SECONDS_FOR_A_WRITE} seconds. Check that it runs."
            ) from None

    def _answer(self, requests: list[Request]) -> list[list[Recommendation]]:
        if not self._answerer:
            raise Unavailable("The site has not been read from Redis yet.")
        try:
            return self._answerer.recommend(requests)
        except Unavailable as error:
            self.reading.report(error)  # So that a Redis which hangs holds the loop up only once.
            raise

    async def _take(self, batches: list[Sequence[Message]]) -> list[None]:
        if messages := list(chain.from_iterable(batches)):
            await self.intake.take(messages)
        if not all(batches):
            await self.intake.take([])
        return [None] * len(batches)

    def _count(self, feedback: list[Counter[str]]) -> list[None]:
        add_feedback(self.quick_store, day_of(now_ms()), sum(feedback, Counter()))
        return [None] * len(feedback)

    async def _check_writing(self) -> None:
        await self._in_time(self._hits.submit([]))

    async def _check_reading(self) -> None:
        store = self.quick_store
        await asyncio.to_thread(store.redis.call, "GET", store.keys.catalogue_token)
        if not self._live:
            await asyncio.to_thread(self._refresh)
        if counts := dict(self.counters):
            self.counters.clear()
            await asyncio.to_thread(store.redis.overfilling().run, "count", [store.keys.counters], counts=counts)

    async def _keep_fresh(self) -> None:
        """Rests in proportion to what fresh signals cost, so that they take a bounded share of the time."""
        while True:
            began = time.monotonic()
            if self._live and not self.reading.trouble:
                await self._refreshing.look()
            await asyncio.sleep(min(max(20 * (time.monotonic() - began), 0.25), 2.5 * SIGNALS_KEPT_SECONDS))

    def _refresh(self) -> None:
        if self._live:
            # The state alone does not tell of an expiry, or of counts that a failover has changed.
            if (seen := (self.quick_store.state(), time.monotonic() // SIGNALS_KEPT_SECONDS)) != self._seen:
                self._live.refresh()
                self._seen = seen
        else:
            live = LiveRanker(self.quick_store, self.settings)
            self._answerer = Answerer(self.quick_store, self.settings, live)
            self._answerer.recommend([Request("user", ["/a", "/b"])])  # It loads the kernels that only requests use.
            self._live = live
        # After a switch these take long to make, which would hold up the request that first needs them.
        _ = (model := self._live.view.ranker.model).population, model.member_numbers
