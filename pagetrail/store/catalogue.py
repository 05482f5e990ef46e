"""The catalogue as a store keeps it: in parts, so that a reader follows a change by reading one of them again."""

from collections.abc import Collection, Iterator
from zlib import crc32

import orjson

from pagetrail.core.catalogue import HIDE, Entry, by_page
from pagetrail.encoding import small_json
from pagetrail.store.base import Store

CATALOGUE_PARTS = 256


def part_of(key: str) -> int:
    return crc32(key.encode()) % CATALOGUE_PARTS


def pack_entry(entry: Entry | None) -> bytes:
    return small_json(tuple(entry)) if entry else b""


def unpack_entry(packed: bytes) -> Entry:
    title, categories, hidden, expires_ms = orjson.loads(packed)
    return Entry(title, tuple(categories), hidden, expires_ms)


def scan_keyed(store: Store) -> Iterator[dict[str, Entry]]:
    return map(store.catalogue.read_part, store.catalogue.versions())


def read_keyed(store: Store, pages: Collection[str] | None = None) -> dict[str, Entry]:
    """By key. If pages are given, it need have no others."""
    parts = (
        store.catalogue.versions() if pages is None else {part_of(lead + page) for page in pages for lead in ("", HIDE)}
    )
    return {key: entry for part in parts for key, entry in store.catalogue.read_part(part).items()}


def read_catalogue(store: Store) -> dict[str, Entry]:
    """By page."""
    return by_page(read_keyed(store))


def read_titles(store: Store) -> dict[str, str]:
    """Of every page that has one."""
    return {page: entry.title for page, entry in read_catalogue(store).items() if entry.title}


def read_categories(store: Store) -> dict[str, tuple[str, ...]]:
    """Of every page that has any, from general to specific."""
    return {page: entry.categories for page, entry in read_keyed(store).items() if entry.categories}
