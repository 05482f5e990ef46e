"""What Kafka knows of a site's workers."""

from contextlib import suppress
from typing import NamedTuple

from aiokafka.admin import AIOKafkaAdminClient

from pagetrail.client.control import control_topic
from pagetrail.client.kafka import ask_kafka, explained
from pagetrail.errors import PagetrailError
from pagetrail.settings import Settings
from streamer.service.partitions import Reader, offset_name, partitions_known_to


class Progress(NamedTuple):
    lag: int | None
    """Messages that no worker has taken in. None if there is no topic."""
    workers: int | None
    """The members of the consumer group. None without the right to see them."""


def progress_of(settings: Settings, offsets: dict[str, int], seconds: float) -> Progress:
    async def ask(admin: AIOKafkaAdminClient) -> Progress:
        return Progress(await _lag(admin, settings, offsets), await _workers(admin, settings))

    return ask_kafka(settings, ask, seconds)


async def _lag(admin: AIOKafkaAdminClient, settings: Settings, offsets: dict[str, int]) -> int | None:
    control, read = control_topic(settings.site), {name.rpartition(":")[0] for name in offsets}
    # The topic that the site has read, unless it has read none, or also the one of the settings.
    topics = {control, *(read if read - {control} and settings.topic not in read else [settings.topic])}
    if not (partitions := await partitions_known_to(admin, topics)):
        return None
    async with Reader(settings) as reader:
        kept = await reader.kept(partitions)
    stored = {each: offsets.get(offset_name(each), 0) for each in kept}
    # An offset past the end is of an earlier topic.
    return sum(
        has.stop - (stored[each] if has.start <= stored[each] <= has.stop else has.start) for each, has in kept.items()
    )


async def _workers(admin: AIOKafkaAdminClient, settings: Settings) -> int | None:
    with suppress(PagetrailError), explained(settings):
        [reply] = await admin.describe_consumer_groups([settings.site])
        error, _, _, _, _, members, *_ = reply.groups[0]
        return None if error else len(members)
    return None
