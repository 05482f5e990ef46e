"""Files of any format, told apart by their content."""

from collections.abc import Callable, Iterator
from itertools import chain
from typing import NamedTuple

from pagetrail.errors import PagetrailError
from pagetrail.readers.columns import Parsed
from pagetrail.readers.json_lists import as_json_lines, is_json_list
from pagetrail.readers.lines import LineReader
from pagetrail.readers.names import Layout, mapping_of, recognise
from pagetrail.readers.reasons import BLANK, HEADER, harmless
from pagetrail.readers.tables import LINES_BEFORE_HEADER, TableReader, possible_headers
from pagetrail.readers.text import BLOCK_BYTES, PARQUET_MARK, Block, Source, blocks_of
from pagetrail.settings import Settings

EXPECTED = (
    "Expected a web server's log, or JSON Lines, CSV or Parquet with a user, a page and a time, such as "
    '{"user": "u17", "page": "/docs", "time": "2026-01-31T09:30:00Z"}. Describe another layout with --log-format or '
    "--mapping user=NAME,page=NAME,time=NAME."
)
_OBJECTS_A_PIECE = 2000  # So few are done with while they are still in the processor's cache.
_TAR_MARK_AT = 257
_REFUSED = {
    b"Obj\x01": "is Avro. Convert it to JSON Lines or Parquet",
    b"PK\x03\x04": "is a zip archive or a spreadsheet. Unpack it, or save it as CSV",
    b'{"pagetrail_backup"': "is a backup. `pagetrail restore` reads it",
}


class Piece(NamedTuple):
    """Some lines of a file, or some rows of a Parquet file."""

    first: int
    size: int
    bytes: int
    parsed: Parsed
    line_at: Callable[[int], str]


class TextReader:
    """Takes one file's lines as they come."""

    def __init__(self, path: str, settings: Settings) -> None:
        self._path, self._mapping = path, mapping_of(settings)
        self._lines, self._may_be_table = LineReader(settings), not settings.log_format
        self._table: TableReader | None = None
        self._held = Block(1, b"")
        self.hint = ""
        """What was wrong with a line that was nearly a header."""

    def start_anew(self) -> None:
        """After a truncation. The last header holds, unless another comes."""
        self._may_be_table |= self._table is not None

    def read(self, block: Block, is_last: bool = False) -> Iterator[Piece]:
        block = self._held.followed_by(block)
        if self._may_be_table and (end := self._find_header(block.split(LINES_BEFORE_HEADER)[0].lines)):
            (top, block), self._may_be_table = block.split(end), False
            above = {row: HEADER if line.strip() else BLANK for row, line in enumerate(top.lines)}
            yield Piece(top.first, end, len(top.data), Parsed([], above), top.spans.text)
        if self._table:
            self._may_be_table &= not block.data
            parsed, size = self._table.read(block, is_last)
            self._held = block.split(size)[1]
            yield Piece(block.first, size, len(block.data), parsed, block.spans.text)
            return
        lines, self._held = block.spans, Block(0, b"")
        step = _OBJECTS_A_PIECE if lines[:_OBJECTS_A_PIECE].start_with(b"{").any() else max(len(lines), 1)
        for start in range(0, len(lines), step):
            some = lines[start : start + step]
            parsed = self._lines.read_lines(some)
            if self._may_be_table and not (parsed.tables or is_last or len(lines) >= LINES_BEFORE_HEADER):
                self._held = block  # A header may still come.
                return
            self._may_be_table = False
            yield Piece(block.first + start, len(some), int(some.lengths.sum()), parsed, some.text)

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
    return f"None of its columns ({harmless(', '.join(names))[:300]}) gives the {' or the '.join(layout.lacks())}. "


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
        if start.startswith(b"ustar", _TAR_MARK_AT):
            raise PagetrailError(f"{path} is a tar archive. Unpack it.")
        if start.startswith(PARQUET_MARK):
            yield from self._parquet(chain([start], rest))
            return
        data: Iterator[bytes] = chain([start], rest)
        encoding = self._settings.encoding
        if is_json_list(start):
            data, encoding = as_json_lines(path, start, rest), "utf-8"
        for block in blocks_of(path, data, encoding):
            yield from self.text.read(block)
        yield from self.text.read(Block(0, b""), is_last=True)

    def _parquet(self, data: Iterator[bytes]) -> Iterator[Piece]:
        from pagetrail.readers.parquet import Parquet  # It takes a moment to load.

        path = self._source.path
        with self._source.seekable(data) as file:
            parquet = Parquet(path, file)
            layout = recognise(parquet.names, mapping_of(self._settings))
            if layout.lacks():
                raise PagetrailError(f"Cannot read {path}. {_lacking(parquet.names, layout)}{EXPECTED}")
            done = 0
            for table, row_at in parquet.tables(layout):
                self._parquet_bytes = parquet.size * (done + len(table.rows)) // parquet.rows
                yield Piece(done + 1, len(table.rows), BLOCK_BYTES, Parsed([table]), row_at)
                done += len(table.rows)
