"""Messages that cannot be read: where they go, and when there are too many to go on."""

import logging
import time
from typing import NamedTuple

import orjson
from aiokafka import ConsumerRecord

from pagetrail.client.messages import Message
from pagetrail.client.sender import Sender
from pagetrail.core.fields import MAX_MESSAGE_BYTES
from pagetrail.errors import MissingTopic, PagetrailError, Unavailable
from pagetrail.readers.reasons import harmless, kind_of
from pagetrail.settings import Settings

log = logging.getLogger(__name__)

_SECONDS_BETWEEN_WARNINGS = 10
_SECONDS_BETWEEN_TRIES = 10
# With this many rejects, and hardly a hit among them, the format must be wrong rather than the messages.
_REJECTS_BEFORE_ALARM = 100
_REJECTS_FOR_EACH_HIT = 99


def dead_letter_topic(settings: Settings) -> str:
    return f"{settings.topic}-dead-letters"


class DeadLetter(NamedTuple):
    record: ConsumerRecord
    reason: str

    @property
    def kind(self) -> str:
        return kind_of(self.reason)

    def encoded(self) -> Message:
        record = self.record
        text = (record.value or b"")[:MAX_MESSAGE_BYTES].decode(errors="backslashreplace")
        place = {"topic": record.topic, "partition": record.partition, "offset": record.offset}
        letter = {
            "reason": self.reason,
            **place,
            "timestamp": record.timestamp,
            "message": harmless(text),
        }
        return f"{record.partition}:{record.offset}".encode(), orjson.dumps(letter)


class DeadLetters:
    """Hits matter more than letters: while the topic is missing or not writable, there are only warnings."""

    def __init__(self, settings: Settings) -> None:
        self._settings, self.topic = settings, dead_letter_topic(settings)
        self._sender: Sender | None = None
        self._refusal, self._refused_until = "", 0.0
        self._rejected = 0
        self._quiet_until = 0.0
        self.alarm: str | None = None
        """Set while nearly all messages fail. The offsets are held then, so that they can all be read again."""

    async def start(self) -> None:
        try:
            await self._connected()
        except MissingTopic as error:
            log.warning("%s Until then, rejected messages are not kept.", error)

    async def stop(self) -> None:
        sender, self._sender = self._sender, None
        if sender:
            await sender.stop()

    async def send(self, letters: list[DeadLetter], hits: int) -> None:
        """Called for every batch, with the number of hits that it also had."""
        self._rejected += len(letters)
        if len(letters) < _REJECTS_FOR_EACH_HIT * hits:
            self._rejected, self.alarm = 0, None
        if not letters:
            return
        kept = await self._keep(letters)
        record, reason = letters[0]
        example = f"partition {record.partition}, offset {record.offset}: {reason}"
        alarmed = self.alarm is not None
        if self._rejected >= _REJECTS_BEFORE_ALARM:
            self.alarm = f"Nearly all messages on {record.topic} are rejected, so the offsets are held. At {example}"
        if time.monotonic() >= self._quiet_until or (self.alarm and not alarmed):
            self._quiet_until = time.monotonic() + _SECONDS_BETWEEN_WARNINGS
            done = f"Sent {len(letters):,} to {self.topic}" if kept else f"Dropped {len(letters):,} of {record.topic}"
            warning = self.alarm or f"{done}. The first, at {example}"
            log.warning(warning if kept else f"{warning}. {self._refusal}")

    async def _connected(self) -> Sender:
        self._sender = self._sender or await Sender.start(self._settings, self.topic, partitions=1)
        return self._sender

    async def _keep(self, letters: list[DeadLetter]) -> bool:
        if time.monotonic() < self._refused_until:
            return False
        try:
            await (await self._connected()).send([letter.encoded() for letter in letters])
        except PagetrailError as error:
            # The next try starts afresh, since the topic may have been deleted.
            await self.stop()
            if isinstance(error, Unavailable):
                raise
            self._refusal, self._refused_until = str(error), time.monotonic() + _SECONDS_BETWEEN_TRIES
            return False
        return True
