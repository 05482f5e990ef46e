"""Dead letters as they are read back, from their topic or from a file."""

import asyncio
import sqlite3
import sys
import time
from collections.abc import Iterator
from contextlib import closing, nullcontext, suppress
from pathlib import Path
from typing import Any

import orjson
from aiokafka import AIOKafkaConsumer
from pydantic import BaseModel, ValidationError, field_validator

from pagetrail.client.kafka import admin_client, connection_options, explained
from pagetrail.errors import MissingTopic, PagetrailError
from pagetrail.settings import Settings
from streamer.dead_letters import dead_letter_topic
from streamer.output import say

_SECONDS_WITHOUT_PROGRESS = 30


class Letter(BaseModel):
    reason: str
    topic: str
    partition: int
    offset: int
    timestamp: int | None
    """The original record's, in Unix milliseconds."""
    message: str

    @field_validator("message", mode="before")
    @classmethod
    def _as_text(cls, message: Any) -> Any:
        """Whoever mends a letter may write the hit as an object, which saves escaping its quotes."""
        return orjson.dumps(message).decode() if isinstance(message, dict) else message


def letters_in_file(path: str) -> Iterator[Letter]:
    try:
        with nullcontext(sys.stdin.buffer) if path == "-" else Path(path).open("rb") as lines:
            for number, line in enumerate(lines, 1):
                if text := line.decode("utf-8-sig", "replace").strip():
                    yield _letter_at(f"{path}:{number}", text)
    except OSError as error:
        raise PagetrailError(f"Cannot read {path}: {error.strerror}.") from None


def _letter_at(place: str, text: str) -> Letter:
    try:
        return Letter.model_validate_json(text)
    except ValidationError as error:
        problem = error.errors()[0]
        fault = ": ".join([*map(str, problem["loc"]), problem["msg"]])
        raise PagetrailError(f"{place} is not a line of `dead-letters --json` ({fault}). Mend it.") from None


def letters_in_topic(settings: Settings) -> Iterator[Letter]:
    """Those that are there now, oldest first, and each only once."""
    topic, strangers = dead_letter_topic(settings), 0
    # A database without a name is a temporary file, so memory does not grow with the letters.
    with closing(sqlite3.connect("")) as seen:
        seen.execute("CREATE TABLE seen (place TEXT PRIMARY KEY) WITHOUT ROWID")
        for value in _values(settings, topic):
            try:
                letter = Letter.model_validate_json(value)
            except ValidationError:
                strangers += 1
                continue
            place = f"{letter.topic} {letter.partition} {letter.offset} {letter.timestamp}"
            if seen.execute("INSERT OR IGNORE INTO seen VALUES (?)", [place]).rowcount:
                yield letter
    if strangers:
        say(f"Messages on {topic} that are no dead letters, and were skipped: {strangers:,}")


def _values(settings: Settings, topic: str) -> Iterator[bytes]:
    with asyncio.Runner() as runner, explained(settings):
        consumer = runner.run(_consumer_of(settings, topic))
        try:
            runner.run(consumer.start())
            ends = runner.run(consumer.end_offsets(list(consumer.assignment())))
            heard = time.monotonic()
            while unread := [each for each, end in ends.items() if runner.run(consumer.position(each)) < end]:
                if time.monotonic() - heard > _SECONDS_WITHOUT_PROGRESS:
                    raise TimeoutError
                for records in runner.run(consumer.getmany(*unread, timeout_ms=500, max_records=1000)).values():
                    yield from (record.value or b"" for record in records)
                    heard = time.monotonic()
        finally:
            # aiokafka can let the cancellation of its own task escape.
            with suppress(asyncio.CancelledError):
                runner.run(consumer.stop())


async def _consumer_of(settings: Settings, topic: str) -> AIOKafkaConsumer:
    """It is in no group, so reading changes nothing and needs no right on one."""
    async with admin_client(settings) as admin:
        if topic not in await admin.list_topics():
            raise MissingTopic(
                f"Kafka at {settings.kafka_brokers} shows no topic {topic}. "
                "Check the setting topic, that a worker has run, and that you have the right to Read it."
            )
    return AIOKafkaConsumer(topic, **connection_options(settings), auto_offset_reset="earliest", fetch_max_wait_ms=100)
