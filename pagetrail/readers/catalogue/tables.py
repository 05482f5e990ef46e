"""The pages of a CSV or JSON Lines file."""

from collections.abc import Iterator
from itertools import chain

from pagetrail.errors import BadHit, PagetrailError
from pagetrail.readers.catalogue.entries import FIELDS, OTHER_NAMES, Listing, json_object
from pagetrail.readers.cells import unguarded
from pagetrail.readers.names import plain
from pagetrail.readers.tables import Header, possible_headers, refuse_repeats, split_rows
from pagetrail.readers.text import Block

_PAGE_NAMES = {"page", *(name for name, field in OTHER_NAMES.items() if field == "page")}


def read_table(path: str, blocks: Iterator[Block]) -> Iterator[Listing]:
    first = next((block for block in blocks if any(map(str.strip, block.lines))), None)
    if not first:
        return
    start = next(filter(None, map(str.strip, first.lines)))
    if start.startswith("{"):
        yield from _json_lines(path, chain([first], blocks))
        return
    headers = [each for each in possible_headers(first.lines) if _PAGE_NAMES.intersection(map(plain, each.names))]
    if not headers:
        raise PagetrailError(
            f"{path} is no sitemap, no JSON Lines, and no CSV with a column named page. "
            f"Start it with a header such as {','.join(FIELDS)}."
        )
    header = min(headers, key=lambda each: (each.line, -len(each.names)))
    yield from _rows(path, header, chain([first.split(header.line)[1]], blocks))


def _json_lines(path: str, blocks: Iterator[Block]) -> Iterator[Listing]:
    for block in blocks:
        for number, line in enumerate(block.lines, block.first):
            try:
                if line.strip():
                    yield Listing(f"{path}:{number}", json_object(line))
            except BadHit as fault:
                yield Listing(f"{path}:{number}", {}, str(fault))


def _rows(path: str, header: Header, blocks: Iterator[Block]) -> Iterator[Listing]:
    names = list(map(plain, header.names))
    refuse_repeats(path, header, (*FIELDS, *OTHER_NAMES))
    rest = Block(0, b"")
    for more in chain(blocks, [None]):
        block = rest.followed_by(more) if more else rest
        rows, dropped, end = split_rows(path, header, block, is_last=not more)
        for row in range(end):
            if row in rows:
                yield Listing(f"{path}:{block.first + row}", dict(zip(names, map(unguarded, rows[row]))))
            elif dropped[row].is_fault:
                yield Listing(f"{path}:{block.first + row}", {}, dropped[row].text)
        rest = block.split(end)[1]
