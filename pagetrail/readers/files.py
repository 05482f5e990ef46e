"""Files of hits, plain or compressed. CSV and JSON Lines are told apart by their content."""

import time
from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain, islice
from typing import IO, NamedTuple, TypeVar

import numpy as np
from xopen import xopen

from pagetrail.core.fields import MAX_MESSAGE_BYTES
from pagetrail.core.hits import Hits
from pagetrail.errors import PagetrailError
from pagetrail.readers.columns import Cleaner, Columns, Reject
from pagetrail.readers.documents import parse_documents
from pagetrail.readers.tables import find_header, numbered_rows, parse_rows

Row = TypeVar("Row")
_LINES_BEFORE_HEADER = 20
_ENDLESS_LINE = 64 * MAX_MESSAGE_BYTES


class FileBatch(NamedTuple):
    hits: Hits
    rejects: list[Reject]
    """Their rows are line numbers."""


def read_file(path: str, cleaner: Cleaner, rows_a_batch: int = 50_000) -> Iterator[FileBatch]:
    """Read a file, or standard input for "-", in batches of bounded size."""
    try:
        # Bytes that are not UTF-8 are carried along, so that they spoil only the hit that holds them.
        with xopen(path, "rt", encoding="utf-8-sig", errors="surrogateescape", newline="", threads=0) as file:
            too_long: list[Reject] = []
            for raw, lines in _raw_batches(path, _bounded_lines(path, file, too_long), rows_a_batch):
                hits, rejects = cleaner.clean(raw, np.full(len(lines), time.time_ns() // 1_000_000))
                yield FileBatch(hits, sorted([*too_long, *(Reject(lines[row], reason) for row, reason in rejects)]))
                too_long.clear()
    except PagetrailError:
        raise
    except Exception as error:  # Each decompressor has exceptions of its own.
        raise PagetrailError(f"Cannot read {path}: {getattr(error, 'strerror', None) or error}") from error


def _bounded_lines(path: str, file: IO[str], too_long: list[Reject]) -> Iterator[str]:
    """A line past the limit is noted, and an empty one stands in for it."""
    for number, line in enumerate(iter(partial(file.readline, _ENDLESS_LINE), ""), 1):
        if len(line) == _ENDLESS_LINE:
            raise PagetrailError(f"{path}:{number}: the line does not end. The limit is {MAX_MESSAGE_BYTES} bytes.")
        if len(line) > MAX_MESSAGE_BYTES and len(line.rstrip("\r\n")) > MAX_MESSAGE_BYTES:
            too_long.append(Reject(number, f"longer than {MAX_MESSAGE_BYTES} bytes"))
            line = "\n"
        yield line


def _raw_batches(path: str, lines: Iterator[str], size: int) -> Iterator[tuple[Columns, list[int]]]:
    first = list(islice(lines, _LINES_BEFORE_HEADER))
    if header := find_header(path, first):
        rows = numbered_rows(path, header, chain(first[header.line :], lines))
        return _in_batches(rows, partial(parse_rows, header=header), size)
    if any(line.lstrip().startswith("{") for line in first):
        return _in_batches(_numbered_documents(chain(first, lines)), parse_documents, size)
    start = next((line.strip() for line in first if line.strip()), "")
    raise PagetrailError(
        f"{path} is neither JSON Lines nor CSV with the columns user, page and time, in UTF-8. "
        + (f"It starts with {start[:60]!r}." if start else "It is empty.")
    )


def _numbered_documents(lines: Iterator[str]) -> Iterator[tuple[int, bytes]]:
    for number, line in enumerate(lines, 1):
        if not line.isspace():
            yield number, line.rstrip("\r\n").encode(errors="surrogateescape")


def _in_batches(
    numbered: Iterator[tuple[int, Row]], parse: Callable[[list[Row]], Columns], size: int
) -> Iterator[tuple[Columns, list[int]]]:
    """Raw values with their line numbers. The last batch is empty, so that lines too long at the end are reported."""
    while True:
        batch = list(islice(numbered, size))
        yield parse([row for _, row in batch]), [number for number, _ in batch]
        if not batch:
            return
