"""From a file, plain or compressed, to blocks of lines, in bounded memory whatever it holds."""

import codecs
import io
import json
import os
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import IO, Any

from xopen import xopen

from pagetrail.core.fields import MAX_MESSAGE_BYTES
from pagetrail.errors import PagetrailError
from pagetrail.readers.spans import Spans, most_line_ends

PARQUET_MARK = b"PAR1"
BLOCK_BYTES = 4 * 2**20
# Logs shrink some tens of times.
MOST_EXPANSION = 250
BYTES_BEFORE_SUSPICION = 16 * 2**20
_BYTES_A_READ = 2**17
_MOST_LINES = 2**17  # Counted by their ends, and tabs. A line takes far more memory than a byte.
_ENDLESS_LINE = 64 * MAX_MESSAGE_BYTES


@dataclass(frozen=True)
class Block:
    """Whole lines, in UTF-8."""

    first: int
    """The number of the first."""
    data: bytes

    @cached_property
    def spans(self) -> Spans:
        return Spans.lines_in(self.data)

    @cached_property
    def lines(self) -> list[str]:
        """Each with its end."""
        return [line.decode(errors="surrogateescape") for line in self.data.splitlines(keepends=True)]

    def followed_by(self, more: "Block") -> "Block":
        return Block(self.first, self.data + more.data) if self.data else more

    def split(self, lines: int) -> tuple["Block", "Block"]:
        at = self.spans.begin[lines] if lines < len(self.spans) else len(self.data)
        return Block(self.first, self.data[:at]), Block(self.first + min(lines, len(self.spans)), self.data[at:])


class LineCutter:
    """Takes a file's bytes in any pieces. Those that the encoding lacks are carried along, to spoil only their line."""

    def __init__(self, path: str, encoding: str | None) -> None:
        self._path, self._encoding = path, encoding
        self._decoder: codecs.IncrementalDecoder | None = None
        self._rest, self._next = "", 1

    def cut(self, data: bytes, is_last: bool = False) -> Block:
        if not self._decoder and data.startswith(bytes(4)):  # The hole that truncating a log can leave.
            data = data.lstrip(b"\0")
        if not self._decoder and (data or is_last):
            self._decoder = codecs.getincrementaldecoder(self._encoding or json.detect_encoding(data))(
                "surrogateescape"
            )
        try:
            text = self._rest + (self._decoder.decode(data, is_last) if self._decoder else "")
        except UnicodeError as error:
            raise PagetrailError(
                f"Cannot read {self._path} from line {self._next} on: {error}. Set encoding."
            ) from None
        # A line that ends in a carriage return may still get its line feed.
        end = text.rfind("\n") + 1
        end = len(text) if is_last else max(end, text.rfind("\r", end, -1) + 1)
        block, self._rest = Block(self._next, text[:end].encode(errors="surrogateescape")), text[end:]
        self._next += len(block.spans)
        if len(self._rest) >= _ENDLESS_LINE:
            raise PagetrailError(
                f"{self._path}:{self._next}: the line does not end. The limit is {MAX_MESSAGE_BYTES} bytes."
            )
        return block


class _Counted(io.RawIOBase):
    """It has no name, so that a compression is recognised by content alone."""

    def __init__(self, file: Any) -> None:
        self._file, self.count = file, 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        size: int = self._file.readinto(memoryview(buffer)[: 2**16])
        self.count += size
        return size


class Source:
    """A file or, for "-", standard input."""

    def __init__(self, path: str, file: Any) -> None:
        self.path, self._file, self._counted = path, file, _Counted(file)
        self._buffered = io.BufferedReader(self._counted)
        self._stream: Any = xopen(self._buffered, "rb", threads=0)

    @property
    def is_plain_text(self) -> bool:
        """Before anything is read."""
        return self._stream is self._buffered and not self._buffered.peek().startswith(PARQUET_MARK)

    @property
    def bytes_read(self) -> int:
        return self._counted.count

    @contextmanager
    def seekable(self, pieces: Iterator[bytes]) -> Iterator[IO[bytes]]:
        """The file itself, or a copy of its content if it is compressed or a pipe."""
        if self._stream is self._buffered and self._file.seekable():
            yield self._file
            return
        with tempfile.TemporaryFile() as copy:
            copy.writelines(pieces)
            yield copy

    def pieces(self) -> Iterator[bytes]:
        """What comes before a damaged place is given first."""
        total, lines, piece = 0, 0, bytearray()
        try:
            while more := self._stream.read1(min(BLOCK_BYTES - len(piece), _BYTES_A_READ)):
                piece += more
                total, lines = total + len(more), lines + most_line_ends(more)
                check_expansion(self.path, total, self.bytes_read)
                if len(piece) >= BLOCK_BYTES or lines >= _MOST_LINES:
                    yield bytes(piece)
                    lines, piece = 0, bytearray()
        except PagetrailError:
            raise
        except Exception as error:  # Each decompressor has exceptions of its own.
            yield bytes(piece)
            raise unreadable(self.path, error) from error
        yield bytes(piece)


def check_expansion(path: str, size: int, packed_size: int) -> None:
    if size > max(BYTES_BEFORE_SUSPICION, MOST_EXPANSION * packed_size):
        raise PagetrailError(
            f"{path} expands to more than {MOST_EXPANSION} times its size, like a compression bomb. "
            "If it is sound, give it uncompressed."
        )


def unreadable(path: str, error: Exception) -> PagetrailError:
    return PagetrailError(f"Cannot read {path}: {getattr(error, 'strerror', None) or error}")


@contextmanager
def opened(path: str) -> Iterator[Source]:
    with ExitStack() as stack:
        try:
            source = Source(path, sys.stdin.buffer if path == "-" else stack.enter_context(Path(path).open("rb")))
        except OSError as error:
            raise unreadable(path, error) from None
        yield source


def blocks_of(path: str, pieces: Iterator[bytes], encoding: str | None) -> Iterator[Block]:
    cutter = LineCutter(path, encoding)
    yield from map(cutter.cut, pieces)
    yield cutter.cut(b"", is_last=True)


def size_of(path: str) -> int:
    """0 if it is not known, as for a pipe."""
    return (os.fstat(sys.stdin.fileno()) if path == "-" else Path(path).stat()).st_size
