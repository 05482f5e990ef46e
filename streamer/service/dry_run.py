"""Showing how a topic's messages would be read. It joins no group, and writes to neither Kafka nor Redis."""

from collections.abc import Iterator
from typing import Any

from aiokafka import ConsumerRecord

from pagetrail.core.fields import STATUS_OF_CLASS
from pagetrail.errors import MissingTopic, PagetrailError
from pagetrail.readers.cleaning import Cleaner
from pagetrail.readers.gathering import Gathering
from pagetrail.readers.lines import LineReader
from pagetrail.readers.names import mapping_of
from pagetrail.readers.reasons import harmless
from pagetrail.readers.survey import Survey
from pagetrail.settings import Settings
from streamer.intake.summary import Summary, shortened
from streamer.service.consumer import gather
from streamer.service.partitions import Reader, offset_name, partitions_of

MESSAGES_SAMPLED = 1000


async def newest_records(settings: Settings) -> list[ConsumerRecord]:
    if not (partitions := await partitions_of(settings, [settings.topic])):
        raise MissingTopic(
            f"Kafka at {settings.kafka_brokers} shows no topic {settings.topic}. Check the setting topic."
        )
    records: list[ConsumerRecord] = []
    async with Reader(settings) as reader:
        filled = {each: kept for each, kept in (await reader.kept(partitions)).items() if kept}
        for partition, kept in filled.items():
            offset = kept[-max(MESSAGES_SAMPLED // len(filled), 1) :].start
            while offset < kept.stop:
                some, offset = await reader.read(partition, offset, kept.stop - offset)
                records += some
    if not records:
        raise PagetrailError(f"{settings.topic} has no messages to try.")
    return sorted(records, key=lambda record: record.timestamp)


class Trial:
    def __init__(self, settings: Settings) -> None:
        self._cleaner, self._reader = Cleaner(settings), LineReader(settings)
        self.summary, self.survey = Summary("messages"), Survey(settings)
        self.unmet_mapping = {field: path for field, path in mapping_of(settings).items() if path}

    def outcomes(self, records: list[ConsumerRecord]) -> Iterator[dict[str, Any]]:
        for record in records:
            gathering, value = Gathering(self._cleaner, self.survey), record.value or b""
            parsed = self._reader.read_messages([value])
            dropped, hits = gather([record], parsed, gathering), gathering.hits()
            for field, column in (each for table in parsed.tables for each in table.columns.items()):
                if not isinstance(column, list) or column != [None]:
                    self.unmet_mapping.pop(field, None)
            text = value[:1000].decode(errors="backslashreplace")
            self.summary.add(offset_name(record), record.offset, 1, parsed, dropped, [text].__getitem__)
            outcome = {"partition": record.partition, "offset": record.offset, "message": shortened(harmless(text))}
            if dropped:
                outcome["rejected" if dropped[0].is_fault else "skipped"] = dropped[0].kind
                outcome["reason"] = shortened(harmless(dropped[0].text))
            else:
                hit = hits.users[0], hits.pages[0], int(hits.time[0]) / 1000, STATUS_OF_CLASS[hits.status[0]]
                outcome["hit"] = dict(zip(("user", "page", "time", "status"), hit))
            if hits.links:
                outcome["merges"] = {"visitor": hits.links[0].visitor, "into": hits.links[0].user}
            yield outcome
