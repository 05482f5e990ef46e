"""A column of times, in one pass where they are all spelt alike."""

import re
from contextlib import suppress
from datetime import datetime, timedelta, tzinfo
from itertools import repeat
from operator import attrgetter, sub
from typing import Any

import numpy as np

from pagetrail.core.arrays import Floats
from pagetrail.core.times import ANY_ORDER, fitting_orders, unix_time
from pagetrail.errors import BadHit
from pagetrail.readers.columns import Coded, Column

_CLOCK_ALONE = re.compile(r"\s*\d\d?:\d\d[\d:.,]*\s*([ap]m|z)?\s*", re.IGNORECASE)
_EPOCH = datetime(1970, 1, 1)
_FAR_AHEAD = 9e10  # Any later would be taken for milliseconds.


def with_dates(times: Column, dates: Column) -> Column:
    if isinstance(times, np.ndarray):
        return times
    return [
        f"{day} {time}" if isinstance(time, str) and _CLOCK_ALONE.fullmatch(time) else time
        for day, time in zip(dates, times)
    ]


class TimeReader:
    """One that `learns` narrows the order of day and month down by the dates that it sees, which suits one file."""

    def __init__(self, date_order: str | None, learns: bool) -> None:
        self.orders, self._learns = frozenset([date_order]) if date_order else ANY_ORDER, learns

    def unix_times(self, column: Column, zone: tzinfo) -> Floats:
        """Not a number for what is no time."""
        if isinstance(column, np.ndarray):
            return column
        if isinstance(column, Coded):
            return self.unix_times(column.values, zone)[column.codes]
        if (times := _all_alike(column, zone)) is not None:
            return times
        keys = [value if isinstance(value, str) else row for row, value in enumerate(column)]
        distinct = dict(zip(keys, column))
        read = {key: self._unix_time(value, zone) for key, value in distinct.items()}
        if self._learns and len(self.orders) > 1:
            self.orders = fitting_orders(distinct if _needs_order(read) else (), self.orders)
            read |= {key: self._unix_time(distinct[key], zone) for key, time in read.items() if time != time}
        return np.fromiter(map(read.__getitem__, keys), float, len(keys))

    def _unix_time(self, value: object, zone: tzinfo) -> float:
        try:
            return unix_time(value, zone, self.orders)
        except BadHit:
            return np.nan


def _needs_order(read: dict[Any, float]) -> bool:
    return any(re.match(r"\W*\d\d?[-./ ]\d", key) for key in read if isinstance(key, str))


def _all_alike(column: list[Any], zone: tzinfo) -> Floats | None:
    types = set(map(type, column))
    with suppress(ValueError, OverflowError):
        if types <= {int, float} or (types == {str} and "+" not in "".join(column)):
            return np.fromiter(map(float, column), float, len(column))
    with suppress(ValueError, OverflowError):
        if types == {str} and all(map(str.startswith, column, repeat("-"), repeat(4))):
            moments = list(map(datetime.fromisoformat, column))
            zones = set(map(attrgetter("tzinfo"), moments))
            if None not in zones:
                return np.fromiter(map(datetime.timestamp, moments), float, len(column)).clip(max=_FAR_AHEAD)
            if zones == {None}:
                spans = map(sub, map(sub, moments, repeat(_EPOCH)), map(zone.utcoffset, moments))
                return np.fromiter(map(timedelta.total_seconds, spans), float, len(column)).clip(max=_FAR_AHEAD)
    return None
