"""From columns of raw values, as files and messages give them, to clean hits."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import tzinfo
from functools import partial
from typing import Any, NamedTuple, TypeVar
from zoneinfo import ZoneInfo

import numpy as np

from pagetrail.core import fields
from pagetrail.core.arrays import Floats, Ints
from pagetrail.core.hits import Hits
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

    @classmethod
    def for_storing(cls, settings: Settings) -> "Cleaner":
        return cls(partial(fields.clean_page, keep_host=settings.keep_host), ZoneInfo(settings.timezone))

    @classmethod
    def for_publishing(cls, settings: Settings) -> "Cleaner":
        return cls(fields.clean_address, ZoneInfo(settings.timezone))

    def clean(self, raw: Columns, now_ms: Ints) -> tuple[Hits, list[Reject]]:
        """The rows that are hits, and why each other is not. No time may be far ahead of its row's `now_ms`."""
        users, user = _numbered(raw.user, fields.clean_user)
        pages, page = _numbered(raw.page, self.clean_page)
        classes, status = _numbered(raw.status, fields.clean_status)
        with np.errstate(over="ignore"):
            time = fields.in_milliseconds(self._unix_times(raw.time))
        good = (user >= 0) & (page >= 0) & (status >= 0)
        good &= (time >= fields.EARLIEST_MS) & (time <= now_ms + fields.MAX_AHEAD_MS)
        good[list(raw.unreadable)] = False
        time = np.rint(np.where(good, time, 0)).astype(np.int64)
        hits = Hits(users, pages, user, page, time, np.array([*classes, -1])[status])
        if good.all():
            return hits, []
        rejects = [Reject(row, self._fault(raw, row, int(now_ms[row]))) for row in np.flatnonzero(~good).tolist()]
        return hits.take(np.flatnonzero(good)), rejects

    def _unix_times(self, column: Sequence[Any]) -> Floats:
        if set(map(type, column)) <= {int, float, str}:
            with suppress(ValueError):
                return np.fromiter(map(float, column), float, len(column))

        def unix_time(value: object) -> float:
            try:
                return fields.unix_time(value, self.zone)
            except BadHit:
                return np.nan

        return np.fromiter(map(unix_time, column), float, len(column))

    def _fault(self, raw: Columns, row: int, now_ms: int) -> str:
        if row in raw.unreadable:
            return raw.unreadable[row]
        try:
            fields.clean_user(raw.user[row])
            self.clean_page(raw.page[row])
            fields.clean_time(raw.time[row], self.zone, now_ms)
            fields.clean_status(raw.status[row])
        except BadHit as fault:
            return str(fault)
        raise AssertionError(f"row {row} was rejected, but each of its fields is clean")


def _numbered(column: Sequence[Any], clean: Callable[[object], Clean]) -> tuple[list[Clean], Ints]:
    """Clean each distinct value once. Returns the results, and each row's position among them or -1."""
    keys, value_of = column, None
    if not set(map(type, column)) <= _DISTINCT_TYPES:
        keys = [value if type(value) in _DISTINCT_TYPES else (row,) for row, value in enumerate(column)]
        value_of = dict(zip(keys, column))
    results: dict[Clean, int] = {}
    codes = dict.fromkeys(keys, -1)
    for key in codes:
        try:
            codes[key] = results.setdefault(clean(value_of[key] if value_of else key), len(results))
        except BadHit:
            continue
    return list(results), np.fromiter(map(codes.__getitem__, keys), np.int64, len(keys))
