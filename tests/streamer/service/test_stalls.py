"""A consumer whose client has gone wrong, against a real Kafka."""

import asyncio
from contextlib import asynccontextmanager
from itertools import count

import pytest

from pagetrail.errors import PagetrailError
from pagetrail.readers.cleaning import Cleaner
from pagetrail.readers.gathering import Gathering
from pagetrail.settings import load_settings
from streamer.service.consumer import HitConsumer
from streamer.service.stalls import StallWatch
from tests.sites import message, visits

HITS = list(map(message, visits("u", "/a", "/b")))


@asynccontextmanager
async def consuming(settings):
    consumer = HitConsumer(settings)
    await consumer.start()
    try:
        await consumer.seek({})
        yield consumer
    finally:
        await consumer.stop()


async def look_often(consumer, settings, progress):
    watch = StallWatch(consumer, settings, progress)
    for _ in range(6):
        await watch.look()


def test_only_unread_messages_without_progress_are_a_stall(topic):
    async def check(settings):
        async with consuming(settings) as consumer:
            await look_often(consumer, settings, lambda: 0)
            await asyncio.to_thread(topic.produce, HITS)
            await look_often(consumer, settings, count().__next__)
            with pytest.raises(PagetrailError, match="has read none"):
                await look_often(consumer, settings, lambda: 0)

    asyncio.run(check(load_settings({})))


def test_a_fetch_ends_when_its_partitions_are_assigned_anew_and_the_group_has_no_offsets(topic):
    async def check(settings):
        async with consuming(settings) as consumer, asyncio.timeout(20):
            consumer._kafka._coordinator.request_rejoin()
            while await consumer.fetch(Gathering(Cleaner(settings)), 0):
                await asyncio.sleep(0.01)
            assert consumer.needs_seek

    asyncio.run(check(load_settings({})))
