"""What each field of a hit may hold. Every function returns the clean value or raises BadHit."""

import reprlib

from pagetrail.core.urls import without_secrets
from pagetrail.errors import BadHit

MAX_MESSAGE_BYTES = 64 * 1024
MAX_USER_BYTES = 256
MAX_PAGE_BYTES = 2048

FINE, NOT_FOUND, FAILED = range(3)
STATUS_OF_CLASS = (200, 404, 500)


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
        raise BadHit(f"{field} is not valid UTF-8. For a file in another, set encoding") from None
    if size > max_bytes:
        raise BadHit(f"{field} is longer than {max_bytes} bytes")
    return text


def clean_user(value: object) -> str:
    return _within("user", _text("user", value), MAX_USER_BYTES)


def clean_address(value: object) -> str:
    """A page as it is published. It still has its origin, since the workers' settings decide about the host."""
    return _within("page", without_secrets(_text("page", value).strip()) or "/", MAX_PAGE_BYTES)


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
