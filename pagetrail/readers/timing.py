"""A column of times, in one pass where they are all spelt alike."""

import re
from contextlib import suppress
from datetime import datetime, timedelta, tzinfo
from itertools import repeat
from operator import attrgetter
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from pagetrail.core.arrays import Floats, Ints
from pagetrail.core.times import allowed_orders, fitting_orders, unix_time
from pagetrail.errors import BadHit
from pagetrail.readers.columns import Coded, Column, distinct_rows
from pagetrail.readers.spans import Spans

_CLOCK_ALONE = re.compile(r"\s*\d\d?:\d\d[\d:.,]*\s*([ap]m|z)?\s*", re.IGNORECASE)
_WITH_SECONDS = re.compile(rb"(?<!\d)\d\d:\d\d:\d\d(?![\d:])")
_EPOCH = datetime(1970, 1, 1)
_FAR_AHEAD = 9e10  # Any later would be taken for milliseconds.


def with_dates(times: Column, dates: Column) -> Column:
    if isinstance(times, np.ndarray):
        return times
    [days, clocks], codes = distinct_rows([dates, times])
    joined = [
        f"{day} {time}" if isinstance(time, str) and _CLOCK_ALONE.fullmatch(time) else time
        for day, time in zip(days, clocks)
    ]
    return joined if codes is None else Coded(joined, codes)


class TimeReader:
    """One that `learns` narrows the order of day and month down by the dates that it sees, which suits one file."""

    def __init__(self, date_order: str | None, learns: bool) -> None:
        self.orders, self._learns = allowed_orders(date_order), learns

    def unix_times(self, column: Column, zone: tzinfo) -> Floats:
        """Not a number for what is no time."""
        if isinstance(column, np.ndarray):
            return column if column.dtype == float else _in_zone(column, zone)
        column, seconds = _in_minutes(column) if isinstance(column, Spans) and len(column) else (column, 0)
        [values], codes = distinct_rows([column])
        return self._of_values(values, zone)[slice(None) if codes is None else codes] + seconds

    def _of_values(self, column: list[Any], zone: tzinfo) -> Floats:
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


def _in_minutes(times: Spans) -> tuple[Spans, Ints | int]:
    """Where a log's times all have their seconds in one place, each minute needs to be read only once."""
    width, clock = times.lengths[0], _WITH_SECONDS.search(times[:1].as_bytes()[0])
    if not clock or (times.lengths != width).any():
        return times, 0
    letters = sliding_window_view(times.array, int(width))[times.begin]
    digits = letters[:, clock.end() - 2 : clock.end()].astype(np.int64) - ord("0")
    if ((letters == ord(":")) != (letters[0] == ord(":"))).any() or ((digits < 0) | (digits > (5, 9))).any():
        return times, 0
    letters[:, clock.end() - 2 : clock.end()] = ord("0")
    begin = np.arange(len(times)) * width
    return Spans(letters.tobytes(), begin, begin + width), digits @ (10, 1)


def _in_zone(moments: NDArray[np.datetime64], zone: tzinfo) -> Floats:
    seconds = (moments.view(np.int64) / 1e6).clip(0, _FAR_AHEAD)
    minutes, minute = np.unique(seconds // 60, return_inverse=True)
    offsets = (zone.utcoffset(_EPOCH + timedelta(minutes=each)) or timedelta() for each in minutes.tolist())
    unix: Floats = seconds - np.array([offset.total_seconds() for offset in offsets])[minute]
    return unix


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
            if not all(map(attrgetter("tzinfo"), moments)):
                moments = [each if each.tzinfo else each.replace(tzinfo=zone) for each in moments]
            return np.fromiter(map(datetime.timestamp, moments), float, len(column)).clip(max=_FAR_AHEAD)
    return None
