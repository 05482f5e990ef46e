"""Files of any format, told apart by their content."""

import io
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from functools import partial
from itertools import chain
from typing import IO, Any, NamedTuple

import numpy as np
import orjson

from pagetrail.errors import PagetrailError
from pagetrail.readers.arrow import Parquet, column_of
from pagetrail.readers.columns import Parsed
from pagetrail.readers.lines import LineReader
from pagetrail.readers.names import Layout, mapping_of, recognise
from pagetrail.readers.reasons import BLANK, HEADER
from pagetrail.readers.tables import LINES_BEFORE_HEADER, TableReader, possible_headers
from pagetrail.readers.text import PARQUET_MARK, Block, Source, blocks_of, unreadable
from pagetrail.settings import Settings

EXPECTED = (
    "Expected a web server's log, or JSON Lines, CSV or Parquet with a user, a page and a time, such as "
    '{"user": "u17", "page": "/docs", "time": "2026-01-31T09:30:00Z"}. Describe another layout with --log-format or '
    "--mapping user=NAME,page=NAME,time=NAME."
)
_REFUSED = {
    b"Obj\x01": "is Avro. Convert it to JSON Lines or Parquet",
    b"PK\x03\x04": "is a zip archive or a spreadsheet. Unpack it, or save it as CSV",
    b'{"pagetrail_backup"': "is a backup. `pagetrail restore` reads it",
}


class Piece(NamedTuple):
    """Some lines of a file, or some rows of a Parquet file."""

    first: int
    size: int
    parsed: Parsed
    line_at: Callable[[int], str]


class TextReader:
    """Takes one file's lines as they come."""

    def __init__(self, path: str, settings: Settings) -> None:
        self._path, self._mapping = path, mapping_of(settings)
        self._lines, self._may_be_table = LineReader(settings), not settings.log_format
        self._table: TableReader | None = None
        self._held: list[str] = []
        self.hint = ""
        """What was wrong with a line that was nearly a header."""

    def read(self, block: Block, is_last: bool = False) -> Iterator[Piece]:
        first, lines = block.first - len(self._held), self._held + block.lines
        self._held = []
        if self._may_be_table and (end := self._find_header(lines)):
            above = {row: HEADER if line.strip() else BLANK for row, line in enumerate(lines[:end])}
            yield Piece(first, end, Parsed([], above), lines.__getitem__)
            first, lines = first + end, lines[end:]
        if self._table:
            parsed, size = self._table.read(Block(first, lines), is_last)
        else:
            parsed, size = self._lines.read_lines(lines), len(lines)
            if self._may_be_table and not (parsed.tables or is_last or size >= LINES_BEFORE_HEADER):
                parsed, size = Parsed(), 0
        self._may_be_table &= not size and not self._table
        self._held = lines[size:]
        if size:
            yield Piece(first, size, parsed, lines.__getitem__)

    def _find_header(self, lines: list[str]) -> int:
        for header in possible_headers(lines):
            layout = recognise(header.names, self._mapping)
            if not layout.lacks():
                self._table = TableReader(self._path, header, layout)
                return header.line
            if len(layout.lacks()) < 3 and len(header.names) > 1:
                self.hint = self.hint or _lacking(header.names, layout)
        return 0


def _lacking(names: list[str], layout: Layout) -> str:
    return f"None of its columns ({', '.join(names)[:300]}) gives the {' or the '.join(layout.lacks())}. "


class FileReader:
    def __init__(self, source: Source, settings: Settings) -> None:
        self._source, self._settings = source, settings
        self.text = TextReader(source.path, settings)
        self._parquet_bytes: int | None = None

    @property
    def bytes_done(self) -> int:
        return self._source.bytes_read if self._parquet_bytes is None else self._parquet_bytes

    def pieces(self) -> Iterator[Piece]:
        path, rest = self._source.path, self._source.pieces()
        start = next(rest)
        for mark, advice in _REFUSED.items():
            if start.startswith(mark):
                raise PagetrailError(f"{path} {advice}.")
        if start.startswith(PARQUET_MARK):
            yield from self._parquet(chain([start], rest))
            return
        for block in blocks_of(path, chain([start], rest), self._settings.encoding):
            yield from self.text.read(block)
        yield from self.text.read(Block(block.first + len(block.lines), []), is_last=True)

    def _parquet(self, data: Iterator[bytes]) -> Iterator[Piece]:
        path, file = self._source.path, self._source.file
        with ExitStack() as stack:
            if not _is_plain_parquet(file):  # It is read from its end.
                file = stack.enter_context(tempfile.TemporaryFile())
                file.writelines(data)
            size = file.seek(0, io.SEEK_END)
            parquet = Parquet(path, file, size)
            layout = recognise(parquet.names, mapping_of(self._settings))
            if layout.lacks():
                raise PagetrailError(f"Cannot read {path}. {_lacking(parquet.names, layout)}{EXPECTED}")
            done = 0
            for batch in parquet.batches(list({name for paths in layout.paths.values() for name, *_ in paths})):
                try:
                    column = partial(_parquet_column, batch, layout)
                    table = layout.table(column, np.arange(len(batch)), "Parquet")
                except (ValueError, OverflowError, NotImplementedError) as error:
                    raise unreadable(path, error) from None
                self._parquet_bytes = size * (done + len(batch)) // parquet.rows
                yield Piece(done + 1, len(batch), Parsed([table]), partial(_row_as_json, batch))
                done += len(batch)


def _is_plain_parquet(file: IO[bytes]) -> bool:
    if not file.seekable():
        return False
    position = file.tell()
    file.seek(0)
    start = file.read(4)
    file.seek(position)
    return start == PARQUET_MARK


def _parquet_column(batch: Any, layout: Layout, name: str) -> Any:
    return column_of(batch[name], is_time=name in layout.time_names)


def _row_as_json(batch: Any, row: int) -> str:
    return orjson.dumps(
        {name: next(iter(column_of(batch[name][row : row + 1], False))) for name in batch.schema.names}, default=str
    ).decode()
