"""Hits, forgets and merges as a producer gives them, checked and encoded."""

from datetime import datetime, tzinfo
from math import ceil
from time import time as clock

from pagetrail.core.events import Forget, Merge
from pagetrail.core.fields import FINE, STATUS_OF_CLASS, clean_address, clean_status, clean_user
from pagetrail.core.times import clean_time
from pagetrail.encoding import small_json

Message = tuple[bytes, bytes]
"""A key and a value."""
Time = float | str | datetime | None


def encode_hit(user: str, page: str, time_ms: int, status: int, visitor: str | None = None) -> Message:
    """`visitor` is an anonymous id that is to be merged into the user."""
    hit = {"user": user, "page": page, "time": time_ms / 1000}
    if status != FINE:
        hit["status"] = STATUS_OF_CLASS[status]
    if visitor:
        hit["anonymous_id"] = visitor
    return user.encode(), small_json(hit)


def time_of(time: object, zone: tzinfo) -> int:
    now_ms = clock() * 1000
    return ceil(now_ms) if time is None else clean_time(time, zone, now_ms)


def hit_of(user: str | int, page: str | int, time: Time, status: int | None, zone: tzinfo) -> Message:
    return encode_hit(clean_user(user), clean_address(page), time_of(time, zone), clean_status(status))


def forget_of(user: str | int, time: Time, zone: tzinfo) -> Forget:
    return Forget(clean_user(user), time_of(time, zone))


def merge_of(visitor: str | int, user: str | int) -> Merge:
    return Merge(clean_user(visitor), clean_user(user), round(clock() * 1000))
