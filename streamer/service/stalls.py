"""Noticing a worker that keeps its partitions and no longer reads them.

aiokafka's heartbeats go on when its fetcher has died or a call of it never returns, so no other worker would take over.
"""

import asyncio
from collections.abc import Callable
from contextlib import suppress

from pagetrail.errors import PagetrailError
from pagetrail.settings import Settings
from streamer.service.consumer import HitConsumer
from streamer.service.partitions import Reader

SECONDS_BETWEEN_LOOKS = 15
_LOOKS = 4


class StallWatch:
    """It counts looks rather than time, so that a process that was paused is not taken for a stalled one."""

    def __init__(self, consumer: HitConsumer, settings: Settings, progress: Callable[[], object]) -> None:
        self._consumer, self._settings, self._progress = consumer, settings, progress
        self._seen: object = None
        self._looks = 0

    async def look(self) -> None:
        """Raises once Kafka has had messages for this worker for long, and it has made no progress."""
        before, self._seen = self._seen, await asyncio.to_thread(self._progress)
        self._looks = self._looks + 1 if before == self._seen and await self._has_unread() else 0
        if self._looks >= _LOOKS:
            raise PagetrailError(
                f"Kafka at {self._settings.kafka_brokers} has messages for this worker, which has read none for a "
                "minute. It ends, so that another can read them. Start it again: no hit is lost."
            )

    async def _has_unread(self) -> bool:
        """With a client of its own, since any other may be the one that hangs."""
        positions = self._consumer.positions
        with suppress(PagetrailError, TimeoutError):
            async with asyncio.timeout(SECONDS_BETWEEN_LOOKS), Reader(self._settings) as reader:
                return any(kept.stop > positions[each] for each, kept in (await reader.kept(positions)).items())
        return False
