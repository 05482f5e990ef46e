"""A worker's part in the catalogue: the Faust agent that applies its topic.

The agent is fed through a channel. Faust's own consumer keeps its offsets in Kafka, so it would not read again what
Redis has lost, and it needs a consumer group and topics that a worker may have no right to.
"""

import asyncio
import logging
import time
from collections.abc import AsyncIterable, Callable
from functools import partial
from typing import Any

import faust

from pagetrail.errors import PagetrailError, Unavailable
from pagetrail.settings import Settings
from pagetrail.store.leases import CATALOGUING, LEASE_SECONDS, new_token
from pagetrail.store.redis_store import RedisStore
from streamer.service.catalogue_topic import CatalogueTopic, Delivery, apply_delivery, catalogue_topic
from streamer.service.upkeep import OptionalTopic
from streamer.writing.pipeline import Pipeline

log = logging.getLogger(__name__)

_SECONDS_BETWEEN_TRIES = 30


class CatalogueKeeper:
    def __init__(self, app: faust.App, store: RedisStore, settings: Settings, pipeline: Callable[[], Pipeline]) -> None:
        self._store, self._settings, self._pipeline = store, settings, pipeline
        self._token = new_token()
        self._refused_until = 0.0
        self._channel: Any = app.channel()  # It carries any value, though it is typed for events.
        app.agent(self._channel, name="catalogue")(self._agent)
        self._topic = OptionalTopic(
            partial(CatalogueTopic.opened, settings, self._hand_to_agent),
            self._follow,
            f"Without {catalogue_topic(settings.site)}, the catalogue is kept only in Redis.",
        )

    async def _agent(self, deliveries: AsyncIterable[tuple[Delivery, asyncio.Future[bool]]]) -> None:
        """Apply the messages of the catalogue's topic."""
        async for delivery, outcome in deliveries:
            # The pipeline remembers how the site spells pages, also while Redis does not.
            applying = asyncio.to_thread(apply_delivery, self._store, self._pipeline().settings, delivery)
            # An error goes to whoever waits. Faust would log it, start the agent again, and leave them waiting.
            [result] = await asyncio.gather(applying, return_exceptions=True)
            if outcome.cancelled():
                continue
            if isinstance(result, BaseException):
                outcome.set_exception(result)
            else:
                outcome.set_result(result)

    async def _hand_to_agent(self, delivery: Delivery) -> bool:
        outcome: asyncio.Future[bool] = asyncio.get_running_loop().create_future()
        await self._channel.put((delivery, outcome))
        return await outcome

    async def catch_up(self) -> None:
        await self._topic.catch_up()

    async def _follow(self, topic: CatalogueTopic) -> None:
        await topic.catch_up(self._store)
        if time.monotonic() < self._refused_until or not await asyncio.to_thread(self._store.catalogue.unannounced):
            return
        if await asyncio.to_thread(self._store.lease, CATALOGUING, self._token, LEASE_SECONDS):
            try:
                await topic.announce(self._store)
                self._refused_until = 0.0
            except Unavailable:
                raise
            except PagetrailError as error:  # A worker that may only read the topic goes on doing that.
                if not self._refused_until:
                    log.warning("%s What was changed in the catalogue without Kafka is kept only in Redis.", error)
                self._refused_until = time.monotonic() + _SECONDS_BETWEEN_TRIES
            finally:
                await asyncio.to_thread(self._store.renew, CATALOGUING, self._token, 0)

    async def stop(self) -> None:
        await self._topic.stop()
