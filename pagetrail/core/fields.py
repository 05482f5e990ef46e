"""What each field of a hit may hold. Every function returns the clean value or raises BadHit."""

import reprlib
from datetime import datetime, tzinfo
from typing import Any

from pagetrail.core.urls import without_origin, without_secrets
from pagetrail.errors import BadHit

MAX_MESSAGE_BYTES = 64 * 1024
MAX_USER_BYTES = 256
MAX_PAGE_BYTES = 2048
MAX_AHEAD_MS = 3_600_000
EARLIEST_MS = 631_152_000_000  # 1990. Anything before the web is an unset clock, or no time at all.

FINE, NOT_FOUND, FAILED = range(3)
STATUS_OF_CLASS = (200, 404, 500)

# 1e11 seconds is the year 5138 and 1e11 milliseconds is 1973, so no real time fits two units.
_SECONDS_BELOW = 1e11
_MILLISECONDS_BELOW = 1e14


def _text(field: str, value: object) -> str:
    if type(value) is int:
        return str(value)
    if value is None:
        raise BadHit(f"{field} is missing")
    if not isinstance(value, str):
        raise BadHit(f"{field} must be text or an integer, not {reprlib.repr(value)}")
    if not value or value.isspace():
        raise BadHit(f"{field} is empty")
    return value


def _within(field: str, text: str, max_bytes: int) -> str:
    try:
        size = len(text.encode())
    except UnicodeEncodeError:
        raise BadHit(f"{field} is not valid UTF-8") from None
    if size > max_bytes:
        raise BadHit(f"{field} is longer than {max_bytes} bytes")
    return text


def clean_user(value: object) -> str:
    return _within("user", _text("user", value), MAX_USER_BYTES)


def clean_address(value: object) -> str:
    """A page as it is published. It still has its origin, since the workers' settings decide about the host."""
    return _within("page", without_secrets(_text("page", value).strip()) or "/", MAX_PAGE_BYTES)


def clean_page(value: object, keep_host: bool) -> str:
    return without_origin(clean_address(value), keep_host)


def clean_status(value: object) -> int:
    """The class of an HTTP status: FINE, NOT_FOUND or FAILED."""
    if value is None or value in ("", "-"):
        return FINE
    try:
        status = float(str(value))
    except ValueError:
        status = 0
    if not 100 <= status <= 599:
        raise BadHit(f"status {reprlib.repr(value)} is not an HTTP status from 100 to 599")
    return FINE if status < 400 else NOT_FOUND if status in (404, 410) else FAILED


def unix_time(value: object, zone: tzinfo) -> float:
    """A time as a Unix number, in whichever unit it came."""
    if isinstance(value, datetime):
        return min((value if value.tzinfo else value.replace(tzinfo=zone)).timestamp(), _SECONDS_BELOW - 1)
    if isinstance(value, float):
        return value
    text = _text("time", value)
    try:
        return float(text)
    except ValueError:
        pass
    try:
        return unix_time(datetime.fromisoformat(text.strip().upper().replace(" UTC", "Z")), zone)
    except (OverflowError, ValueError):
        raise BadHit(f"time {reprlib.repr(value)} is neither a Unix time nor ISO 8601 (2026-01-31T09:30:00Z)") from None


def in_milliseconds(unix: Any) -> Any:
    """Tell seconds, milliseconds and microseconds apart by size, for one number or an array of them."""
    return unix * 1000.0 ** (1 - (unix >= _SECONDS_BELOW) - (unix >= _MILLISECONDS_BELOW))


def clean_time(value: object, zone: tzinfo, now_ms: float) -> int:
    milliseconds: float = in_milliseconds(unix_time(value, zone))
    if milliseconds > now_ms + MAX_AHEAD_MS:
        raise BadHit(f"time {reprlib.repr(value)} is more than an hour in the future")
    if not milliseconds >= EARLIEST_MS:
        raise BadHit(f"time {reprlib.repr(value)} is not a time since 1990")
    return round(milliseconds)
