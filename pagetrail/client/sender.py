"""Sending many keyed messages at once, which costs a fraction of sending each."""

import asyncio
from collections import defaultdict
from collections.abc import Sequence
from functools import lru_cache
from typing import Self

from aiokafka import AIOKafkaProducer
from aiokafka.partitioner import murmur2

from pagetrail.client.kafka import ensure_topic, explained, start_producer
from pagetrail.settings import Settings

Message = tuple[bytes, bytes]
"""A key and a value."""

_key_hash = lru_cache(maxsize=2**16)(murmur2)


class Sender:
    def __init__(self, settings: Settings, topic: str, producer: AIOKafkaProducer) -> None:
        self._settings, self._topic, self._producer = settings, topic, producer

    @classmethod
    async def start(cls, settings: Settings, topic: str, partitions: int) -> Self:
        """Connect, and create the topic with that many partitions if there is none."""
        await ensure_topic(settings, topic, partitions)
        return cls(settings, topic, await start_producer(settings))

    async def stop(self) -> None:
        await self._producer.stop()

    async def send(self, messages: Sequence[Message]) -> None:
        """Returns once all of the topic's in-sync replicas have every message."""
        with explained(self._settings):
            partitions = len(await self._producer.partitions_for(self._topic))
            by_partition = defaultdict(list)
            for message in messages:
                # As Kafka's Java producer does it.
                by_partition[(_key_hash(message[0]) & 0x7FFFFFFF) % partitions].append(message)
            await asyncio.gather(*(self._send_to(*each) for each in by_partition.items()))

    async def _send_to(self, partition: int, messages: list[Message]) -> None:
        batch = self._producer.create_batch()
        for key, value in messages:
            while batch.append(key=key, value=value, timestamp=None) is None:
                await (await self._producer.send_batch(batch, self._topic, partition=partition))
                batch = self._producer.create_batch()
        await (await self._producer.send_batch(batch, self._topic, partition=partition))
