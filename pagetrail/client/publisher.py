"""Sending hits to Kafka from ordinary, blocking code."""

import asyncio
import atexit
import threading
from collections.abc import Coroutine, Iterable, Sequence
from typing import Any, Self

from pagetrail.client.async_publisher import AsyncPublisher
from pagetrail.client.messages import Message, Time, forget_of, hit_of, merge_of
from pagetrail.core.events import Event


class Publisher:
    """Sends hits in the background, within about 10 ms. Safe to share between threads; create it after any fork.

    Hits wait in memory while Kafka is away, and are sent when it is back. `flush` and `close` raise if it is not.
    """

    def __init__(self, kafka_brokers: str | None = None, **settings: Any) -> None:
        self._own = AsyncPublisher(kafka_brokers, **settings)
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, name="pagetrail-publisher", daemon=True)
        self._thread.start()
        try:
            self._run(self._own.start())
        except BaseException:
            self._stop_loop()
            raise
        atexit.register(self.close)

    def hit(self, user: str | int, page: str | int, time: Time = None, status: int | None = None) -> None:
        """Send one hit, which happened now unless `time` says otherwise. Raises BadHit if a worker would reject it."""
        self.send([hit_of(user, page, time, status, self._own.zone)])

    def forget(self, user: str | int, time: Time = None) -> None:
        """Have the workers erase a user's hits up to now, or up to `time`, for good. Returns once Kafka has that."""
        self.tell([forget_of(user, time, self._own.zone)])

    def merge(self, visitor: str | int, user: str | int) -> None:
        """Have an anonymous visitor's hits, past and future, count as the user's. Returns once Kafka has that."""
        self.tell([merge_of(visitor, user)])

    def send(self, messages: Iterable[Message]) -> None:
        """Send hits that are already encoded, each as a key and a value."""
        if self._own.is_full:
            self.flush()
        self._own.queue(messages)

    def tell(self, events: Sequence[Event]) -> None:
        """Send forgets and merges that are already checked. Returns once Kafka has them."""
        self._own.check_open()
        self._run(self._own.tell(events))

    def flush(self) -> None:
        """Return once Kafka has every hit so far."""
        if not self._own.closed:
            self._run(self._own.flush())

    def close(self) -> None:
        if self._own.closed:
            return
        atexit.unregister(self.close)
        try:
            self._run(self._own.close())
        finally:
            self._stop_loop()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _run(self, work: Coroutine[Any, Any, None]) -> None:
        asyncio.run_coroutine_threadsafe(work, self._loop).result()

    def _stop_loop(self) -> None:
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()
