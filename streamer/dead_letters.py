"""Messages that cannot be read: where they go, and when there are too many to go on."""

import logging
import re
import time
from typing import NamedTuple

import orjson
from aiokafka import ConsumerRecord

from pagetrail.client.sender import Message, Sender
from pagetrail.core.fields import MAX_MESSAGE_BYTES
from pagetrail.core.urls import redacted
from pagetrail.settings import Settings

log = logging.getLogger(__name__)

_ADDRESS = re.compile(r'("ip"\s*:\s*")[^"]*')
_SECONDS_BETWEEN_WARNINGS = 10
# With this many rejects, and hardly a hit among them, the format must be wrong rather than the messages.
_REJECTS_BEFORE_ALARM = 100
_REJECTS_FOR_EACH_HIT = 99


class DeadLetter(NamedTuple):
    record: ConsumerRecord
    reason: str

    def encoded(self) -> Message:
        record = self.record
        text = (record.value or b"")[:MAX_MESSAGE_BYTES].decode(errors="backslashreplace")
        place = {"topic": record.topic, "partition": record.partition, "offset": record.offset}
        letter = {
            "reason": self.reason,
            **place,
            "timestamp": record.timestamp,
            "message": redacted(_ADDRESS.sub(r"\1", text)),
        }
        return f"{record.partition}:{record.offset}".encode(), orjson.dumps(letter)


class DeadLetters:
    def __init__(self, settings: Settings) -> None:
        self._settings, self.topic = settings, f"{settings.topic}-dead-letters"
        self._sender: Sender | None = None
        self._rejected = 0
        self._quiet_until = 0.0
        self.alarm: str | None = None
        """Set while nearly all messages fail. The offsets are held then, so that they can all be read again."""

    async def start(self) -> None:
        self._sender = await Sender.start(self._settings, self.topic, partitions=1)

    async def stop(self) -> None:
        if self._sender:
            await self._sender.stop()

    async def send(self, letters: list[DeadLetter], hits: int) -> None:
        """Called for every batch, with the number of hits that it also had."""
        self._rejected += len(letters)
        if len(letters) < _REJECTS_FOR_EACH_HIT * hits:
            self._rejected, self.alarm = 0, None
        if not letters:
            return
        assert self._sender
        await self._sender.send([letter.encoded() for letter in letters])
        record, reason = letters[0]
        example = f"partition {record.partition}, offset {record.offset}: {reason}"
        alarmed = self.alarm is not None
        if self._rejected >= _REJECTS_BEFORE_ALARM:
            self.alarm = f"Nearly all messages on {record.topic} are rejected, so the offsets are held. At {example}"
        if time.monotonic() >= self._quiet_until or (self.alarm and not alarmed):
            self._quiet_until = time.monotonic() + _SECONDS_BETWEEN_WARNINGS
            log.warning(self.alarm or f"Sent {len(letters):,} to {self.topic}. The first, at {example}")
