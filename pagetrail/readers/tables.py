"""Hits as CSV, with whatever separator, letter case and title lines a spreadsheet saved it."""

import csv
from collections.abc import Iterator
from typing import NamedTuple

from pagetrail.errors import PagetrailError
from pagetrail.readers.cells import unguarded
from pagetrail.readers.columns import FIELDS, Columns

_REQUIRED = {"user", "page", "time"}


class Header(NamedTuple):
    line: int
    delimiter: str
    names: list[str]
    padded: bool
    """Whether it was typed like "user, page, time". Then spaces around the cells are no part of them."""


def find_header(path: str, lines: list[str]) -> Header | None:
    for number, line in enumerate(lines, 1):
        for delimiter in ",;\t|":
            [cells] = csv.reader([line.rstrip("\r\n")], delimiter=delimiter, skipinitialspace=True)
            names = [cell.strip().lower() for cell in cells]
            if set(names) >= _REQUIRED:
                if twice := [field for field in FIELDS if names.count(field) > 1]:
                    raise PagetrailError(f"{path}:{number}: two columns are named {twice[0]}. Rename or remove one.")
                return Header(number, delimiter, names, padded=f"{delimiter} " in line or f" {delimiter}" in line)
    return None


def numbered_rows(path: str, header: Header, lines: Iterator[str]) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(lines, delimiter=header.delimiter, skipinitialspace=header.padded, strict=not header.padded)
    number = header.line + 1
    try:
        for row in reader:
            if "".join(row).strip():
                yield number, row
            number = header.line + reader.line_num + 1
    except csv.Error as error:
        raise PagetrailError(f"{path}:{number}: {error}. Check the quotes from this line on.") from None


def parse_rows(rows: list[list[str]], header: Header) -> Columns:
    width, unreadable = len(header.names), {}
    for position in [position for position, row in enumerate(rows) if len(row) != width]:
        row = rows[position]
        if "".join(row[width:]).strip():
            advice = f"quote a value that has {header.delimiter!r} in it"
            unreadable[position] = f"{len(row)} cells under a header of {width}; {advice}"
        row += [""] * (width - len(row))

    def column(field: str) -> list[str]:
        if field not in header.names:
            return [""] * len(rows)
        place = header.names.index(field)
        cells = [row[place].strip() for row in rows] if header.padded else [row[place] for row in rows]
        return list(map(unguarded, cells)) if "'" in "".join(cells) else cells

    return Columns(column("user"), column("page"), column("time"), column("status"), unreadable)
