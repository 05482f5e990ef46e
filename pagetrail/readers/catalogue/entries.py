"""Entries of the catalogue as JSON objects and rows of a table, and as the messages of its topic."""

import re
import reprlib
from collections.abc import Mapping
from functools import lru_cache
from typing import Any, NamedTuple
from zoneinfo import ZoneInfo

import orjson

from pagetrail.core.catalogue import HIDDEN, HIDE, Entry, is_hide, page_of, respelt_key
from pagetrail.core.fields import MAX_MESSAGE_BYTES
from pagetrail.core.spelling import Spelling
from pagetrail.core.times import EARLIEST_MS, allowed_orders, in_milliseconds, unix_time
from pagetrail.encoding import small_json
from pagetrail.errors import BadHit
from pagetrail.readers.names import plain
from pagetrail.settings import Settings

FIELDS = ("page", "title", "categories", "hidden", "expires")
OTHER_NAMES = {"url": "page", "path": "page", "category": "categories", "expiry": "expires", "expiresat": "expires"}
MAX_TITLE, MAX_CATEGORY, MAX_CATEGORIES = 1000, 200, 10
MAX_ENTRIES = 1_000_000
TOO_MANY = f"one load takes at most {MAX_ENTRIES:,} entries. Load them in parts."
_LATEST_MS = 10**14 - 1000  # In seconds, a later time would be read back as milliseconds.
_TRUTH = dict.fromkeys(["true", "yes", "y", "1"], True) | dict.fromkeys(["false", "no", "n", "0"], False)
_plain = lru_cache(maxsize=1000)(plain)

Patch = dict[str, Any]
"""Those fields of an Entry that a source gives."""


class Listing(NamedTuple):
    """What a source says about one page, not yet checked."""

    place: str
    """The file and the line."""
    fields: Mapping[str, Any]
    fault: str = ""


class EntryCleaner:
    """Its methods raise BadHit."""

    def __init__(self, settings: Settings) -> None:
        self._spelling, self._zone = Spelling.of(settings), ZoneInfo(settings.timezone)
        self._orders, self._levels = allowed_orders(settings.date_order), list(map(_plain, settings.levels))

    def page(self, value: object) -> str:
        if is_hide(page := self._spelling.page(value)):
            raise BadHit(f"page must not start with {HIDE}")
        return page

    def listing(self, listing: Listing) -> tuple[str, Patch]:
        if listing.fault:
            raise BadHit(listing.fault)
        fields = _by_usual_names(listing.fields)
        return self.page(fields.get("page")), self._patch(fields)

    def message(self, key: bytes | None, value: bytes | None) -> tuple[str, Entry | None]:
        """Returns the key in the catalogue, and what is to be there."""
        fields = _by_usual_names(json_object(value)) if value else {}
        try:
            named = fields["page"] if "page" in fields else key and key.decode()
        except UnicodeDecodeError:
            raise BadHit("the key is not valid UTF-8") from None
        named = str(named) if type(named) is int else named
        if not isinstance(named, str):
            raise BadHit("the key must be the page")
        # Not spelt again: after a rebuild, the removal of an old spelling would take the new one's entry.
        if fields.get("removed") is True:
            return named, None
        own_key = respelt_key(named, self.page(page_of(named)))
        if not value:
            return own_key, None
        return own_key, HIDDEN if is_hide(own_key) else Entry(**self._patch(fields))

    def _patch(self, fields: Mapping[str, Any]) -> Patch:
        patch: Patch = {}
        if "title" in fields:
            patch["title"] = _words("title", fields["title"], MAX_TITLE)
        levels = [fields.get(level) for level in self._levels]
        # A level may itself be named category.
        if "categories" in fields and not any(levels):
            patch["categories"] = _categories(fields["categories"])
        elif fields.keys() & self._levels:
            patch["categories"] = _categories(levels)
        if (hidden := fields.get("hidden")) is not None and (word := str(hidden).strip().lower()):
            if word not in _TRUTH:
                raise BadHit(f"hidden is {reprlib.repr(hidden)}. Write true or false")
            patch["hidden"] = _TRUTH[word]
        if "expires" in fields:
            patch["expires_ms"] = self._expiry(fields["expires"])
        return patch

    def _expiry(self, value: object) -> int | None:
        if value is None or str(value).strip() in ("", "0"):
            return None
        try:
            milliseconds = in_milliseconds(unix_time(value, self._zone, self._orders))
        except BadHit as fault:
            raise BadHit(f"expires: {fault}") from None
        if not milliseconds >= EARLIEST_MS:
            raise BadHit(f"expires is {reprlib.repr(value)}, which is not a time since 1990")
        return round(float(min(milliseconds, _LATEST_MS)))


def json_object(text: str | bytes) -> dict[str, Any]:
    if len(text) > MAX_MESSAGE_BYTES:
        raise BadHit(f"longer than {MAX_MESSAGE_BYTES:,} bytes")
    try:
        fields = orjson.loads(text)
    except orjson.JSONDecodeError:
        raise BadHit("not valid JSON") from None
    if not isinstance(fields, dict):
        raise BadHit("not a JSON object")
    return fields


def encode_message(entry: Entry | None) -> bytes:
    """A removal is no tombstone, which compaction would drop in time, while a backup may still have the entry.

    >>> encode_message(Entry("A", ("news", "sport"), expires_ms=1767225600250))
    b'{"title":"A","categories":["news","sport"],"expires":1767225600.25}'
    """
    if not entry:
        return small_json({"removed": True})
    return small_json({name: value for name, value in zip(FIELDS[1:], entry.plainly()) if value})


def _by_usual_names(fields: Mapping[str, Any]) -> Mapping[str, Any]:
    fields = {_plain(name): value for name, value in fields.items()}
    return {usual: fields[name] for name, usual in OTHER_NAMES.items() if name in fields} | fields


def _words(name: str, value: object, longest: int) -> str:
    if value is not None and type(value) not in (str, int):
        raise BadHit(f"{name} must be text, not {reprlib.repr(value)}")
    text = " ".join(("" if value is None else str(value)).split())
    if len(text) > longest:
        raise BadHit(f"{name} is longer than {longest:,} characters")
    if not text.isprintable() and any(each < " " or "\ud800" <= each <= "\udfff" for each in text):
        raise BadHit(f"{name} has a control character, or is not valid UTF-8")
    return text


def _categories(value: object) -> tuple[str, ...]:
    """
    >>> _categories("News > Sport") == _categories("News|Sport") == _categories('["News", "Sport"]')
    True
    """
    if isinstance(value, str):
        try:
            value = orjson.loads(value) if value.startswith("[") else [*filter(str.strip, re.split("[|>]", value))]
        except orjson.JSONDecodeError:
            raise BadHit("categories is not a JSON list. Write it as News > Sport") from None
    levels = value if isinstance(value, list) else [value]
    categories = [_words("a category", level, MAX_CATEGORY) for level in levels]
    while categories and not categories[-1]:
        categories.pop()
    if len(categories) > MAX_CATEGORIES:
        raise BadHit(f"categories has more than {MAX_CATEGORIES} levels")
    return tuple(categories)
