"""Saving all of a site that cannot be derived, and adding that to a site again."""

import asyncio
import shutil
import sys
import tempfile
from collections.abc import Generator, Iterator
from contextlib import ExitStack, closing
from functools import partial
from itertools import chain
from pathlib import Path

import numpy as np
from aiokafka import TopicPartition

from pagetrail.client.control import control_topic
from pagetrail.core.arrays import NO_LIMIT
from pagetrail.core.events import Event, Forget, Merge
from pagetrail.core.hits import Hits
from pagetrail.errors import PagetrailError
from pagetrail.settings import KEEPING, SHOWING, Settings
from pagetrail.store.notes import scan_notes
from pagetrail.store.records import page_texts, scan_timelines
from pagetrail.store.redis_shard import Span
from pagetrail.store.redis_store import RedisStore
from pagetrail.store.site import record, values_of
from streamer.operations.backup_file import BACKUP_FORMAT, Block, Entry, Header, Titles, read_backup, write_backup
from streamer.operations.recount import holding
from streamer.operations.telling import apply_directly
from streamer.output import progress
from streamer.service.control import EVENTS_AT_ONCE, ControlTopic, events_in
from streamer.service.partitions import Reader, offset_name, partitions_of
from streamer.writing.pipeline import Pipeline


def backup(store: RedisStore, settings: Settings, path: str) -> int:
    """Returns the number of hits in it."""
    hits = 0

    # The file is given its end only after this has made sure that no writer got in between.
    def entries() -> Generator[Entry]:
        nonlocal hits
        with holding(store, settings), progress("Saving"):
            hits = store.state().hits
            yield from _entries(store, settings.site)

    with closing(entries()) as unwritten:
        write_backup(path, unwritten)
    return hits


def _entries(store: RedisStore, site: str) -> Iterator[Entry]:
    state, positions = store.state(), store.positions()
    # A restore reads the control topic from its start.
    positions.pop(offset_name(TopicPartition(control_topic(site), 0)), None)
    yield Header(
        pagetrail_backup=BACKUP_FORMAT,
        site=site,
        settings=values_of(state.recorded),
        changed_ms=state.recorded.changed_ms,
        floor_ms=state.floor_ms,
        newest_ms=state.newest_ms,
        days=sorted({day for shard in store.shards for day in shard.days()}),
        positions=positions,
    )
    for notes in chain.from_iterable(map(scan_notes, store.shards)):
        yield from (event for user, note in notes.items() for event in note.events(user))
    for titles in store.redis.scan("HSCAN", store.keys.titles):
        yield Titles({page.decode(errors="replace"): title.decode(errors="replace") for page, title in titles.items()})

    # In the order in which a list passes through them.
    listed = {user for shard in store.shards for user in shard.marked_users("dirty", NO_LIMIT)}
    store.deliver_lists(wait=True)
    listed.update(chain.from_iterable(store.scan_lists(store.keys.user_list)))
    for users, timelines in scan_timelines(store):
        has_list = np.repeat([user in listed for user in users], timelines.lengths)
        for wanted in True, False:
            if len(hits := Hits.of(users, timelines.only(has_list == wanted), partial(page_texts, store))):
                yield Block(hits, wanted)


def restore(store: RedisStore, settings: Settings, name: str, without_kafka: bool) -> int:
    """Nothing is written until the whole file has been read once. Returns the number of hits in it."""
    with ExitStack() as stack:
        path = Path(name)
        if name == "-" or path.is_fifo():
            source = sys.stdin.buffer if name == "-" else stack.enter_context(path.open("rb"))
            path = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="pagetrail-")), "backup")
            with path.open("wb") as copy:
                shutil.copyfileobj(source, copy)
        with progress("Checking the backup"):
            hits = sum(len(entry.hits) for entry in read_backup(path, name) if isinstance(entry, Block))
        with progress("Restoring"):
            _restore(store, settings, read_backup(path, name), without_kafka)
    return hits


def _restore(store: RedisStore, settings: Settings, entries: Iterator[Entry], without_kafka: bool) -> None:
    header = next(entries)
    assert isinstance(header, Header)
    sites = [] if without_kafka else _sites_with_events(settings, header)
    # Another site's floor and settings could expire what this one has.
    own = header.site == settings.site or not store.state().hits
    saved = settings.without(SHOWING | KEEPING).over(header.settings)
    if header.settings.get("keep_host") and not saved.over(values_of(store.state().recorded)).keep_host:
        raise PagetrailError(
            "The backup's pages have their hosts, but keep_host is off here. Restore it into a site that keeps them, "
            "and then run `pagetrail rebuild --keep-host=false`."
        )
    if own:
        record(store, saved, header.changed_ms)
    pipeline = Pipeline(store, settings)
    for shard in store.shards:
        shard.raise_times(header.days, floor_ms=header.floor_ms * own, newest_ms=header.newest_ms)
    asyncio.run(_apply_topics(store, settings, sites))

    events: list[Event] = []
    for entry in chain(entries, [None]):
        if isinstance(entry, Forget | Merge):
            events.append(entry)
        elif events:
            apply_directly(store, events)
            events = []
        if isinstance(entry, Titles) and entry.titles:
            store.redis.write("HSET", store.keys.titles, *chain.from_iterable(entry.titles.items()))
        elif isinstance(entry, Block):
            pipeline.load(entry.hits, "dirty" if entry.listed else "stale")
    stored = store.positions()
    store.advance_offsets([Span(name, 0, *at) for name, at in header.positions.items() if name not in stored])


def _sites_with_events(settings: Settings, header: Header) -> list[str]:
    """This site and the backup's, if they have a control topic. It knows of the forgets since the backup was made."""
    sites = {control_topic(site): site for site in (settings.site, header.site)}
    try:
        found = {partition.topic for partition in asyncio.run(partitions_of(settings, sites))}
    except PagetrailError as error:
        if header.positions:
            raise PagetrailError(
                f"{error} Without Kafka, users who were forgotten after the backup would come back. "
                "To restore all the same, add --without-kafka."
            ) from None
        return []
    return [site for topic, site in sites.items() if topic in found]


async def _apply_topics(store: RedisStore, settings: Settings, sites: list[str]) -> None:
    for site in sites:
        if site == settings.site:
            async with ControlTopic.opened(settings) as topic:
                await topic.catch_up(store.overfilling())
            continue
        partition, events = TopicPartition(control_topic(site), 0), list[Event]()
        async with Reader(settings) as reader:
            async for records in reader.read_all(partition, EVENTS_AT_ONCE):
                events += events_in(records)
        apply_directly(store, events)
