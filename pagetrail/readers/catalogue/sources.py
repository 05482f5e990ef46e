"""From files and folders of any kind to what they say about pages."""

import codecs
from collections.abc import Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from pagetrail.errors import BadHit, PagetrailError
from pagetrail.readers.catalogue.entries import MAX_ENTRIES, TOO_MANY, EntryCleaner, Listing, Patch
from pagetrail.readers.catalogue.html import read_html_folder
from pagetrail.readers.catalogue.sitemaps import read_sitemap
from pagetrail.readers.catalogue.tables import read_table
from pagetrail.readers.text import blocks_of, opened
from pagetrail.settings import Settings

_BEFORE_XML = codecs.BOM_UTF8 + codecs.BOM_UTF16 + b"\0 \t\r\n"
_FAULTS_NAMED = 20
_FAULTS_BEFORE_AN_ENTRY = 1000


class Sources(NamedTuple):
    patches: dict[str, Patch]
    """By page. Of two that give the same field, the later wins."""
    faults: list[str]
    """The first few."""
    skipped: int


def read_sources(paths: Sequence[str], settings: Settings, base_url: str = "") -> Sources:
    if not paths:
        raise PagetrailError("Name at least one file or folder, or - for standard input.")
    cleaner, patches, faults, entries, skipped = EntryCleaner(settings), dict[str, Patch](), list[str](), 0, 0
    for path in paths:
        had, had_skipped, first_fault = entries, skipped, ""
        for listing in _listings(path, settings, base_url):
            try:
                page, patch = cleaner.listing(listing)
                patches.setdefault(page, {}).update(patch)
                entries += 1
            except BadHit as fault:
                skipped, first_fault = skipped + 1, first_fault or f" At {listing.place}, {fault}."
                faults += [f"{listing.place}: skipped, {fault}"] * (skipped <= _FAULTS_NAMED)
                if entries == had and skipped - had_skipped >= _FAULTS_BEFORE_AN_ENTRY:
                    break
            if entries + skipped > MAX_ENTRIES:
                raise PagetrailError(f"{listing.place}: {TOO_MANY}")
        if entries == had:
            raise PagetrailError(f"Found no page in {path}.{first_fault}")
    return Sources(patches, faults, skipped)


def _listings(name: str, settings: Settings, base_url: str) -> Iterator[Listing]:
    if Path(name).is_dir():
        if settings.keep_host and "//" not in base_url:
            raise PagetrailError(
                f"This site keeps hosts, so say where {name} is served: --base-url https://example.com"
            )
        yield from read_html_folder(name, base_url if "//" in base_url else "/" + base_url.lstrip("/"))
        return
    if "://" in name and not Path(name).exists():
        raise PagetrailError("Nothing is fetched. Download the file, or pipe it to `pagetrail pages load -`.")
    with opened(name) as source:
        pieces = source.pieces()
        pieces = chain([start := next(pieces)], pieces)
        if start.lstrip(_BEFORE_XML).startswith(b"<"):
            yield from read_sitemap(name, pieces)
        else:
            yield from read_table(name, blocks_of(name, pieces, settings.encoding))
