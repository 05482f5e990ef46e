"""Sending hits to Kafka from asyncio."""

import asyncio
import logging
from collections import deque
from collections.abc import Iterable, Sequence
from typing import Any, Self
from zoneinfo import ZoneInfo

from pagetrail.client.control import send_events, start_control_sender
from pagetrail.client.kafka import PARTITIONS
from pagetrail.client.messages import Message, Time, forget_of, hit_of, merge_of
from pagetrail.client.sender import Sender
from pagetrail.core.events import Event
from pagetrail.errors import PagetrailError
from pagetrail.settings import load_settings

log = logging.getLogger(__name__)

MAX_WAITING_HITS = 100_000
_LINGER_SECONDS = 0.01


class AsyncPublisher:
    """Sends hits in the background, within about 10 ms. It connects in `async with`, or else when it is first used.

    Hits wait in memory while Kafka is away, and are sent when it is back. `flush` and `close` raise if it is not.
    """

    def __init__(self, kafka_brokers: str | None = None, **settings: Any) -> None:
        self._settings = load_settings(settings | ({"kafka_brokers": kafka_brokers} if kafka_brokers else {}))
        self.zone = ZoneInfo(self._settings.timezone)
        self._sender: Sender | None = None
        self._control: Sender | None = None
        self._background: asyncio.Task[None] | None = None
        self._waiting: deque[Message] = deque()
        self._sending = asyncio.Lock()
        self.closed = False

    async def start(self) -> None:
        self.check_open()
        async with self._sending:
            if not self._sender:
                self._sender = await Sender.start(self._settings, self._settings.topic, PARTITIONS)
                self._background = asyncio.create_task(self._keep_sending())

    async def hit(self, user: str | int, page: str | int, time: Time = None, status: int | None = None) -> None:
        """Send one hit, which happened now unless `time` says otherwise. Raises BadHit if a worker would reject it."""
        message = hit_of(user, page, time, status, self.zone)
        if not self._sender:
            await self.start()
        if self.is_full:
            await self.flush()
        self.queue([message])

    async def forget(self, user: str | int, time: Time = None) -> None:
        """Have the workers erase a user's hits up to now, or up to `time`, for good. Returns once Kafka has that."""
        await self.tell([forget_of(user, time, self.zone)])

    async def merge(self, visitor: str | int, user: str | int) -> None:
        """Have an anonymous visitor's hits, past and future, count as the user's. Returns once Kafka has that."""
        await self.tell([merge_of(visitor, user)])

    @property
    def is_full(self) -> bool:
        return len(self._waiting) >= MAX_WAITING_HITS

    def queue(self, messages: Iterable[Message]) -> None:
        """Any thread may call this."""
        self.check_open()
        self._waiting.extend(messages)

    async def tell(self, events: Sequence[Event]) -> None:
        """Send forgets and merges that are already checked. Returns once Kafka has them."""
        self.check_open()
        async with self._sending:
            self._control = self._control or await start_control_sender(self._settings)
        await send_events(self._control, events)

    async def flush(self) -> None:
        """Return once Kafka has every hit so far."""
        async with self._sending:
            messages = [self._waiting.popleft() for _ in range(len(self._waiting))]
            try:
                if messages:
                    assert self._sender
                    await self._sender.send(messages)
            except BaseException:
                # Some may have arrived, but a hit that is sent twice counts once.
                self._waiting.extendleft(reversed(messages))
                raise

    async def close(self) -> None:
        if self.closed:
            return
        self.closed = True
        if self._background:
            self._background.cancel()
        try:
            await self.flush()
        finally:
            for sender in filter(None, [self._sender, self._control]):
                await sender.stop()

    async def __aenter__(self) -> Self:
        await self.start()
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.close()

    def check_open(self) -> None:
        if self.closed:
            raise PagetrailError("This Publisher is closed.")

    async def _keep_sending(self) -> None:
        async def attempt() -> bool:
            try:
                await self.flush()
            except PagetrailError as error:
                if not self.closed:
                    log.warning("%s Trying again with %d hits.", error, len(self._waiting))
                return False
            return True

        while True:
            await asyncio.sleep(_LINGER_SECONDS if await asyncio.shield(attempt()) else 1)
