"""From columns of raw values, as files and messages give them, to clean hits."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import tzinfo
from functools import partial
from typing import Any, Generic, NamedTuple, TypeVar
from zoneinfo import ZoneInfo

import numpy as np

from pagetrail.core import fields
from pagetrail.core.arrays import Floats, Ints
from pagetrail.core.hits import Hits
from pagetrail.core.urls import host_of
from pagetrail.errors import BadHit
from pagetrail.settings import Settings

FIELDS = ("user", "page", "time", "status")
Clean = TypeVar("Clean")
# True equals 1 and so does 1.0, so only these types may be told apart by a dict.
_DISTINCT_TYPES = {str, int, type(None)}


class Columns(NamedTuple):
    user: Sequence[Any]
    page: Sequence[Any]
    time: Sequence[Any]
    status: Sequence[Any]
    unreadable: dict[int, str]
    """Rows that could not even be split into fields, each with the reason."""


class Reject(NamedTuple):
    row: int
    reason: str


@dataclass(frozen=True)
class Cleaner:
    clean_page: Callable[[object], str]
    zone: tzinfo
    keeps_hosts: bool = False

    @classmethod
    def for_storing(cls, settings: Settings) -> "Cleaner":
        return cls(
            partial(fields.clean_page, keep_host=settings.keep_host), ZoneInfo(settings.timezone), settings.keep_host
        )

    @classmethod
    def for_publishing(cls, settings: Settings) -> "Cleaner":
        return cls(fields.clean_address, ZoneInfo(settings.timezone))

    def clean(self, raw: Columns, now_ms: Ints) -> tuple[Hits, list[Reject]]:
        gathered = Gathering(self)
        rejects = gathered.add(raw, now_ms)
        return gathered.hits(), rejects


class Numbering(dict[Any, int], Generic[Clean]):
    """From a raw value to its position among the clean ones, or -1. Each distinct value is cleaned once."""

    def __init__(self, clean: Callable[[object], Clean]) -> None:
        self._clean = clean
        self.results: dict[Clean, int] = {}

    def __missing__(self, value: object) -> int:
        number = self[value] = self._number(value)
        return number

    def _number(self, value: object) -> int:
        try:
            return self.results.setdefault(self._clean(value), len(self.results))
        except BadHit:
            return -1

    def of(self, column: Sequence[Any]) -> Ints:
        if set(map(type, column)) <= _DISTINCT_TYPES:
            return np.fromiter(map(self.__getitem__, column), np.int64, len(column))
        return np.array([self[value] if type(value) in _DISTINCT_TYPES else self._number(value) for value in column])


class Gathering:
    """A batch of hits, taken in pieces. A small piece is done with while it is still in the processor's cache."""

    def __init__(self, cleaner: Cleaner) -> None:
        self._cleaner = cleaner
        self._users, self._pages = Numbering(fields.clean_user), Numbering(cleaner.clean_page)
        self._statuses = Numbering(fields.clean_status)
        self._pieces = [np.empty((4, 0), np.int64)]
        self._had_rejects = False

    def add(self, raw: Columns, now_ms: Ints) -> list[Reject]:
        """Returns why each row that is no hit is none. No time may be far ahead of its row's `now_ms`."""
        user, page, status = self._users.of(raw.user), self._pages.of(raw.page), self._statuses.of(raw.status)
        with np.errstate(over="ignore"):
            time = fields.in_milliseconds(self._unix_times(raw.time))
        good = (user >= 0) & (page >= 0) & (status >= 0)
        good &= (time >= fields.EARLIEST_MS) & (time <= now_ms + fields.MAX_AHEAD_MS)
        good[list(raw.unreadable)] = False
        self._pieces.append(np.stack([user[good], page[good], np.rint(time[good]).astype(np.int64), status[good]]))
        rejects = [Reject(row, self._fault(raw, row, int(now_ms[row]))) for row in np.flatnonzero(~good).tolist()]
        self._had_rejects |= bool(rejects)
        return rejects

    def hits(self) -> Hits:
        user, page, time, status = np.concatenate(self._pieces, axis=1)
        classes = np.array(list(self._statuses.results), np.int64)
        urls = (raw for raw, number in self._pages.items() if isinstance(raw, str) and number >= 0)
        hosts = frozenset(filter(None, (host_of(url.strip()) for url in urls)) if self._cleaner.keeps_hosts else ())
        hits = Hits(list(self._users.results), list(self._pages.results), user, page, time, classes[status], hosts)
        # A rejected row may have left a user or a page that no hit names.
        return hits.take(np.arange(len(hits))) if self._had_rejects else hits

    def _unix_times(self, column: Sequence[Any]) -> Floats:
        if set(map(type, column)) <= {int, float, str}:
            with suppress(ValueError):
                return np.fromiter(map(float, column), float, len(column))

        def unix_time(value: object) -> float:
            try:
                return fields.unix_time(value, self._cleaner.zone)
            except BadHit:
                return np.nan

        return np.fromiter(map(unix_time, column), float, len(column))

    def _fault(self, raw: Columns, row: int, now_ms: int) -> str:
        if row in raw.unreadable:
            return raw.unreadable[row]
        try:
            fields.clean_user(raw.user[row])
            self._cleaner.clean_page(raw.page[row])
            fields.clean_time(raw.time[row], self._cleaner.zone, now_ms)
            fields.clean_status(raw.status[row])
        except BadHit as fault:
            return str(fault)
        raise AssertionError(f"row {row} was rejected, but each of its fields is clean")
