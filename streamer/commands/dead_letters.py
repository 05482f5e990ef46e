"""`pagetrail dead-letters`, and its `replay`."""

import time
from collections import Counter, deque
from collections.abc import Iterator
from datetime import UTC, datetime
from itertools import islice
from typing import Annotated

import numpy as np
from cyclopts import App, Parameter, validators

from pagetrail.core.hits import Hits
from pagetrail.readers.columns import Cleaner
from pagetrail.readers.documents import parse_documents
from streamer import loading, output
from streamer.commands.options import Given, settings_of
from streamer.operations.letter_reading import Letter, letters_in_file, letters_in_topic
from streamer.service.dead_letters import kind_of

_LETTERS_A_BATCH = 200
_CHARACTERS_SHOWN = 120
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
        self._examples[kind] = f"partition {letter.partition}, offset {letter.offset}: {_shortened(reason)}"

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
        newest.append([_shortened(str(cell)) for cell in cells])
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

    def batches() -> Iterator[Hits]:
        nonlocal published
        while some := list(islice(letters, _LETTERS_A_BATCH)):
            hits = _read_again(some, Cleaner.for_publishing(settings), causes)
            published += len(hits)
            yield hits

    loading.publish(batches(), settings)
    if json:
        output.print_json({"published": published, "rejected": causes.counts.total(), "causes": causes.counts})
    else:
        print(f"Published {published:,} hits to {settings.topic}. Still rejected: {causes.counts.total():,}.")
        causes.show()


def _read_again(letters: list[Letter], cleaner: Cleaner, causes: Causes) -> Hits:
    raw = parse_documents([letter.message.encode() for letter in letters])
    # Never the time of the replay, or a second one would make new hits.
    raw = raw._replace(time=[letter.timestamp if at is None else at for letter, at in zip(letters, raw.time)])
    hits, rejects = cleaner.clean(raw, np.full(len(letters), time.time_ns() // 1_000_000))
    for row, reason in rejects:
        letter = letters[row]
        # A letter has only the start of a long message, which is then no longer JSON.
        was_cut = kind_of(letter.reason) == "too_long" and row in raw.unreadable
        causes.add(letter, letter.reason if was_cut else reason)
    return hits


def _shortened(text: str) -> str:
    return text if len(text) <= _CHARACTERS_SHOWN else text[:_CHARACTERS_SHOWN] + "..."


def _when(timestamp_ms: int | None) -> str:
    """A producer may have set any number."""
    if timestamp_ms is None or not 0 <= timestamp_ms < _YEAR_10000_MS:
        return ""
    return f"{datetime.fromtimestamp(timestamp_ms // 1000, UTC):%Y-%m-%d %H:%M:%S}"
