"""What publishers and workers share in talking to Kafka."""

import asyncio
import logging
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager

from aiokafka import AIOKafkaProducer
from aiokafka.admin import AIOKafkaAdminClient, NewTopic
from aiokafka.errors import KafkaConnectionError, KafkaError, TopicAlreadyExistsError, for_code

from pagetrail.errors import PagetrailError, Unavailable
from pagetrail.settings import Settings

PARTITIONS = 6
CONNECT_SECONDS = 10
_BROKER_DEFAULT = -1

# It logs every failed attempt, which in a program that has not set up logging would flood standard error.
logging.getLogger("aiokafka").addHandler(logging.NullHandler())


@contextmanager
def explained(settings: Settings) -> Iterator[None]:
    """Turn aiokafka's errors into one clear line."""
    try:
        yield
    except (KafkaConnectionError, OSError):
        raise Unavailable(
            f"Cannot reach Kafka at {settings.kafka_brokers}. Check that it runs, and kafka_brokers."
        ) from None
    except KafkaError as error:
        kind = Unavailable if error.retriable else PagetrailError
        raise kind(f"Kafka at {settings.kafka_brokers} failed: {error}") from None


@asynccontextmanager
async def admin_client(settings: Settings) -> AsyncIterator[AIOKafkaAdminClient]:
    admin = AIOKafkaAdminClient(bootstrap_servers=settings.kafka_brokers)
    try:
        with explained(settings):
            try:
                await asyncio.wait_for(admin.start(), CONNECT_SECONDS)
            except ValueError:
                raise PagetrailError(f"kafka_brokers is {settings.kafka_brokers!r}, not a list of host:port.") from None
            yield admin
    finally:
        await admin.close()


async def ensure_topic(settings: Settings, topic: str, partitions: int) -> None:
    async with admin_client(settings) as admin:
        if topic in await admin.list_topics():
            return
        wanted = NewTopic(topic, partitions, replication_factor=1)
        wanted.replication_factor = _BROKER_DEFAULT  # The constructor refuses this value, but brokers take it.
        for _, code, *message in (await admin.create_topics([wanted])).topic_errors:
            if code and for_code(code) is not TopicAlreadyExistsError:
                raise PagetrailError(
                    f"Kafka would not create the topic {topic}: {message[0] or for_code(code).message}"
                )


async def start_producer(settings: Settings) -> AIOKafkaProducer:
    producer = AIOKafkaProducer(bootstrap_servers=settings.kafka_brokers, acks="all", max_batch_size=512 * 1024)
    try:
        with explained(settings):
            await producer.start()
    except BaseException:
        await producer.stop()
        raise
    return producer
