"""Changing the catalogue from a command: through its topic, or straight where there is none."""

import asyncio
from collections.abc import Callable, Collection
from contextlib import AsyncExitStack, suppress
from math import inf

from pagetrail.client.control import control_topic
from pagetrail.clock import now_ms
from pagetrail.core.catalogue import Changes, Entry, joined, page_of, respelt_key
from pagetrail.errors import Full, PagetrailError
from pagetrail.readers.catalogue.entries import EntryCleaner
from pagetrail.settings import Settings
from pagetrail.store.catalogue import read_keyed
from pagetrail.store.leases import CATALOGUING, WITHDRAWING, leased
from pagetrail.store.redis_store import RedisStore
from pagetrail.store.site import with_recorded
from streamer.operations.telling import not_yet_on_kafka, on_kafka_only
from streamer.output import progress
from streamer.service.catalogue_topic import CatalogueTopic, catalogue_topic
from streamer.service.partitions import partitions_of
from streamer.writing.pipeline import Pipeline
from streamer.writing.withdrawals import reopen

Plan = Callable[[dict[str, Entry]], Changes]
"""From the catalogue as it is, by key, to what is wanted of it."""
Pages = Collection[str] | None
"""Those that a plan needs to know of, or None for all."""


def change_catalogue(store: RedisStore, settings: Settings, plan: Plan) -> Changes:
    """Ends with the stored lists in line. Returns what differed from before."""
    # A site's settings are not recorded until there is something to count with them.
    pipeline = Pipeline(store, Settings(site=settings.site)) if store.state().recorded.counting else None
    shown = set(pipeline.live.view.ranker.public.texts if pipeline else ())
    with progress("Changing the catalogue"):
        changes, trouble = tell_of_changes(store, settings, plan)
    if pipeline:
        with progress("Writing lists"):
            _settle(store, pipeline, shown)
    if trouble and (store.positions() or store.catalogue.positions()):
        raise not_yet_on_kafka(trouble)
    return changes


def tell_of_changes(
    store: RedisStore, settings: Settings, plan: Plan, pages: Pages = None, on_kafka: bool = True
) -> tuple[Changes, str | None]:
    """Also returns what kept the changes from Kafka, if anything did. Redis has them in any case."""
    with leased(store, CATALOGUING):
        if on_kafka:
            return asyncio.run(_tell(store, settings, plan, pages))
        return _put(store, plan, pages), None


def _put(store: RedisStore, plan: Plan, pages: Pages) -> Changes:
    store.catalogue.put(changes := _differences(store, plan, pages), now_ms())
    return changes


async def _tell(store: RedisStore, settings: Settings, plan: Plan, pages: Pages) -> tuple[Changes, str | None]:
    topics = [catalogue_topic(settings.site), control_topic(settings.site), settings.topic]
    async with AsyncExitStack() as stack:
        try:
            if not await partitions_of(settings, topics if store.state().recorded.counting else topics[:2]):
                raise PagetrailError(f"Kafka at {settings.kafka_brokers} has no topic {topics[0]}.")
            topic = await stack.enter_async_context(CatalogueTopic.opened(settings))
            await topic.catch_up(store)
            await topic.announce(store)
            await topic.catch_up(store)
            await topic.send(changes := _differences(store, plan, pages))
        except PagetrailError as error:
            return _put(store, plan, pages), str(error)
        try:
            await topic.catch_up(store)
        except PagetrailError as error:
            raise on_kafka_only(error) from None
    return changes, None


def _differences(store: RedisStore, plan: Plan, pages: Pages) -> Changes:
    table = read_keyed(store, pages)
    return {key: entry for key, entry in plan(table).items() if entry != table.get(key)}


def _settle(store: RedisStore, pipeline: Pipeline, shown_before: set[str]) -> None:
    with leased(store, WITHDRAWING):
        pipeline.live.refresh()
        if not shown_before.issuperset(pipeline.live.view.ranker.public.texts):
            reopen(store.overfilling(), pipeline.live, now_ms())
        for _ in pipeline.follow_catalogue(now_ms(), paced=False):
            pass
    # Not until no mark is left: new hits keep making some, and those stay while Redis is full.
    before, waiting = inf, _lists_waiting(store)
    while waiting < before:
        with suppress(Full):
            pipeline.tend()
        before, waiting = waiting, _lists_waiting(store)
    store.deliver_lists(wait=True)


def _lists_waiting(store: RedisStore) -> int:
    backlog = store.backlog()
    return backlog.stale_users + backlog.pages


def respell_catalogue(store: RedisStore, respelt: Callable[[str], str], keep_old: bool) -> None:
    """While hits have either spelling, a hidden page needs both. The next to reach the topic publishes this."""
    with leased(store, CATALOGUING):
        table, moved, old_keys = read_keyed(store), dict[str, Entry](), []
        for key, entry in sorted(table.items()):
            if (new_key := respelt_key(key, respelt(page_of(key)))) != key:
                moved[new_key] = joined(moved.get(new_key) or table.get(new_key) or entry, entry)
                old_keys.append(key)
        store.catalogue.put(moved, now_ms())
        if not keep_old:
            store.catalogue.put(dict.fromkeys(old_keys), now_ms())


async def catch_up_for_restore(store: RedisStore, settings: Settings) -> set[str]:
    """Returns the keys that the topic knows of. What it says of them is newer than any backup."""
    try:
        if not await partitions_of(settings, [catalogue_topic(settings.site)]):
            return set()
    except PagetrailError:  # A site without Kafka. For one with workers, the restore has already refused.
        return set()
    async with CatalogueTopic.opened(settings) as topic:
        await topic.catch_up(store)
        return await topic.keys(EntryCleaner(with_recorded(settings, store.state())))
