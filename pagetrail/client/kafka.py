"""What publishers and workers share in talking to Kafka."""

import asyncio
import logging
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Mapping
from contextlib import asynccontextmanager, contextmanager
from typing import Any, TypeVar

from aiokafka import AIOKafkaProducer, errors
from aiokafka.admin import AIOKafkaAdminClient, NewTopic

from pagetrail.client.diagnosis import diagnosis
from pagetrail.client.security import security_options
from pagetrail.errors import MissingTopic, PagetrailError, Unavailable
from pagetrail.settings import Settings

PARTITIONS = 6
CONNECT_SECONDS = 10
# How soon a producer learns of added partitions.
METADATA_SECONDS = 30
_BROKER_DEFAULT = -1
# These come and go with a broker's restart, though aiokafka does not call them retriable. 13 is Kafka's network error.
_PASSING = (
    errors.KafkaTimeoutError,
    errors.BrokerNotAvailableError,
    errors.ReplicaNotAvailableError,
    errors.for_code(13),
)

Answer = TypeVar("Answer")

# It logs every failed attempt, which in a program that has not set up logging would flood standard error.
logging.getLogger("aiokafka").addHandler(logging.NullHandler())


def connection_options(settings: Settings) -> dict[str, Any]:
    """The keywords with which any aiokafka client reaches the brokers."""
    return {"bootstrap_servers": settings.kafka_brokers, **security_options(settings)}


@contextmanager
def explained(settings: Settings) -> Iterator[None]:
    """Turn aiokafka's errors into one clear line."""
    kafka = f"Kafka at {settings.kafka_brokers}"
    try:
        yield
    except (errors.KafkaConnectionError, OSError):
        raise Unavailable(f"Cannot reach {kafka}. Check that it runs, and kafka_brokers.") from None
    except errors.TopicAuthorizationFailedError as error:
        topic = error.args[0] if error.args else "in use"
        raise PagetrailError(
            f"{kafka} denies access to the topic {topic}. Grant Write to send to it, or Read to read it."
        ) from None
    except errors.GroupAuthorizationFailedError:
        raise PagetrailError(f"{kafka} denies access to the group {settings.site}. Grant Read on it.") from None
    except errors.KafkaError as error:
        kind = Unavailable if error.retriable or isinstance(error, _PASSING) else PagetrailError
        raise kind(f"{kafka} failed: {error}") from None


@asynccontextmanager
async def admin_client(settings: Settings) -> AsyncIterator[AIOKafkaAdminClient]:
    """Use this, or `ensure_topic`, before any other client: only this says why a connection is refused."""
    admin = AIOKafkaAdminClient(**connection_options(settings))
    try:
        with explained(settings):
            try:
                await asyncio.wait_for(admin.start(), CONNECT_SECONDS)
            except errors.KafkaConnectionError as error:
                raise await diagnosis(settings) or error from None
            except (OverflowError, ValueError):
                raise PagetrailError(f"kafka_brokers is {settings.kafka_brokers!r}, not a list of host:port.") from None
            yield admin
    finally:
        await admin.close()


def ask_kafka(
    settings: Settings, question: Callable[[AIOKafkaAdminClient], Awaitable[Answer]], seconds: float
) -> Answer:
    """From blocking code."""

    async def ask() -> Answer:
        async with asyncio.timeout(seconds), admin_client(settings) as admin:
            return await question(admin)

    try:
        return asyncio.run(ask())
    except TimeoutError:
        raise Unavailable(f"Kafka at {settings.kafka_brokers} did not answer in time.") from None


async def ensure_topic(
    settings: Settings, topic: str, partitions: int, config: Mapping[str, str] | None = None
) -> bool:
    """Returns whether it was created. One that this user has no rights on is hidden, and so is missing."""
    async with admin_client(settings) as admin:
        if topic in await admin.list_topics():
            return False
        wanted = NewTopic(topic, partitions, replication_factor=1, topic_configs=dict(config or {}))
        wanted.replication_factor = _BROKER_DEFAULT  # The constructor refuses this value, but brokers take it.
        [(_, code, *message)] = (await admin.create_topics([wanted])).topic_errors
        error = errors.for_code(code)
        if error.retriable:
            raise error(topic)
        if error not in (errors.NoError, errors.TopicAlreadyExistsError):
            why = (next(iter(message), None) or error.message).rstrip(".")
            shape = ", ".join(f"{name}={value}" for name, value in {"partitions": partitions, **(config or {})}.items())
            raise MissingTopic(
                f"Kafka at {settings.kafka_brokers} shows no topic {topic}, and would not create it: {why}. "
                f"Create it with {shape}, and grant Write to send to it or Read to read it."
            )
        return error is errors.NoError


async def start_producer(settings: Settings) -> AIOKafkaProducer:
    producer = AIOKafkaProducer(
        **connection_options(settings),
        acks="all",
        max_batch_size=512 * 1024,
        metadata_max_age_ms=METADATA_SECONDS * 1000,
    )
    try:
        with explained(settings):
            await producer.start()
    except BaseException:
        await producer.stop()
        raise
    return producer
