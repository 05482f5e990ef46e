"""Sending hits to Kafka from ordinary, blocking code."""

import asyncio
import atexit
import logging
import threading
from collections import deque
from collections.abc import Coroutine, Iterable, Sequence
from datetime import datetime
from math import ceil
from time import time as clock
from typing import Any, Self, TypeVar
from zoneinfo import ZoneInfo

from pagetrail.client.control import send_events, start_control_sender
from pagetrail.client.kafka import PARTITIONS
from pagetrail.client.sender import Message, Sender
from pagetrail.core.events import Event, Forget, Merge
from pagetrail.core.fields import FINE, STATUS_OF_CLASS, clean_address, clean_status, clean_user
from pagetrail.core.times import clean_time
from pagetrail.encoding import small_json
from pagetrail.errors import PagetrailError
from pagetrail.settings import load_settings

log = logging.getLogger(__name__)

Result = TypeVar("Result")
MAX_WAITING_HITS = 100_000
_LINGER_SECONDS = 0.01


def encode_hit(user: str, page: str, time_ms: int, status: int) -> Message:
    hit = {"user": user, "page": page, "time": time_ms / 1000}
    if status != FINE:
        hit["status"] = STATUS_OF_CLASS[status]
    return user.encode(), small_json(hit)


class Publisher:
    """Sends hits in the background, within about 10 ms. Safe to share between threads; create it after any fork.

    Hits wait in memory while Kafka is away, and are sent when it is back. `flush` and `close` raise if it is not.
    """

    def __init__(self, kafka_brokers: str | None = None, **settings: Any) -> None:
        resolved = load_settings(settings | ({"kafka_brokers": kafka_brokers} if kafka_brokers else {}))
        self._settings, self._zone = resolved, ZoneInfo(resolved.timezone)
        self._control: Sender | None = None
        self._waiting: deque[Message] = deque()
        self._sending = asyncio.Lock()
        self._closed = False
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, name="pagetrail-publisher", daemon=True)
        self._thread.start()
        try:
            self._sender = self._run(Sender.start(resolved, resolved.topic, PARTITIONS))
        except BaseException:
            self._stop_loop()
            raise
        self._background = asyncio.run_coroutine_threadsafe(self._keep_sending(), self._loop)
        atexit.register(self.close)

    def hit(
        self, user: str | int, page: str | int, time: float | str | datetime | None = None, status: int | None = None
    ) -> None:
        """Send one hit, which happened now unless `time` says otherwise. Raises BadHit if a worker would reject it."""
        now_ms = clock() * 1000
        time_ms = round(now_ms) if time is None else clean_time(time, self._zone, now_ms)
        self.send([encode_hit(clean_user(user), clean_address(page), time_ms, clean_status(status))])

    def forget(self, user: str | int, time: float | str | datetime | None = None) -> None:
        """Have the workers erase a user's hits up to now, or up to `time`, for good. Returns once Kafka has that."""
        now_ms = clock() * 1000
        self.tell([Forget(clean_user(user), ceil(now_ms) if time is None else clean_time(time, self._zone, now_ms))])

    def merge(self, visitor: str | int, user: str | int) -> None:
        """Have an anonymous visitor's hits, past and future, count as the user's. Returns once Kafka has that."""
        self.tell([Merge(clean_user(visitor), clean_user(user), round(clock() * 1000))])

    def send(self, messages: Iterable[Message]) -> None:
        """Send hits that are already encoded, each as a key and a value."""
        self._check_open()
        if len(self._waiting) >= MAX_WAITING_HITS:
            self.flush()
        self._waiting.extend(messages)

    def tell(self, events: Sequence[Event]) -> None:
        """Send forgets and merges that are already checked. Returns once Kafka has them."""

        async def tell() -> None:
            async with self._sending:
                self._control = self._control or await start_control_sender(self._settings)
            await send_events(self._control, events)

        self._check_open()
        self._run(tell())

    def flush(self) -> None:
        """Return once Kafka has every hit so far."""
        if not self._closed:
            self._run(self._send_waiting())

    def close(self) -> None:
        if self._closed:
            return
        self._closed = True
        atexit.unregister(self.close)
        self._background.cancel()
        try:
            self._run(self._send_waiting())
        finally:
            for sender in filter(None, [self._sender, self._control]):
                self._run(sender.stop())
            self._stop_loop()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _check_open(self) -> None:
        if self._closed:
            raise PagetrailError("This Publisher is closed.")

    async def _keep_sending(self) -> None:
        async def attempt() -> bool:
            try:
                await self._send_waiting()
            except PagetrailError as error:
                if not self._closed:
                    log.warning("%s Trying again with %d hits.", error, len(self._waiting))
                return False
            return True

        while True:
            await asyncio.sleep(_LINGER_SECONDS if await asyncio.shield(attempt()) else 1)

    async def _send_waiting(self) -> None:
        async with self._sending:
            messages = [self._waiting.popleft() for _ in range(len(self._waiting))]
            try:
                if messages:
                    await self._sender.send(messages)
            except BaseException:
                # Some may have arrived, but a hit that is sent twice counts once.
                self._waiting.extendleft(reversed(messages))
                raise

    def _run(self, work: Coroutine[Any, Any, Result]) -> Result:
        return asyncio.run_coroutine_threadsafe(work, self._loop).result()

    def _stop_loop(self) -> None:
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()
