"""CSV, with whatever separator, letter case and title lines a spreadsheet saved it."""

import csv
from codecs import BOM_UTF8
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np

from pagetrail.core.arrays import Ints
from pagetrail.core.fields import MAX_MESSAGE_BYTES
from pagetrail.errors import PagetrailError
from pagetrail.readers.cells import unguarded
from pagetrail.readers.columns import Coded, Column, Parsed
from pagetrail.readers.names import Layout, plain
from pagetrail.readers.reasons import BLANK, CONTINUED, TOO_LONG, Reason, fault
from pagetrail.readers.text import Block

LINES_BEFORE_HEADER = 30


class Header(NamedTuple):
    line: int
    delimiter: str
    names: list[str]
    padded: bool
    """Whether it was typed like "user, page, time". Then spaces around the cells are no part of them."""


def _is_too_long(line: str) -> bool:
    return 4 * len(line) > MAX_MESSAGE_BYTES < len(line.rstrip("\r\n").encode(errors="replace"))


def possible_headers(lines: Sequence[str]) -> Iterator[Header]:
    """The first lines of a file, each split at each separator."""
    for number, line in enumerate(lines[:LINES_BEFORE_HEADER], 1):
        for delimiter in "" if _is_too_long(line) or line.lstrip().startswith("{") else ",;\t|":
            [cells] = csv.reader([line.rstrip("\r\n")], delimiter=delimiter, skipinitialspace=True)
            padded = f"{delimiter} " in line or f" {delimiter}" in line
            yield Header(number, delimiter, [cell.strip() for cell in cells], padded)


def refuse_repeats(path: str, header: Header, wanted: Iterable[str]) -> None:
    names = list(map(plain, header.names))
    for name in wanted:
        if names.count(plain(name)) > 1:
            raise PagetrailError(f"{path}:{header.line}: two columns are named {name}. Rename or remove one.")


class Rows(NamedTuple):
    cells: dict[int, list[str]]
    """By the position of the row's first line. Each has as many as the header."""
    dropped: dict[int, Reason]
    end: int
    """The lines from here on are the start of a row that goes on in the next block."""


def split_rows(path: str, header: Header, block: Block, is_last: bool) -> Rows:
    too_long = {row for row, line in enumerate(block.lines) if _is_too_long(line)}
    lines = ("\n" if row in too_long else line for row, line in enumerate(block.lines))
    # The line after the end shows whether a quote is still open.
    reader = csv.reader(chain(lines, "\n"), delimiter=header.delimiter, skipinitialspace=header.padded)
    rows, dropped, width, start = {}, dict[int, Reason](), len(header.names), 0
    while start < len(block.lines):
        try:
            cells = next(reader)
        except csv.Error:  # A cell has passed the module's limit.
            raise _bad_quotes(path, block.first + start) from None
        if reader.line_num > len(block.lines):
            if is_last:
                raise _bad_quotes(path, block.first + start)
            break
        if reader.line_num > start + 1:
            _check_quotes(path, header, block.first + start, block.lines[start : reader.line_num])
            dropped |= dict.fromkeys(range(start + 1, reader.line_num), CONTINUED)
        if too_long.intersection(range(start, reader.line_num)):
            dropped[start] = TOO_LONG
        elif not "".join(cells).strip():
            dropped[start] = BLANK
        elif "".join(cells[width:]).strip():
            advice = f"quote a value that has {header.delimiter!r} in it"
            dropped[start] = fault(f"{len(cells)} cells under a header of {width}; {advice}")
        else:
            cells += [""] * (width - len(cells))
            rows[start] = list(map(str.strip, cells)) if header.padded else cells
        start = reader.line_num
    return Rows(rows, dropped, start)


def _check_quotes(path: str, header: Header, first: int, lines: list[str]) -> None:
    """A stray quote swallows all lines up to the next, which is then in no place to close it."""
    try:
        list(csv.reader(lines, delimiter=header.delimiter, skipinitialspace=header.padded, strict=True))
    except csv.Error:
        raise _bad_quotes(path, first) from None


def _bad_quotes(path: str, line: int) -> PagetrailError:
    return PagetrailError(f"{path}:{line}: a quoted cell does not end. Check the quotes from this line on.")


class TableReader:
    def __init__(self, path: str, header: Header, layout: Layout) -> None:
        self._path, self._header, self._layout = path, header, layout
        self._places = {name: header.names.index(name) for name in layout.names}
        refuse_repeats(path, header, layout.names)

    def read(self, block: Block, is_last: bool) -> tuple[Parsed, int]:
        """Also returns how many lines that took."""
        self._check_for_header(block)
        if columns := self._at_once(block):
            return self._parsed(columns.__getitem__, np.arange(len(block.spans)), {}), len(block.spans)
        rows, dropped, end = split_rows(self._path, self._header, block, is_last)
        columns = {name: [row[place] for row in rows.values()] for name, place in self._places.items()}
        return self._parsed(columns.__getitem__, np.array(list(rows), np.int64), dropped), end

    def _check_for_header(self, block: Block) -> None:
        """Files that were joined may have their columns in different orders."""
        names = [name.lower() for name in self._header.names]
        lines, length = block.spans, len(self._header.delimiter.join(names).encode(errors="replace"))
        initials = "".join(name[:1].lower() + name[:1].upper() for name in names).encode(errors="replace")
        for row in np.flatnonzero((lines.lengths == length) & lines.start_with(initials)).tolist():
            cells = lines.text(row).lower().split(self._header.delimiter)
            if cells != names and sorted(cells) == sorted(names):
                raise PagetrailError(
                    f"{self._path}:{block.first + row}: a second header. Give its rows as a file of their own."
                )

    def _parsed(self, column: Callable[[str], Column], rows: Ints, dropped: dict[int, Reason]) -> Parsed:
        table = self._layout.table(lambda name: _unguarded(column(name)), rows, "CSV")
        return Parsed([table] if len(rows) else [], dropped)

    def _at_once(self, block: Block) -> dict[str, Column] | None:
        """Arrow is many times as fast as `split_rows`, but only where each line is one whole row."""
        from pagetrail.readers.arrow import column_of, csv_table  # It takes a moment to load.

        header, lines = self._header, block.spans
        if header.padded or not len(lines) or lines.lengths.max() > MAX_MESSAGE_BYTES or lines.text(-1).count('"') % 2:
            return None
        table, blank = (
            csv_table(block.data, header.delimiter, len(header.names), self._places.values()),
            f'{header.delimiter} \t"'.encode(),
        )
        if table is None or len(table) != len(lines) or block.data.startswith(BOM_UTF8):
            return None
        may_be_blank = lines[lines.start_with(blank)].as_bytes()
        if not all(line.strip(blank) for line in may_be_blank):
            return None
        times = self._layout.time_names
        return {name: column_of(table[str(place)], is_time=name in times) for name, place in self._places.items()}


def _unguarded(column: Column) -> Column:
    if isinstance(column, Coded) and isinstance(values := _unguarded(column.values), list):
        return Coded(values, column.codes)
    return list(map(unguarded, column)) if isinstance(column, list) and "'" in "".join(column) else column
