"""Dead letters as they are read back, from their topic or from a file."""

import asyncio
import sqlite3
import sys
from collections.abc import AsyncGenerator, Iterator
from contextlib import closing, nullcontext
from pathlib import Path
from typing import Any

import orjson
from aiokafka import ConsumerRecord
from pydantic import BaseModel, ValidationError, field_validator

from pagetrail.errors import MissingTopic, PagetrailError
from pagetrail.settings import Settings
from streamer.output import say
from streamer.service.dead_letters import dead_letter_topic
from streamer.service.partitions import Reader, partitions_of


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
    async def pieces() -> AsyncGenerator[list[ConsumerRecord]]:
        if not (partitions := await partitions_of(settings, [topic])):
            raise MissingTopic(
                f"Kafka at {settings.kafka_brokers} shows no topic {topic}. "
                "Check the setting topic, that a worker has run, and that you have the right to Read it."
            )
        async with Reader(settings) as reader:
            for partition in partitions:
                async for records in reader.read_all(partition, 1000):
                    yield records

    async def next_piece() -> list[ConsumerRecord] | None:
        return await anext(unread, None)

    unread = pieces()
    with asyncio.Runner() as runner:
        try:
            while (records := runner.run(next_piece())) is not None:
                yield from (record.value or b"" for record in records)
        finally:
            runner.get_loop().run_until_complete(unread.aclose())
