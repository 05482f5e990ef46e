"""A topic as other programs than Pagetrail see it."""

import asyncio
from dataclasses import dataclass

from aiokafka import AIOKafkaConsumer, AIOKafkaProducer, TopicPartition
from aiokafka.admin import RecordsToDelete

from pagetrail.client.kafka import PARTITIONS, admin_client, ensure_topic
from pagetrail.settings import Settings


@dataclass
class Topic:
    brokers: str
    name: str

    def produce(self, values, partition=None, timestamp_ms=None, key=None, abort=False, **options):
        """Without keys, so that each message goes to a partition at random."""

        async def produce():
            await ensure_topic(Settings(kafka_brokers=self.brokers), self.name, PARTITIONS)
            async with AIOKafkaProducer(bootstrap_servers=self.brokers, acks="all", linger_ms=5, **options) as producer:
                if "transactional_id" in options:
                    await producer.begin_transaction()
                sent = [
                    await producer.send(
                        self.name, value, key or (b"" if value is None else None), partition, timestamp_ms
                    )
                    for value in values
                ]
                await asyncio.gather(*sent)
                if "transactional_id" in options:
                    await (producer.abort_transaction() if abort else producer.commit_transaction())

        asyncio.run(produce())

    def records(self, suffix=""):
        async def read():
            async with AIOKafkaConsumer(
                self.name + suffix, bootstrap_servers=self.brokers, auto_offset_reset="earliest", fetch_max_wait_ms=20
            ) as consumer:
                total = sum((await consumer.end_offsets(list(consumer.assignment()))).values())
                return [await consumer.getone() for _ in range(total)]

        return asyncio.run(read())

    def delete(self):
        async def delete():
            async with admin_client(Settings(kafka_brokers=self.brokers)) as admin:
                await admin.delete_topics([self.name])
                while self.name in await admin.list_topics():
                    await asyncio.sleep(0.01)

        asyncio.run(delete())

    def drop_before(self, offset, partition=0):
        """As Kafka's own retention does."""

        async def drop():
            async with admin_client(Settings(kafka_brokers=self.brokers)) as admin:
                await admin.delete_records({TopicPartition(self.name, partition): RecordsToDelete(offset)})

        asyncio.run(drop())

    def readers(self, group):
        async def read():
            async with admin_client(Settings(kafka_brokers=self.brokers)) as admin:
                [[(_, _, state, _, _, members, *_)]] = [
                    each.groups for each in await admin.describe_consumer_groups([group])
                ]
                return len(members) if state == "Stable" else 0

        return asyncio.run(read())

    def committed(self, group):
        async def read():
            async with admin_client(Settings(kafka_brokers=self.brokers)) as admin:
                partitions = [TopicPartition(self.name, each) for each in range(PARTITIONS)]
                offsets = await admin.list_consumer_group_offsets(group, partitions=partitions)
                return sum(max(each.offset, 0) for each in offsets.values())

        return asyncio.run(read())
