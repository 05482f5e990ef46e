"""From Kafka into the pipeline: go to the stored offsets, then fetch a batch, commit it, and advance them."""

import asyncio
import logging
import time
from collections import Counter

from pagetrail.client.control import control_topic
from pagetrail.errors import PagetrailError, Unavailable
from pagetrail.readers.gathering import Gathering
from pagetrail.readers.reasons import advice_on
from pagetrail.readers.survey import VIEWS_SURVEYED, Survey
from pagetrail.settings import Settings
from pagetrail.store.counters import REJECTED, SKIPPED
from pagetrail.store.redis_shard import Span
from pagetrail.store.redis_store import RedisStore
from streamer.intake.site_cleaner import site_cleaner
from streamer.monitoring.own import COMMITS, HITS
from streamer.service.catalogue import CatalogueKeeper
from streamer.service.chores import SECONDS_BEFORE_RETRY, Chores, rest
from streamer.service.consumer import CAUGHT_UP_MESSAGES, Batch, HitConsumer
from streamer.service.dead_letters import DeadLetters
from streamer.service.upkeep import Events

log = logging.getLogger(__name__)

# Lists that are put off wait for spare time, so a moment's delay under load must not count as a backlog.
_FALLEN_BEHIND_MESSAGES = 100_000
_SHORTEST_CYCLE_SECONDS = 0.015
_SECONDS_BETWEEN_WARNINGS = 10
_BUSY_WAIT_MS, _IDLE_WAIT_MS = 30, 300


class HitLoop:
    """Blocking work runs in threads, since Kafka's heartbeats share the event loop."""

    def __init__(
        self,
        store: RedisStore,
        settings: Settings,
        chores: Chores,
        events: Events,
        catalogue: CatalogueKeeper,
        until_idle: bool,
    ) -> None:
        self._store, self._settings, self._until_idle = store, settings, until_idle
        self._chores, self._events, self._catalogue = chores, events, catalogue
        site_cleaner(store, settings)  # It refuses another secret.
        # Once a site is under way, no visitor's request must be able to stop its workers.
        self._survey = Survey(settings) if store.state().hits_added < VIEWS_SURVEYED else None
        self.consumer, self.dead_letters = HitConsumer(settings), DeadLetters(settings)
        self._held: dict[str, Span] = {}
        self._read_up_to: dict[str, int] = {}
        self.hits, self._no_hit_yet = 0, ""
        self._steps, self._is_catching_up = 0, False

    async def run(self) -> bool:
        """Until it is stopped or, with `until_idle`, has read what the topic had at the start. True in that case."""
        goal, failed = await self.consumer.end_offsets() if self._until_idle else None, False
        said, said_at, is_first = "", 0.0, True
        while not self._chores.stopped.is_set():
            self._steps += 1
            try:
                if failed:
                    await asyncio.to_thread(self._chores.recover)
                self._held, failed = {}, False
                await self._catch_up()
                if first := await self.consumer.first_offsets(await asyncio.to_thread(self._store.positions)):
                    await asyncio.to_thread(self._store.advance_offsets, first)
                start = await self.consumer.seek(await asyncio.to_thread(self._store.positions))
                await asyncio.to_thread(self._store.advance_offsets, *start)
                self._read_up_to = {span.partition: span.end for span in start.spans}
                if is_first:
                    is_first, where = False, (self._settings.topic, self._settings.kafka_brokers)
                    log.info("Reading %s from %s into Redis at %s.", *where, self._store.redis.address)
                if await self._consume_assignment(goal):
                    return True
            except Unavailable as error:
                if str(error) != said or time.monotonic() - said_at > _SECONDS_BETWEEN_WARNINGS:
                    said, said_at = str(error), time.monotonic()
                    log.warning("%s Going back to the stored offsets.", error)
                failed = True
                await rest(SECONDS_BEFORE_RETRY, self._chores.stopped)
        return False

    async def _catch_up(self) -> None:
        """Before any hit, so that a forgotten user's are refused rather than taken in and removed again."""
        self._is_catching_up = True
        await self._events.catch_up()
        await self._catalogue.catch_up()
        self._is_catching_up = False

    def progress(self) -> object:
        """It changes with each batch and each try to get going, and as the topics that go first are read."""
        if not self._is_catching_up:
            return self._steps
        control = self._store.offsets().get(f"{control_topic(self._settings.site)}:0")
        return self._steps, control, self._store.catalogue.positions()

    async def _consume_assignment(self, goal: dict[str, int] | None) -> bool:
        """Fetch and commit, until the partitions change. True once at the goal's offsets."""
        cleaner = await asyncio.to_thread(site_cleaner, self._store, self._chores.pipeline.settings)
        committing: asyncio.Task[None] | None = None
        wait_ms = _BUSY_WAIT_MS
        try:
            while not (self._chores.stopped.is_set() or self.consumer.needs_seek):
                began = time.monotonic()
                batch = await self.consumer.fetch(Gathering(cleaner, self._survey), wait_ms)
                if self._survey:
                    self._survey.check(self._settings.topic)
                if committing:
                    await committing
                    if goal and await self._has_reached(goal):
                        return True
                if batch:
                    self._steps += bool(batch.spans)
                    self._note_backlog(batch.behind)
                    committing = asyncio.create_task(self._commit(batch))
                    wait_ms = _BUSY_WAIT_MS if batch.spans else _IDLE_WAIT_MS
                    # Fetching meanwhile gets through a backlog sooner, but would have a new hit wait for two commits.
                    if batch.behind <= CAUGHT_UP_MESSAGES:
                        await committing
                    # This lets the commit start, and a short pause lets more hits share the next one's fixed costs.
                    await asyncio.sleep(began + _SHORTEST_CYCLE_SECONDS - time.monotonic())
        finally:
            if committing:
                await committing
        return False

    def _note_backlog(self, behind: int) -> None:
        was_in_backlog = self._chores.in_backlog
        most = CAUGHT_UP_MESSAGES if was_in_backlog else _FALLEN_BEHIND_MESSAGES
        self._chores.in_backlog = self._until_idle or behind > most
        if was_in_backlog and not self._chores.in_backlog:
            self._chores.tend_now.set()

    async def _commit(self, batch: Batch) -> None:
        if len(batch.hits):
            with COMMITS.time():
                await asyncio.to_thread(self._chores.pipeline.add, batch.hits, write_lists=not self._chores.in_backlog)
            HITS.inc(len(batch.hits))
            self.hits += len(batch.hits)
        if batch.hits.links:
            await self._events.link(batch.hits.links)
        await self.dead_letters.send(batch.dead_letters, len(batch.hits))
        for span in batch.spans:
            self._read_up_to[span.partition] = span.end
            self._held[span.partition] = span._replace(start=self._held.get(span.partition, span).start)
        counters = Counter(REJECTED + letter.kind for letter in batch.dead_letters)
        counters.update({SKIPPED + kind: messages for kind, messages in batch.skipped.items()})
        spans: list[Span] = []
        await self._look_for_first_hit(batch)
        if not self._alarm:
            spans, self._held = list(self._held.values()), {}
        # Even with nothing to advance, this is how an idle worker learns that Redis has lost its writes.
        await asyncio.to_thread(self._store.advance_offsets, spans, counters)

    async def _look_for_first_hit(self, batch: Batch) -> None:
        """A new site that skips every message more likely has a wrong setting than no visitor."""
        if (
            self.hits
            or not (batch.skipped or self._no_hit_yet)
            or (await asyncio.to_thread(self._store.state)).hits_added
        ):
            self._no_hit_yet = ""
        elif not self._no_hit_yet:
            topic, advice = self._settings.topic, advice_on(batch.skipped)
            self._no_hit_yet = f"No message on {topic} has been a hit, so the offsets are held. {advice}"
            log.warning("%s `pagetrail worker --dry-run` shows examples.", self._no_hit_yet)

    @property
    def _alarm(self) -> str:
        """Why the offsets are held, so that all can be read again with other settings."""
        return self.dead_letters.alarm or self._no_hit_yet

    async def _has_reached(self, goal: dict[str, int]) -> bool:
        """Whether this worker has got that far in its partitions, and the other workers in theirs."""
        read = await asyncio.to_thread(self._store.offsets) | self._read_up_to
        if any(read.get(partition, 0) < end for partition, end in goal.items()):
            return False
        if self._alarm:
            raise PagetrailError(self._alarm)
        return True
