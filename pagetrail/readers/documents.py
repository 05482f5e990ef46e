"""Hits as JSON objects, one to a Kafka message or to a line."""

from collections.abc import Sequence
from contextlib import suppress
from itertools import repeat
from typing import Any

import orjson

from pagetrail.core.fields import MAX_MESSAGE_BYTES
from pagetrail.readers.columns import FIELDS, Columns


def parse_documents(documents: Sequence[bytes]) -> Columns:
    objects, unreadable = _parse(documents)
    user, page, time, status = (list(map(dict.get, objects, repeat(field))) for field in FIELDS)
    return Columns(user, page, time, status, unreadable)


def _parse(documents: Sequence[bytes]) -> tuple[list[dict[str, Any]], dict[int, str]]:
    """The objects, with an empty one for each document that is none, and for those the reason by row."""
    if max(map(len, documents), default=0) <= MAX_MESSAGE_BYTES:
        with suppress(orjson.JSONDecodeError):
            objects = list(map(orjson.loads, documents))
            if set(map(type, objects)) <= {dict}:
                return objects, {}
    parsed = list(map(_object_or_reason, documents))
    reasons = {row: each for row, each in enumerate(parsed) if isinstance(each, str)}
    return [{} if isinstance(each, str) else each for each in parsed], reasons


def _object_or_reason(document: bytes) -> dict[str, Any] | str:
    if len(document) > MAX_MESSAGE_BYTES:
        return f"longer than {MAX_MESSAGE_BYTES} bytes"
    if not document.strip():
        return "the message is empty"
    try:
        parsed = orjson.loads(document)
    except orjson.JSONDecodeError as error:
        return f"not valid JSON: {error.msg} at character {error.pos + 1}"
    return parsed if isinstance(parsed, dict) else "not a JSON object"
