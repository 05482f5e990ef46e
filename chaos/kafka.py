"""The harness's own view of Kafka, as blocking calls that outlast an outage."""

import asyncio
import threading
import time
from collections import defaultdict

from aiokafka import AIOKafkaConsumer, AIOKafkaProducer, TopicPartition
from aiokafka.admin import AIOKafkaAdminClient, NewPartitions, NewTopic
from aiokafka.errors import KafkaError

_PATIENCE_SECONDS = 90


class Kafka:
    def __init__(self, brokers):
        self._brokers = brokers
        self._values, self._next = defaultdict(list), {}
        self._loop = asyncio.new_event_loop()
        threading.Thread(target=self._loop.run_forever, daemon=True).start()
        self._producer = self._run(self._start_producer)

    def close(self):
        self._run(self._producer.stop)
        self._loop.call_soon_threadsafe(self._loop.stop)

    def create(self, topic, partitions):
        self._ask(lambda admin: admin.create_topics([NewTopic(topic, partitions, 1)]))

    def partitions(self, topic):
        return len(self._ask(lambda admin: admin.describe_topics([topic]))[0]["partitions"])

    def add_partition(self, topic):
        wanted = self.partitions(topic) + 1
        self._ask(lambda admin: admin.create_partitions({topic: NewPartitions(wanted)}))

    def members(self, group):
        """How many there are, or None during a rebalance."""
        [answer] = self._ask(lambda admin: admin.describe_consumer_groups([group]))
        _, _, state, _, _, members, *_ = answer.groups[0]
        return len(members) if state in ("Stable", "Empty") else None

    def send(self, topic, messages):
        async def send():
            await asyncio.gather(*[await self._producer.send(topic, value, key) for key, value in messages])

        self._run(send)

    def read(self, *topics):
        """Each topic's values, which are in order within a partition, and the end of each "topic:partition"."""
        partitions = [TopicPartition(topic, number) for topic in topics for number in range(self.partitions(topic))]

        async def read():
            async with AIOKafkaConsumer(bootstrap_servers=self._brokers, fetch_max_wait_ms=20) as consumer:
                consumer.assign(partitions)
                for each in partitions:
                    consumer.seek(each, self._next.setdefault(each, 0))
                ends = await consumer.end_offsets(partitions)
                while any(self._next[each] < ends[each] for each in partitions):
                    for each, records in (await consumer.getmany(timeout_ms=100)).items():
                        self._values[each.topic] += [record.value for record in records]
                        self._next[each] = records[-1].offset + 1

        self._run(read)
        return self._values, {f"{each.topic}:{each.partition}": self._next[each] for each in partitions}

    async def _start_producer(self):
        # With fresh metadata, it uses an added partition at once.
        producer = AIOKafkaProducer(bootstrap_servers=self._brokers, acks="all", linger_ms=5, metadata_max_age_ms=1000)
        await producer.start()
        return producer

    def _ask(self, question):
        async def ask():
            admin = AIOKafkaAdminClient(bootstrap_servers=self._brokers)
            try:
                await admin.start()
                return await question(admin)
            finally:
                await admin.close()

        return self._run(ask)

    def _run(self, work):
        deadline = time.monotonic() + _PATIENCE_SECONDS
        while True:
            try:
                return asyncio.run_coroutine_threadsafe(work(), self._loop).result(_PATIENCE_SECONDS)
            except KafkaError:
                if time.monotonic() > deadline:
                    raise
                time.sleep(0.2)
