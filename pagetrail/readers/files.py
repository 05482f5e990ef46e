"""CSV and JSON Lines files of hits, plain or compressed, told apart by their content."""

import csv
import time
from collections.abc import Iterator
from functools import partial
from itertools import chain, islice
from typing import IO, NamedTuple

import numpy as np
from xopen import xopen

from pagetrail.core.arrays import Ints
from pagetrail.core.fields import MAX_MESSAGE_BYTES
from pagetrail.core.hits import Hits
from pagetrail.errors import PagetrailError
from pagetrail.readers.cells import unguarded
from pagetrail.readers.columns import Cleaner, Columns, Reject
from pagetrail.readers.documents import read_documents

_LINES_BEFORE_HEADER = 20
_REQUIRED = {"user", "page", "time"}


class FileBatch(NamedTuple):
    hits: Hits
    rejects: list[Reject]
    """Their rows are line numbers."""


def read_file(path: str, cleaner: Cleaner, rows_a_batch: int = 50_000) -> Iterator[FileBatch]:
    """Read a file, or standard input for "-", in batches of bounded size."""
    try:
        # Bytes that are not UTF-8 are carried along, so that they spoil only the hit that holds them.
        with xopen(path, "rt", encoding="utf-8-sig", errors="surrogateescape", newline="", threads=0) as file:
            lines = _bounded_lines(path, file)
            first = list(islice(lines, _LINES_BEFORE_HEADER))
            is_json = any(line.lstrip().startswith("{") for line in first) and not _find_header(first)
            yield from (_read_json_lines if is_json else _read_csv)(path, first, lines, cleaner, rows_a_batch)
    except PagetrailError:
        raise
    except Exception as error:  # Each decompressor has exceptions of its own.
        raise PagetrailError(f"Cannot read {path}: {getattr(error, 'strerror', None) or error}") from error


def _bounded_lines(path: str, file: IO[str]) -> Iterator[str]:
    """A line past the limit is cut short, but stays past it. One that never ends is no log at all."""
    read = partial(file.readline, MAX_MESSAGE_BYTES + 2)
    for number, line in enumerate(iter(read, ""), 1):
        if len(line) > MAX_MESSAGE_BYTES and not line.endswith(("\n", "\r")):
            rest = file.readline(64 * MAX_MESSAGE_BYTES)
            if len(rest) == 64 * MAX_MESSAGE_BYTES:
                raise PagetrailError(f"{path}:{number}: the line does not end. The limit is {MAX_MESSAGE_BYTES} bytes.")
        yield line


def _now(rows: int) -> Ints:
    return np.full(rows, time.time_ns() // 1_000_000)


def _read_json_lines(
    path: str, first: list[str], rest: Iterator[str], cleaner: Cleaner, rows_a_batch: int
) -> Iterator[FileBatch]:
    numbered = ((number, line) for number, line in enumerate(chain(first, rest), 1) if not line.isspace())
    while batch := list(islice(numbered, rows_a_batch)):
        documents = [line.rstrip("\r\n").encode(errors="surrogateescape") for _, line in batch]
        hits, rejects = read_documents(documents, cleaner, _now(len(batch)))
        yield FileBatch(hits, [Reject(batch[row][0], reason) for row, reason in rejects])


class Header(NamedTuple):
    line: int
    delimiter: str
    names: list[str]


def _find_header(lines: list[str]) -> Header | None:
    for number, line in enumerate(lines, 1):
        for delimiter in ",;\t|":
            names = [name.strip().strip('"').strip().lower() for name in line.split(delimiter)]
            if set(names) >= _REQUIRED:
                cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
                return Header(number, delimiter, [cell.strip().lower() for cell in cells])
    return None


def _read_csv(
    path: str, first: list[str], rest: Iterator[str], cleaner: Cleaner, rows_a_batch: int
) -> Iterator[FileBatch]:
    header = _find_header(first)
    if not header:
        start = next((line.strip() for line in first if line.strip()), None)
        if start is None:
            raise PagetrailError(f"{path} is empty.")
        raise PagetrailError(
            f"{path} is neither JSON Lines nor a UTF-8 CSV file with the columns user, page and time. "
            f"It starts with {start[:60]!r}."
        )
    if repeated := [field for field in Columns._fields if header.names.count(field) > 1]:
        raise PagetrailError(f"{path}:{header.line}: there are two columns named {repeated[0]}. Rename or remove one.")
    # Where the header was typed as "user, page, time", the spaces in the rows are padding too.
    padded = f"{header.delimiter} " in first[header.line - 1]
    reader = csv.reader(
        chain(first[header.line :], rest), delimiter=header.delimiter, skipinitialspace=padded, strict=True
    )
    line = header.line
    while True:
        rows, lines, rejects, start_line = [], [], [], line
        try:
            for row in islice(reader, rows_a_batch):
                if len(row) == len(header.names) and any(row) and reader.line_num + header.line == line + 1:
                    rows.append(row)
                    lines.append(line + 1)
                elif "".join(row).strip():
                    if fault := _misfit(row, header):
                        rejects.append(Reject(line + 1, fault))
                    else:
                        rows.append(row + [""] * (len(header.names) - len(row)))
                        lines.append(line + 1)
                line = reader.line_num + header.line
        except csv.Error as error:
            raise PagetrailError(f"{path}:{line + 1}: {error}. Check the quotes from this line on.") from None
        if line == start_line:
            return
        hits, unclean = cleaner.clean(_columns(rows, header), _now(len(rows)))
        yield FileBatch(hits, sorted(rejects + [Reject(lines[row], reason) for row, reason in unclean]))


def _misfit(row: list[str], header: Header) -> str | None:
    if any(cell.strip() for cell in row[len(header.names) :]):
        return (
            f"{len(row)} cells under a header of {len(header.names)}; quote a value that has {header.delimiter!r} in it"
        )
    return None


def _columns(rows: list[list[str]], header: Header) -> Columns:
    def column(field: str) -> list[str]:
        if field not in header.names:
            return [""] * len(rows)
        position = header.names.index(field)
        cells = [row[position] for row in rows]
        return list(map(unguarded, cells)) if "'" in "".join(cells) else cells

    return Columns(*map(column, Columns._fields))
