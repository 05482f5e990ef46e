"""What Kafka knows of a site's workers."""

import asyncio
from contextlib import suppress
from typing import NamedTuple

from pagetrail.client.control import control_topic
from pagetrail.client.kafka import admin_client
from pagetrail.errors import PagetrailError, Unavailable
from pagetrail.settings import Settings
from streamer.service.partitions import Reader, offset_name, partitions_of


class Progress(NamedTuple):
    lag: int | None
    """Messages that no worker has taken in. None if there is no topic."""
    workers: int | None
    """The members of the consumer group. None without the right to see them."""


def progress_of(settings: Settings, offsets: dict[str, int], seconds: float) -> Progress:
    async def ask() -> Progress:
        async with asyncio.timeout(seconds):
            return Progress(await _lag(settings, offsets), await _workers(settings))

    try:
        return asyncio.run(ask())
    except TimeoutError:
        raise Unavailable(f"Kafka at {settings.kafka_brokers} did not answer in time.") from None


async def _lag(settings: Settings, offsets: dict[str, int]) -> int | None:
    control, read = control_topic(settings.site), {name.rpartition(":")[0] for name in offsets}
    # The topic that the site has read, unless it has read none, or also the one of the settings.
    topics = {control, *(read if read - {control} and settings.topic not in read else [settings.topic])}
    if not (partitions := await partitions_of(settings, topics)):
        return None
    async with Reader(settings) as reader:
        kept = await reader.kept(partitions)
    stored = {each: offsets.get(offset_name(each), 0) for each in kept}
    # An offset past the end is of an earlier topic.
    return sum(
        has.stop - (stored[each] if has.start <= stored[each] <= has.stop else has.start) for each, has in kept.items()
    )


async def _workers(settings: Settings) -> int | None:
    with suppress(PagetrailError):
        async with admin_client(settings) as admin:
            [reply] = await admin.describe_consumer_groups([settings.site])
            error, _, _, _, _, members, *_ = reply.groups[0]
            return None if error else len(members)
    return None
