"""`pagetrail dead-letters`, and its `replay`."""

from collections import Counter, deque
from collections.abc import Iterator
from datetime import UTC, datetime
from itertools import islice
from typing import Annotated

import numpy as np
from cyclopts import App, Parameter, validators

from pagetrail import clock
from pagetrail.core.hits import Hits
from pagetrail.readers.cleaning import Cleaner
from pagetrail.readers.gathering import Gathering
from pagetrail.readers.lines import LineReader
from pagetrail.readers.reasons import harmless, kind_of
from streamer import output
from streamer.commands.options import Given, settings_of
from streamer.intake import loading
from streamer.intake.summary import shortened
from streamer.operations.letter_reading import Letter, letters_in_file, letters_in_topic

_LETTERS_A_BATCH = 200
_YEAR_10000_MS = 253_402_300_800_000

app = App(name="dead-letters")


class Causes:
    """How many letters there are of each kind, and the last of them."""

    def __init__(self) -> None:
        self.counts = Counter[str]()
        self._examples: dict[str, str] = {}

    def add(self, letter: Letter, reason: str) -> None:
        kind = kind_of(reason)
        self.counts[kind] += 1
        self._examples[kind] = f"partition {letter.partition}, offset {letter.offset}: {shortened(reason)}"

    def show(self) -> None:
        if self.counts:
            rows = ([kind, f"{count:,}", self._examples[kind]] for kind, count in self.counts.most_common())
            output.print_table(["cause", "letters", "the last"], rows)


@app.default
def show(
    *,
    n: Annotated[int, Parameter(name="-n", validator=validators.Number(gte=0, lte=100_000))] = 20,
    json: bool = False,
    given: Given = None,
) -> None:
    """Show the newest messages that workers rejected, and count all by cause.

    Args:
        n: How many to show.
        json: Print all of them, one JSON object a line.
    """
    letters = letters_in_topic(settings_of(given))
    if json:
        for letter in letters:
            output.print_harmless_json({"kind": kind_of(letter.reason), **letter.model_dump()})
        return
    causes, newest = Causes(), deque[list[str]](maxlen=n)
    for letter in letters:
        causes.add(letter, letter.reason)
        cells = _when(letter.timestamp), letter.partition, letter.offset, letter.reason, letter.message
        newest.append([shortened(str(cell)) for cell in cells])
    if newest:
        output.print_table(["time (UTC)", "partition", "offset", "reason", "message"], newest)
        print()
    causes.show()
    if not causes.counts:
        output.say("There are no dead letters.")


@app.command
def replay(file: str | None = None, /, *, json: bool = False, given: Given = None) -> None:
    """Read the letters again, and publish those that are hits now. Doing so twice does no harm.

    Args:
        file: Lines of `dead-letters --json` that you have mended, in place of the topic. - is standard input.
        json: Print JSON.
    """
    settings, causes, published = settings_of(given), Causes(), 0
    letters = letters_in_file(file) if file else letters_in_topic(settings)

    reader, cleaner = LineReader(settings), Cleaner(settings, publishing=True)

    def batches() -> Iterator[Hits]:
        nonlocal published
        while some := list(islice(letters, _LETTERS_A_BATCH)):
            hits = _read_again(some, reader, cleaner, causes)
            published += len(hits)
            yield hits

    loading.publish(batches(), settings)
    if json:
        output.print_json({"published": published, "rejected": causes.counts.total(), "causes": causes.counts})
    else:
        print(f"Published {published:,} hits to {settings.topic}. Still rejected: {causes.counts.total():,}.")
        causes.show()


def _read_again(letters: list[Letter], reader: LineReader, cleaner: Cleaner, causes: Causes) -> Hits:
    parsed, gathering = reader.read_messages([letter.message.encode() for letter in letters]), Gathering(cleaner)
    # Never the time of the replay, or a second one would make new hits.
    now_ms = np.full(len(letters), clock.now_ms())
    dropped = gathering.add(parsed, now_ms, stamp_of=lambda row: letters[row].timestamp)
    for row, reason in sorted(dropped.items()):
        letter = letters[row]
        # A letter has only the start of a long message, and only the text of a binary one.
        was_changed = kind_of(letter.reason) in ("too_long", "binary") and row in parsed.dropped
        if reason.is_fault:
            causes.add(letter, letter.reason if was_changed else harmless(reason.text))
    return gathering.hits()


def _when(timestamp_ms: int | None) -> str:
    """A producer may have set any number."""
    if timestamp_ms is None or not 0 <= timestamp_ms < _YEAR_10000_MS:
        return ""
    return f"{datetime.fromtimestamp(timestamp_ms // 1000, UTC):%Y-%m-%d %H:%M:%S}"
