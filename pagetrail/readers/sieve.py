"""Taking a table's rows through steps, each of which drops some and says why."""

from collections.abc import Callable
from datetime import tzinfo
from typing import Any

import numpy as np

from pagetrail.core.arrays import Floats, Ints
from pagetrail.core.times import EARLIEST_MS, MAX_AHEAD_MS, clean_time, in_milliseconds
from pagetrail.errors import BadHit
from pagetrail.readers.columns import Coded, Column, Numbering, Table, taken
from pagetrail.readers.reasons import Reason, fault
from pagetrail.readers.spans import Spans
from pagetrail.readers.timing import TimeReader, with_dates

StampOf = Callable[[int], int | None]


class Sieve:
    """A step looks only at the rows that are left, so most values of a log are never even decoded."""

    def __init__(self, table: Table, dropped: dict[int, Reason]) -> None:
        self._table, self._dropped = table, dropped
        self.left = np.arange(len(table.rows))
        self._found: dict[str, Ints] = {}

    def has(self, *fields: str) -> bool:
        return any(field in self._table.columns for field in fields)

    def raw(self, field: str) -> Column | None:
        return taken(self._table.columns[field], self.left) if self.has(field) else None

    def needed(self, field: str) -> Column:
        column = self.raw(field)
        return Coded([None], np.zeros_like(self.left)) if column is None else column

    def __getitem__(self, name: str) -> Ints:
        return self._found[name]

    def step(self, name: str, numbering: Numbering[Any], *columns: Column | None) -> None:
        numbers = numbering.of(*columns)
        self.keep(name, numbers, list(map(numbering.reasons.__getitem__, numbers[numbers < 0].tolist())))

    def keep(self, name: str, numbers: Ints, reasons: list[Reason]) -> None:
        """There is a reason for each negative number."""
        self._found[name] = numbers
        if reasons:
            self._dropped.update(zip(self._table.rows[self.left[numbers < 0]].tolist(), reasons))
            self.left = self.left[numbers >= 0]
            self._found = {name: found[numbers >= 0] for name, found in self._found.items()}

    def clean(self, name: str, numbering: Numbering[Any]) -> Coded | None:
        return Coded(list(numbering.results), self[name]) if name in self._found else None


class Clock:
    """The step for times, which are too many to be numbered."""

    def __init__(self, table: Table, times: TimeReader, zone: tzinfo, now_ms: Ints, stamp_of: StampOf | None) -> None:
        self._rows, self._times, self._zone, self._now_ms, self._stamp_of = table.rows, times, zone, now_ms, stamp_of

    def read(self, sieve: Sieve) -> tuple[Ints, list[Reason]]:
        """The times of the rows that are left, with -1 and a reason for each that has none."""
        column, rows = sieve.needed("time"), self._rows[sieve.left]
        if (dates := sieve.raw("date")) is not None:
            column = with_dates(column, dates)
        if self._stamp_of and not isinstance(column, Spans) and None in column:
            column = [self._stamp_of(row) if at is None else at for row, at in zip(rows.tolist(), column)]
        with np.errstate(over="ignore"):
            ms: Floats = in_milliseconds(self._times.unix_times(column, self._zone))
        good = (ms >= EARLIEST_MS) & (ms <= self._now_ms[rows] + MAX_AHEAD_MS)
        bad = np.flatnonzero(~good)
        values = (
            [str(each).removesuffix(".0") for each in column[bad]]
            if isinstance(column, np.ndarray)
            else taken(column, bad)
        )
        return np.rint(np.where(good, ms, -1)).astype(np.int64), list(map(self._why, values, rows[bad].tolist()))

    def _why(self, value: object, row: int) -> Reason:
        try:
            clean_time(value, self._zone, self._now_ms[row], self._times.orders)
        except BadHit as cause:
            return fault(cause)
        return fault(f"time {value!r} cannot be read")
