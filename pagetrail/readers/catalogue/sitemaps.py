"""The pages of a sitemap, or of the sitemaps that an index names. Nothing is ever fetched."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from urllib.parse import unquote
from xml.parsers import expat

from pagetrail.errors import PagetrailError
from pagetrail.readers.catalogue.entries import MAX_ENTRIES, TOO_MANY, Listing
from pagetrail.readers.text import opened

MAX_SITEMAP_BYTES = 50 * 2**20  # As the sitemap protocol has it.
_DEEPEST = 20
# By the elements below an entry. The <loc> and the <title> of an image or a video are one level down.
_FIELDS = {("loc",): "page", ("expires",): "expires", ("news", "title"): "title"}


class _Sitemap:
    def __init__(self, path: str) -> None:
        self._path, self.is_index, self._blank_lines = path, False, 0
        self._open: list[str] = []
        self._text: list[str] = []
        self._fields: dict[str, str] = {}
        self._listings: list[Listing] = []
        self._parser = expat.ParserCreate()
        self._parser.buffer_text = True
        self._parser.StartElementHandler, self._parser.EndElementHandler = self._start, self._end
        self._parser.CharacterDataHandler = self._text.append
        self._parser.StartDoctypeDeclHandler = self._doctype

    @property
    def _place(self) -> str:
        return f"{self._path}:{self._blank_lines + self._parser.CurrentLineNumber}"

    def read(self, blocks: Iterable[bytes]) -> list[Listing]:
        size = 0
        try:
            for block in blocks:
                # Templates often leave a blank line before the declaration, which XML forbids.
                text = block if size else block.lstrip()
                self._blank_lines += block.count(b"\n", 0, len(block) - len(text))
                self._parser.Parse(text)
                if (size := size + len(block)) > MAX_SITEMAP_BYTES:
                    raise PagetrailError(
                        f"{self._path} has more than {MAX_SITEMAP_BYTES >> 20} MiB, which no sitemap may. "
                        "Split it, and name the parts in a sitemap index."
                    )
            self._parser.Parse(b"", True)
        except (LookupError, ValueError):
            raise PagetrailError(f"{self._path} declares an unusual encoding. A sitemap is UTF-8.") from None
        except expat.ExpatError as error:
            raise PagetrailError(f"{self._place}: not valid XML ({expat.ErrorString(error.code)}).") from None
        return self._listings

    def _doctype(self, name: str, *details: object) -> None:
        """Only a DOCTYPE can declare entities, so without one nothing expands and no other file is read."""
        advice = "For HTML, name its folder." if name.lower() == "html" else "Take it out."
        raise PagetrailError(f"{self._place}: a sitemap has no DOCTYPE. {advice}")

    def _start(self, name: str, attributes: object) -> None:
        self._open.append(name.rpartition(":")[2])
        self._text.clear()
        if len(self._open) == 1:
            self.is_index = self._open == ["sitemapindex"]
            if not self.is_index and self._open != ["urlset"]:
                raise PagetrailError(f"{self._place}: a sitemap starts with <urlset> or <sitemapindex>.")
        elif len(self._open) == 2:
            self._fields = {}
            if self._open[1] in ("url", "sitemap"):
                self._listings.append(Listing(self._place, self._fields))
            if len(self._listings) > MAX_ENTRIES:
                raise PagetrailError(f"{self._place}: {TOO_MANY}")
        elif len(self._open) > _DEEPEST:
            raise PagetrailError(f"{self._place}: elements are nested more than {_DEEPEST} deep, as in no sitemap.")

    def _end(self, name: str) -> None:
        if field := _FIELDS.get(tuple(self._open[2:])):
            self._fields[field] = "".join(self._text).strip()
        self._open.pop()


def read_sitemap(path: str, pieces: Iterable[bytes]) -> Iterator[Listing]:
    sitemap = _Sitemap(path)
    listings = sitemap.read(pieces)
    if not sitemap.is_index:
        yield from listings
        return
    for file in dict.fromkeys(_local_file(Path(path).parent, listing) for listing in listings):
        part = _Sitemap(file)
        with opened(file) as source:
            theirs = part.read(source.pieces())
        if part.is_index:
            raise PagetrailError(f"{path} names another index, {file}, which no index may. Load that one itself.")
        yield from theirs


def _local_file(folder: Path, listing: Listing) -> str:
    """The longest end of the URL's path that is a file below the index's folder."""
    url = listing.fields.get("page", "")[:2048]
    steps = [step for step in unquote(url.partition("?")[0]).split("/") if step not in ("", ".", "..")]
    for first in range(len(steps)):
        file = folder.joinpath(*steps[first:])
        if os.path.isfile(file):  # noqa: PTH113  # Unlike Path's, it takes any name.
            return str(file)
    raise PagetrailError(f"{listing.place}: {url} is not a file in {folder}. Nothing is fetched, so copy it there.")
