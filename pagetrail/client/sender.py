"""Sending many keyed messages at once, which costs a fraction of sending each."""

import asyncio
from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Self

from aiokafka import AIOKafkaProducer
from aiokafka.partitioner import murmur2
from aiokafka.producer.message_accumulator import BatchBuilder

from pagetrail.client.kafka import ensure_topic, explained, start_producer
from pagetrail.client.messages import Message
from pagetrail.errors import Unavailable
from pagetrail.settings import Settings

_key_hash = lru_cache(maxsize=2**16)(murmur2)


class Sender:
    def __init__(self, settings: Settings, topic: str, producer: AIOKafkaProducer) -> None:
        self._settings, self._topic, self._producer = settings, topic, producer

    @classmethod
    async def start(
        cls, settings: Settings, topic: str, partitions: int, config: Mapping[str, str] | None = None
    ) -> Self:
        """Connect, and create the topic with that many partitions and that config if there is none."""
        await ensure_topic(settings, topic, partitions, config)
        return cls(settings, topic, await start_producer(settings))

    async def stop(self) -> None:
        await self._producer.stop()

    async def check(self) -> None:
        """Raises Unavailable unless a broker answers."""
        with explained(self._settings):
            if not await self._producer.client.force_metadata_update():
                raise ConnectionError

    async def send(self, messages: Sequence[Message], partition: int | None = None) -> None:
        """To the given partition, or else by key. Returns once all in-sync replicas have every message."""
        with explained(self._settings):
            partitions = len(await self._producer.partitions_for(self._topic))
            by_partition = defaultdict(list)
            for message in messages:
                # As Kafka's Java producer does it.
                chosen = (_key_hash(message[0]) & 0x7FFFFFFF) % partitions if partition is None else partition
                by_partition[chosen].append(message)
            # All end before an error is raised, so that a retry does not queue up behind what is left of this attempt.
            sending = (self._send_to(*each) for each in by_partition.items())
            for error in filter(None, await asyncio.gather(*sending, return_exceptions=True)):
                raise error

    async def _send_to(self, partition: int, messages: list[Message]) -> None:
        batch = self._producer.create_batch()
        for key, value in messages:
            while batch.append(key=key, value=value, timestamp=None) is None:
                await self._deliver(batch, partition)
                batch = self._producer.create_batch()
        await self._deliver(batch, partition)

    async def _deliver(self, batch: BatchBuilder, partition: int) -> None:
        # aiokafka only asserts this. A broker that lags behind may not know of a partition that was just added.
        if partition not in await self._producer.partitions_for(self._topic):
            raise Unavailable(f"Kafka at {self._settings.kafka_brokers} has no partition {partition} of {self._topic}.")
        await (await self._producer.send_batch(batch, self._topic, partition=partition))
