"""CSV, with whatever separator, letter case and title lines a spreadsheet saved it."""

import csv
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from itertools import chain
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.csv

from pagetrail.core.fields import MAX_MESSAGE_BYTES
from pagetrail.errors import PagetrailError
from pagetrail.readers.arrow import column_of
from pagetrail.readers.cells import unguarded
from pagetrail.readers.columns import Coded, Column, Parsed
from pagetrail.readers.lines import is_too_long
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


def possible_headers(lines: Sequence[str]) -> Iterator[Header]:
    """The first lines of a file, each split at each separator."""
    for number, line in enumerate(lines[:LINES_BEFORE_HEADER], 1):
        for delimiter in "" if is_too_long(line) or line.lstrip().startswith("{") else ",;\t|":
            [cells] = csv.reader([line.rstrip("\r\n")], delimiter=delimiter, skipinitialspace=True)
            padded = f"{delimiter} " in line or f" {delimiter}" in line
            yield Header(number, delimiter, [cell.strip() for cell in cells], padded)


class Rows(NamedTuple):
    cells: dict[int, list[str]]
    """By the position of the row's first line. Each has as many as the header."""
    dropped: dict[int, Reason]
    end: int
    """The lines from here on are the start of a row that goes on in the next block."""


def split_rows(path: str, header: Header, block: Block, is_last: bool) -> Rows:
    too_long = {row for row, line in enumerate(block.lines) if is_too_long(line)}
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
            _check_quotes(path, header, Block(block.first + start, block.lines[start : reader.line_num]))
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


def _check_quotes(path: str, header: Header, row: Block) -> None:
    """A stray quote swallows all lines up to the next, which is then in no place to close it."""
    try:
        list(csv.reader(row.lines, delimiter=header.delimiter, skipinitialspace=header.padded, strict=True))
    except csv.Error:
        raise _bad_quotes(path, row.first) from None


def _bad_quotes(path: str, line: int) -> PagetrailError:
    return PagetrailError(f"{path}:{line}: a quoted cell does not end. Check the quotes from this line on.")


class TableReader:
    def __init__(self, path: str, header: Header, layout: Layout) -> None:
        self._path, self._header, self._layout = path, header, layout
        self._places = {name: header.names.index(name) for paths in layout.paths.values() for name, *_ in paths}
        for name in self._places:
            if list(map(plain, header.names)).count(plain(name)) > 1:
                raise PagetrailError(f"{path}:{header.line}: two columns are named {name}. Rename or remove one.")

    def read(self, block: Block, is_last: bool) -> tuple[Parsed, int]:
        """Also returns how many lines that took."""
        if (table := self._at_once(block.lines)) is not None:
            times = self._layout.time_names

            def at_once(name: str) -> Column:
                return column_of(table[str(self._places[name])], is_time=name in times)

            return self._parsed(at_once, range(len(block.lines)), {}), len(block.lines)
        rows, dropped, end = split_rows(self._path, self._header, block, is_last)
        return self._parsed(lambda name: [row[self._places[name]] for row in rows.values()], list(rows), dropped), end

    def _parsed(self, column: Callable[[str], Column], rows: Sequence[int], dropped: dict[int, Reason]) -> Parsed:
        positions = np.arange(len(rows)) if isinstance(rows, range) else np.array(rows, np.int64)
        table = self._layout.table(lambda name: _unguarded(column(name)), positions, "CSV")
        return Parsed([table] if rows else [], dropped)

    def _at_once(self, lines: list[str]) -> pa.Table | None:
        """Arrow is many times as fast as `split_rows`, but only where each line is one whole row."""
        header, wanted = self._header, list(map(str, self._places.values()))
        if header.padded or not lines or 4 * max(map(len, lines)) > MAX_MESSAGE_BYTES or lines[-1].count('"') % 2:
            return None
        with suppress(pa.ArrowException, UnicodeError):
            table = pyarrow.csv.read_csv(
                pa.BufferReader("".join(lines).encode()),
                pyarrow.csv.ReadOptions(use_threads=False, column_names=list(map(str, range(len(header.names))))),
                pyarrow.csv.ParseOptions(delimiter=header.delimiter, newlines_in_values=True),
                pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(wanted, pa.string()), include_columns=wanted),
            )
            blank = f'{header.delimiter} \t\r\n"'
            if len(table) == len(lines) and all(map(str.lstrip, lines, [blank] * len(lines))):
                return table
        return None


def _unguarded(column: Column) -> Column:
    if isinstance(column, Coded) and isinstance(values := _unguarded(column.values), list):
        return Coded(values, column.codes)
    return list(map(unguarded, column)) if isinstance(column, list) and "'" in "".join(column) else column
