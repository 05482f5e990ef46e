"""Reading logs as they grow, across rotation. Each is read from its start, since a hit that comes twice counts once."""

import os
import select
import stat
import sys
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from pagetrail.core.hits import Hits
from pagetrail.errors import PagetrailError
from pagetrail.readers.cleaning import Cleaner
from pagetrail.readers.files import Piece, TextReader
from pagetrail.readers.reasons import SKIPS
from pagetrail.readers.text import BLOCK_BYTES, LineCutter, opened, unreadable
from pagetrail.readers.timing import TimeReader
from pagetrail.settings import Settings
from streamer.intake.batches import AmbiguousFile, Batches
from streamer.intake.files import Files
from streamer.output import say

_SECONDS_BETWEEN_LOOKS = 0.2
# A server goes on writing to the old file until it is told to reopen, and a slow request is logged later still.
_SECONDS_AFTER_ROTATION = 300
_BYTES_COMPARED = 256


class Tail:
    """One open file, under whichever name it has by now."""

    def __init__(self, path: str, settings: Settings) -> None:
        self.path, self._settings = path, settings
        self._file = os.dup(sys.stdin.fileno()) if path == "-" else os.open(path, os.O_RDONLY)
        self._facts = os.fstat(self._file)
        self._grew_at, self.has_ended = time.monotonic(), False
        self.is_rotated, self._reader = False, TextReader(path, settings)
        self._start_anew()

    def _start_anew(self) -> None:
        self._cutter = LineCutter(self.path, self._settings.encoding)
        self._reader.start_anew()
        self.times = TimeReader(self._settings.date_order, learns=True)
        self._position, self._last_bytes = 0, b""

    def successor(self) -> "Tail | None":
        """Between a rotation and the next write there may be no file of that name, or none that can be read yet."""
        with suppress(FileNotFoundError, PermissionError):
            if not self.is_rotated and self.path != "-" and not os.path.samestat(Path(self.path).stat(), self._facts):
                tail = Tail(self.path, self._settings)
                self.is_rotated, self._grew_at = True, time.monotonic()
                return tail
        return None

    def pieces(self) -> Iterator[Piece]:
        """What has come since the last call, up to a block."""
        if stat.S_ISREG(self._facts.st_mode):
            if self._was_truncated():
                yield from self._read(b"", is_last=True)
                self._start_anew()
            data = os.pread(self._file, BLOCK_BYTES, self._position)
            self.has_ended = not data and self.is_rotated and time.monotonic() - self._grew_at > _SECONDS_AFTER_ROTATION
        else:
            is_ready = bool(select.select([self._file], [], [], 0)[0])
            data = os.read(self._file, BLOCK_BYTES) if is_ready else b""
            self.has_ended = is_ready and not data
        if data or self.has_ended:
            self._position, self._grew_at = self._position + len(data), time.monotonic()
            self._last_bytes = (self._last_bytes + data[-_BYTES_COMPARED:])[-_BYTES_COMPARED:]
            yield from self._read(data, self.has_ended)

    def close(self) -> None:
        os.close(self._file)

    def _read(self, data: bytes, is_last: bool) -> Iterator[Piece]:
        return self._reader.read(self._cutter.cut(data, is_last), is_last)

    def _was_truncated(self) -> bool:
        """Its size would not show it, if it has since grown past where it was."""
        size = len(self._last_bytes)
        return os.pread(self._file, size, self._position - size) != self._last_bytes


def follow(files: Files, cleaner: Cleaner) -> Iterator[Hits]:
    """It ends only when all of its files are pipes that were closed. Compressed and Parquet files are read once."""
    growing = [path for path in files.paths if _can_grow(path)]
    tails: list[Tail] = []
    with Batches(cleaner, files.summary, files.rejects) as batches:
        yield from files.read_into(batches, [path for path in files.paths if path not in growing], cleaner)
        try:
            tails += (Tail(path, cleaner.settings) for path in growing)
            while tails:
                lines, known = files.summary.lines, set(files.summary.examples)
                tails += filter(None, [tail.successor() for tail in tails])
                for tail in tails:
                    for piece in tail.pieces():
                        batches.add(tail.path, piece, tail.times)
                    if tail.has_ended:
                        tail.close()
                tails = [tail for tail in tails if not tail.has_ended]
                if files.summary.lines == lines:
                    time.sleep(_SECONDS_BETWEEN_LOOKS)
                    continue
                for kind in sorted(files.summary.examples.keys() - known - SKIPS.keys()):
                    say("{}:{}: skipped, {}. More of its kind are only counted.".format(*files.summary.examples[kind]))
                yield from batches.take(" and ".join(growing))
                yield from batches.take_links()
        except PagetrailError as error:
            if not isinstance(error, AmbiguousFile):
                yield from batches.take(" and ".join(growing))
            raise
        except OSError as error:
            raise unreadable(error.filename or " or ".join(growing), error) from None
        finally:
            for tail in tails:
                if not tail.has_ended:
                    tail.close()


def _can_grow(path: str) -> bool:
    if path == "-" or Path(path).is_fifo():
        return True
    with opened(path) as source:
        return source.is_plain_text
