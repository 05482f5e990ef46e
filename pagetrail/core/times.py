"""Times as servers, spreadsheets and people spell them. Where a date has two readings, neither is guessed."""

import re
import reprlib
from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta, timezone, tzinfo
from functools import lru_cache
from typing import Any

from pagetrail.errors import BadHit

MAX_AHEAD_MS = 3_600_000
EARLIEST_MS = 631_152_000_000  # 1990. Anything before the web is an unset clock, or no time at all.

# Where the year, the month and the day stand.
_PLACES = {"day-first": (2, 1, 0), "month-first": (2, 0, 1), "year-first": (0, 1, 2)}
ANY_ORDER = frozenset(_PLACES)
TWO_READINGS = "could be day-first or month-first. Set date_order, as with --date-order day-first"

# 1e11 seconds is the year 5138 and 1e11 milliseconds is 1973, so no real time fits two units.
_SECONDS_BELOW = 1e11
_LONGEST = 100
_SPREADSHEET_DAYS = 32_000, 60_000
_MONTHS = "january february march april may june july august september october november december"
_MONTH_NUMBERS = {name[:end]: number for number, name in enumerate(_MONTHS.split(), 1) for end in (3, 4, None)}
_FILLER = re.compile(r"(mon|tue|wed|thu|fri|sat|sun)[a-z]*|st|nd|rd|th|of|at|t")
_CLOCK = re.compile(
    r"(?<!\d)(\d\d?):(\d\d)(?::([0-5]\d|60)(?:[.,](\d+))?)?(?![\d:])\s*(?:([ap])\.?m\.?)?"
    r"\s*((?:z|utc|gmt)?\s*[+-]\d\d?(?::?\d\d)?|z|utc|gmt)?(?: utc| \(.*\))?",
    re.IGNORECASE,
)
_GROUPED_NUMBER = re.compile(r"(\d{1,3}(?P<gap>[,.'\s])\d{3}(?:(?P=gap)\d{3}){2,}|\d{9,})(?:[.,](?P<fraction>\d+))?")
_ROUNDED_NUMBER = re.compile(r"\d([.,]\d{0,8})?[eE]\+\d+")


def unix_time(value: object, zone: tzinfo, orders: frozenset[str] = ANY_ORDER) -> float:
    """A time as a Unix number, in whichever unit it came.

    >>> {unix_time(each, UTC) for each in ("31/Jan/2026:10:30:00 +0100", "1/31/26 9:30 AM", "1,769,851,800")}
    {1769851800.0}
    """
    if isinstance(value, datetime):
        return min((value if value.tzinfo else value.replace(tzinfo=zone)).timestamp(), _SECONDS_BELOW - 1)
    if type(value) is int or isinstance(value, float):
        return float(max(min(value, 1e30), -1e30))
    if value is None:
        raise BadHit("time is missing")
    if not isinstance(value, str):
        raise BadHit(f"time must be text or a number, not {reprlib.repr(value)}")
    if not (text := value.strip()):
        raise BadHit("time is empty")
    if _ROUNDED_NUMBER.fullmatch(text):
        raise BadHit(f"time {text!r} has lost digits. Save the column as whole numbers")
    try:
        readings = _readings(text, zone, orders) if len(text) <= _LONGEST else []
    except (OverflowError, ValueError):
        readings = []
    if len(readings) == 1:
        return readings[0]
    if readings:
        raise BadHit(f"time {text!r} {TWO_READINGS}")
    order = "" if orders == ANY_ORDER else f" that is {' or '.join(sorted(orders))}"
    raise BadHit(f"time {reprlib.repr(value)} is neither a Unix time nor a date{order}. Write 2026-01-31T09:30:00Z")


def _readings(text: str, zone: tzinfo, orders: frozenset[str]) -> list[float]:
    if clock := _CLOCK.search(text):
        hour, minute, second, fraction, half, offset = clock.groups()
        day = f"{text[: clock.start()]} {text[clock.end() :]}"
        seconds = float(f"{second or 0}.{fraction or 0}")
        return [start + seconds for start in _minutes(day, hour, minute, half, offset, zone, orders)]
    with suppress(ValueError):
        return [float(text)]
    if number := _GROUPED_NUMBER.fullmatch(text):
        return [float(re.sub(r"\D", "", number[1]) + f".{number['fraction'] or 0}")]
    with suppress(ValueError):
        return [unix_time(datetime.fromisoformat(text.upper()), zone)]
    return _minutes(text, "0", "0", None, None, zone, orders)


@lru_cache(maxsize=4096)
def _minutes(
    day: str, hour: str, minute: str, half: str | None, offset: str | None, zone: tzinfo, orders: frozenset[str]
) -> list[float]:
    hours = int(hour) % 12 + 12 * (half in "pP") if half and int(hour) <= 12 else int(hour)
    if offset:
        shift = re.search(r"([+-])(\d\d?):?(\d\d)?$", offset)
        zone = (
            timezone(int(shift[1] + "1") * timedelta(minutes=60 * int(shift[2]) + int(shift[3] or 0))) if shift else UTC
        )
    days = {each for order, each in _dates(day).items() if order in orders}
    return [unix_time(datetime(each.year, each.month, each.day, hours, int(minute)), zone) for each in days]


@lru_cache(maxsize=4096)
def _dates(text: str) -> dict[str, date]:
    """What a date means in each order in which it means anything."""
    parts = [part for part in re.findall(r"\d+|[^\W\d_]+", text.lower()) if not _FILLER.fullmatch(part)]
    if len(parts) == 1 and len(parts[0]) == 8:
        parts = [parts[0][:4], parts[0][4:6], parts[0][6:]]
    if len(parts) != 3:
        return {}
    dates = {}
    for order, places in _PLACES.items():
        year, month, day = (parts[place] for place in places)
        with suppress(ValueError, OverflowError):
            number = int(year) if len(year) == 4 else int(year) + (2000 if int(year) < 90 else 1900)
            if len(year) == 4 or (len(year) == 2 and number <= date.today().year):
                dates[order] = date(number, _MONTH_NUMBERS.get(month) or int(month), int(day))
    is_named = any(map(str.isalpha, parts))
    if is_named and "day-first" in dates:  # As in 17-May-15, where nobody puts the year first.
        dates.pop("year-first", None)
    return dict.fromkeys(ANY_ORDER, dates.popitem()[1]) if dates and (is_named or len(parts[0]) == 4) else dates


def allowed_orders(date_order: str | None) -> frozenset[str]:
    return frozenset([date_order]) if date_order else ANY_ORDER


def fitting_orders(times: Iterable[object], orders: frozenset[str]) -> frozenset[str]:
    """Those of the orders in which all of these dates can be read. Dates that contradict each other settle nothing.

    >>> fitting_orders(["01/02/2026 09:30", "13/02/2026 09:30"], ANY_ORDER)
    frozenset({'day-first'})
    """
    days = {_CLOCK.sub(" ", each) for each in times if isinstance(each, str) and len(each) <= _LONGEST}
    return orders.intersection(*filter(None, map(_dates, days))) or orders


def in_milliseconds(unix: Any) -> Any:
    """Tell seconds, milli-, micro- and nanoseconds apart by size, for one number or an array of them."""
    steps = sum(unix >= _SECONDS_BELOW * 1000**step for step in range(3))
    return unix * 1000.0 ** (1 - steps)


def clean_time(value: object, zone: tzinfo, now_ms: float, orders: frozenset[str] = ANY_ORDER) -> int:
    milliseconds: float = in_milliseconds(unix_time(value, zone, orders))
    if milliseconds > now_ms + MAX_AHEAD_MS:
        raise BadHit(f"time {reprlib.repr(value)} is more than an hour in the future")
    if not milliseconds >= EARLIEST_MS:
        is_day = _SPREADSHEET_DAYS[0] < milliseconds / 1000 < _SPREADSHEET_DAYS[1]
        advice = ". If it is a spreadsheet's number for a day, save the column as dates" if is_day else ""
        raise BadHit(f"time {reprlib.repr(value)} is not a time since 1990{advice}")
    return round(milliseconds)
