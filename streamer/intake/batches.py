"""Gathering the pieces of files into batches of hits."""

import os
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import ExitStack
from dataclasses import replace
from typing import IO, Self

import numpy as np

from pagetrail import clock
from pagetrail.core.arrays import Ints
from pagetrail.core.hits import NO_HITS, Hits
from pagetrail.core.times import TWO_READINGS
from pagetrail.errors import PagetrailError
from pagetrail.readers.cleaning import Cleaner
from pagetrail.readers.files import Piece
from pagetrail.readers.gathering import Gathering
from pagetrail.readers.reasons import Reason, harmless
from pagetrail.readers.survey import Survey
from pagetrail.readers.timing import TimeReader
from streamer.intake.links import Links
from streamer.intake.summary import Summary
from streamer.output import printable

_HITS_A_BATCH = 100_000
_BYTES_A_BATCH = 64 * 2**20  # It holds on to each distinct value.
_NOT_WORTH_KEEPING = {"blank", "header"}


class Batches:
    def __init__(self, cleaner: Cleaner, summary: Summary, rejects: str | None, with_bytes: bool = False) -> None:
        self._cleaner, self._summary, self._with_bytes = cleaner, summary, with_bytes
        self._stack, self._links, self.survey = ExitStack(), Links(), Survey(cleaner.settings)
        self._stack.callback(self._links.close)
        self._rejects = self._stack.enter_context(_created(rejects)) if rejects else None
        self._gathering, self._bytes = Gathering(cleaner, self.survey, with_bytes), 0
        self.last_bytes: Ints | None = None
        """Of the responses in the last batch, if they were asked for."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._stack.close()

    @property
    def is_full(self) -> bool:
        return self._gathering.size >= _HITS_A_BATCH or self._bytes >= _BYTES_A_BATCH

    def add(self, path: str, piece: Piece, times: TimeReader) -> Counter[str]:
        """Returns how many of its lines were dropped, by kind."""
        dropped = self._gathering.add(piece.parsed, np.full(piece.size, clock.now_ms()), times)
        self._bytes += piece.bytes
        kinds = self._summary.add(path, piece.first, piece.size, piece.parsed, dropped, piece.line_at)
        if self._rejects:
            self._rejects.writelines(_reject_lines(path, piece, dropped))
            self._rejects.flush()
        if kinds["time"] and (unclear := [row for row, reason in dropped.items() if TWO_READINGS in reason.text]):
            raise AmbiguousFile(f"{path}:{piece.first + min(unclear)}: {dropped[min(unclear)].text}.")
        return kinds

    def take(self, source: str) -> Iterator[Hits]:
        """Raises before it gives any hit that the survey has doubts about."""
        gathering, self._bytes = self._gathering, 0
        self._gathering = Gathering(self._cleaner, self.survey, self._with_bytes)
        self.survey.check(source)
        hits, self.last_bytes = gathering.hits(), gathering.bytes()
        self._links.add(hits.links)
        if len(hits):
            yield replace(hits, links=())

    def take_links(self) -> Iterator[Hits]:
        for links in self._links.take_new():
            self._summary.links += len(links)
            yield replace(NO_HITS, links=links)


class AmbiguousFile(PagetrailError):
    """What was read of the file so far is in doubt too."""


def _created(path: str) -> IO[str]:
    """Only for its owner, since the lines have addresses and credentials."""
    try:
        return open(
            path,
            "w",
            encoding="utf-8",
            errors="surrogateescape",
            opener=lambda name, flags: os.open(name, flags, 0o600),
        )
    except OSError as error:
        raise PagetrailError(f"Cannot write {path}: {error.strerror}.") from None


def _reject_lines(path: str, piece: Piece, dropped: Mapping[int, Reason]) -> Iterator[str]:
    for row, reason in sorted(dropped.items()):
        if reason.kind not in _NOT_WORTH_KEEPING:
            why = f"{reason.kind}: {printable(harmless(reason.text))}" if reason.is_fault else reason.kind
            yield f"{printable(path)}:{piece.first + row}\t{why}\t" + piece.line_at(row) + "\n"
