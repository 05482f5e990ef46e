"""Telling a site of forgets and merges from a command: through the control topic, or straight where there is none."""

import asyncio
import time
from collections.abc import Sequence
from contextlib import AsyncExitStack, suppress
from math import ceil

from pagetrail.client.control import control_topic
from pagetrail.core.events import Event, Forget, Merge
from pagetrail.core.fields import clean_user
from pagetrail.core.notes import objection
from pagetrail.errors import Full, PagetrailError
from pagetrail.settings import Settings
from pagetrail.store.departures import drop_departed
from pagetrail.store.notes import read_notes
from pagetrail.store.records import read_in_groups, unpack
from pagetrail.store.redis_store import RedisStore
from streamer.output import say
from streamer.service.control import ControlTopic
from streamer.service.partitions import partitions_of
from streamer.writing.identities import apply_directly
from streamer.writing.pipeline import Pipeline


def forget(store: RedisStore, settings: Settings, users: Sequence[str]) -> int:
    """Returns how many hits they had."""
    events, hits = forgets_of(store, users)
    _tell(store, settings, events)
    return hits


def forgets_of(store: RedisStore, users: Sequence[str]) -> tuple[list[Forget], int]:
    """And how many hits those erase."""
    notes = read_notes(store, map(clean_user, users))
    owners = {user: note.link.user if note.link else user for user, note in notes.items()}
    hits, last_ms = 0, dict[str, int]()
    for some, records in read_in_groups(store, list({*owners, *owners.values()})):
        timelines = unpack(records)
        hits += len(timelines.time)
        last_ms |= zip(some, timelines.last_time.tolist())
    # A producer's clock may be ahead of this one.
    now_ms = ceil(time.time() * 1000)
    return [Forget(user, max(now_ms, last_ms[user], last_ms[owner])) for user, owner in owners.items()], hits


def merge(store: RedisStore, settings: Settings, visitor: str, user: str) -> None:
    event = Merge(clean_user(visitor), clean_user(user), round(time.time() * 1000))

    def check() -> None:
        if why := objection(event, read_notes(store, [visitor, user])):
            raise PagetrailError(f"Cannot merge {visitor} into {user}: {why}.")

    check()
    store.check_room()
    _tell(store, settings, [event])
    check()  # Another link may have been ahead of it on the topic.


def tell_of_events(store: RedisStore, settings: Settings, events: Sequence[Event]) -> str | None:
    """Returns what kept them from Kafka, if anything did. Redis has them in any case."""
    if trouble := asyncio.run(_through_kafka(store, settings, events)):
        apply_directly(store, events)
    return trouble


def _tell(store: RedisStore, settings: Settings, events: Sequence[Event]) -> None:
    trouble = tell_of_events(store, settings, events)
    _settle(store, settings)
    if trouble and store.positions():
        raise not_yet_on_kafka(trouble)


def not_yet_on_kafka(trouble: str) -> PagetrailError:
    return PagetrailError(
        f"Done in Redis, but not yet on Kafka, so a loss of Redis could undo it. {trouble} "
        "A worker will publish it when it can."
    )


def on_kafka_only(error: PagetrailError) -> PagetrailError:
    return PagetrailError(f"This is on Kafka, so workers will apply it, but this command could not. {error}")


async def _through_kafka(store: RedisStore, settings: Settings, events: Sequence[Event]) -> str | None:
    """Publish the events and catch up with the topic. Otherwise returns what was in the way."""
    has_site, topics = bool(store.state().recorded.counting), [control_topic(settings.site)]
    async with AsyncExitStack() as stack:
        try:
            # A name that neither Redis nor Kafka knows is misspelt. If only Kafka does, Redis was wiped.
            if not await partitions_of(settings, topics + [settings.topic] * has_site):
                raise PagetrailError(f"Kafka at {settings.kafka_brokers} has no topic {topics[0]}.")
            topic = await stack.enter_async_context(ControlTopic.opened(settings))
            await topic.send(events)
        except PagetrailError as error:
            if not has_site:
                raise PagetrailError(f"Redis at {store.redis.address} has no site named {settings.site}.") from None
            return str(error)
        try:
            if has_site:
                await topic.catch_up(store.overfilling())
            else:
                say(f"Redis has no site named {settings.site} now. This is on Kafka, and applies once a worker runs.")
        except PagetrailError as error:
            raise on_kafka_only(error) from None
    return None


def _settle(store: RedisStore, settings: Settings) -> None:
    if store.state().recorded.counting:
        drop_departed(store.overfilling())
        with suppress(Full):
            Pipeline(store, Settings(site=settings.site)).tend()
        store.deliver_lists(wait=True)
