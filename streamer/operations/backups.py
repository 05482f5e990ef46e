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
import orjson
from aiokafka import TopicPartition

from pagetrail.client.control import control_topic
from pagetrail.clock import now_ms
from pagetrail.core.arrays import NO_LIMIT
from pagetrail.core.events import Event, Forget, Merge
from pagetrail.core.hits import Hits
from pagetrail.core.timelines import DAY_MS
from pagetrail.errors import PagetrailError, Unavailable
from pagetrail.settings import KEEPING, SHOWING, Settings
from pagetrail.store.catalogue import scan_keyed
from pagetrail.store.feedback import add_feedback, day_of, read_feedback
from pagetrail.store.notes import scan_notes
from pagetrail.store.records import page_texts, scan_timelines
from pagetrail.store.redis_shard import Span
from pagetrail.store.redis_store import RedisStore
from pagetrail.store.secrets import add_fingerprints, fingerprints
from pagetrail.store.site import record, values_of
from streamer.operations.backup_file import (
    BACKUP_FORMAT,
    Block,
    CataloguePart,
    Entry,
    FeedbackDay,
    Header,
    read_backup,
    write_backup,
)
from streamer.operations.cataloguing import catch_up_for_restore
from streamer.operations.recount import holding
from streamer.output import progress, say
from streamer.service.control import ControlTopic, events_in
from streamer.service.partitions import Reader, offset_name, partitions_of
from streamer.writing.identities import EVENTS_AT_ONCE, apply_directly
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
        hosts=sorted(store.hosts()),
        secret_fingerprints=fingerprints(store),
        positions=positions,
    )
    for notes in chain.from_iterable(map(scan_notes, store.shards)):
        yield from (event for user, note in notes.items() for event in note.events(user))
    yield from (CataloguePart(catalogue=part) for part in scan_keyed(store) if part)
    yield from (FeedbackDay(day=day, feedback=counts) for day, counts in read_feedback(store, day_of(now_ms())).items())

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
        entries = read_backup(path, name)
        header = next(entries)
        assert isinstance(header, Header)
        sites = [] if without_kafka else _sites_with_events(settings, header)
        pipeline = _open(store, settings, header)
        try:
            asyncio.run(_apply_topics(store, settings, sites))
            newer = set() if without_kafka else asyncio.run(catch_up_for_restore(store, settings))
            with progress("Restoring"):
                _add(store, pipeline, entries, newer)
        except Unavailable as error:
            raise Unavailable(f"{error} Only a part of the backup is restored, so run this again.") from None
    stored = store.positions()
    store.advance_offsets([Span(name, 0, *at) for name, at in header.positions.items() if name not in stored])
    if store.state().floor_ms > min(header.days, default=NO_LIMIT // DAY_MS) * DAY_MS:
        say("The backup has days that have expired here. To get those back, restore it into an empty site.")
    return hits


def _open(store: RedisStore, settings: Settings, header: Header) -> Pipeline:
    state, origin = store.state(), store.redis.call("HGET", store.keys.meta, "origin") or b""
    if state.hits and header.site not in (settings.site, origin.decode()):
        raise PagetrailError(
            f"The backup is of the site {header.site}, whose forgets and floor could erase hits of {settings.site}. "
            "Restore it into an empty site."
        )
    saved = settings.without(SHOWING | KEEPING).over(header.settings | orjson.loads(state.recorded.counting or b"{}"))
    if header.settings.get("keep_host") and not saved.keep_host:
        raise PagetrailError(
            "The backup's pages have their hosts, but keep_host is off here. Restore it into a site that keeps them, "
            "and then run `pagetrail rebuild --no-keep-host`."
        )
    record(store, saved, header.changed_ms)
    pipeline = Pipeline(store, settings)
    if not state.hits:
        store.redis.write("HSET", store.keys.meta, "origin", header.site)
    store.add_hosts(header.hosts)
    add_fingerprints(store, header.secret_fingerprints)
    for shard in store.shards:
        shard.raise_times(header.days, floor_ms=header.floor_ms, newest_ms=header.newest_ms)
    return pipeline


def _add(store: RedisStore, pipeline: Pipeline, entries: Iterator[Entry], newer_keys: set[str]) -> None:
    events: list[Event] = []
    for entry in chain(entries, [None]):
        if isinstance(entry, Forget | Merge):
            events.append(entry)
        elif events:
            apply_directly(store, events)
            events = []
        if isinstance(entry, CataloguePart):
            unknown = {key: each for key, each in entry.catalogue.items() if key not in newer_keys}
            store.catalogue.put_missing(unknown, now_ms())
        elif isinstance(entry, FeedbackDay):
            add_feedback(store, entry.day, entry.feedback, at_least=True)
        elif isinstance(entry, Block):
            pipeline.load(entry.hits, "dirty" if entry.listed else "stale")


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
