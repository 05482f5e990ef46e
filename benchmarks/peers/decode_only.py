"""The ceiling: aiokafka fetches, orjson decodes, and nothing else happens."""

import asyncio

import clock
import orjson
from aiokafka import AIOKafkaConsumer


async def decode():
    async with AIOKafkaConsumer(clock.topic, bootstrap_servers=clock.brokers, auto_offset_reset="earliest") as consumer:
        while True:
            for records in (await consumer.getmany(timeout_ms=1000, max_records=5000)).values():
                clock.count(len([orjson.loads(record.value) for record in records]))


if __name__ == "__main__":
    asyncio.run(decode())
