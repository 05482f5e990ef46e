"""What can be said about a user besides their hits. These are the messages of the control topic."""

from typing import NamedTuple

import orjson

from pagetrail.core.fields import MAX_MESSAGE_BYTES, clean_user
from pagetrail.core.times import EARLIEST_MS
from pagetrail.errors import BadHit


class Forget(NamedTuple):
    user: str
    until_ms: int
    alone: bool = False
    """Not also the user whom this id was merged into. It is for repeating a forget out of its order."""


class Merge(NamedTuple):
    visitor: str
    user: str
    time_ms: int


Event = Forget | Merge


def encode_event(event: Event) -> bytes:
    """
    >>> encode_event(Merge("anon7", "u17", 1767225600250))
    b'{"merge":"anon7","into":"u17","time":1767225600.25}'
    """
    if isinstance(event, Forget):
        forget = {"forget": event.user, "time": event.until_ms / 1000}
        return orjson.dumps(forget | {"alone": True} if event.alone else forget)
    return orjson.dumps({"merge": event.visitor, "into": event.user, "time": event.time_ms / 1000})


def decode_event(message: bytes, latest_ms: float) -> Event:
    """Raises BadHit. A time in the wrong unit would forget a user's hits for ever, so the unit is fixed."""
    try:
        fields = orjson.loads(message[:MAX_MESSAGE_BYTES])
    except orjson.JSONDecodeError:
        raise BadHit("not valid JSON") from None
    if not isinstance(fields, dict) or ("forget" in fields) == ("merge" in fields):
        raise BadHit('not an object with either "forget" or "merge"')
    time = fields.get("time")
    if not isinstance(time, int | float) or not EARLIEST_MS <= time * 1000 <= latest_ms:
        raise BadHit("time must be Unix seconds, from 1990 to now")
    if "forget" in fields:
        return Forget(clean_user(fields["forget"]), round(time * 1000), fields.get("alone") is True)
    return Merge(clean_user(fields["merge"]), clean_user(fields.get("into")), round(time * 1000))
