"""The public form of a list: {"pages": [...], "scores": [...], "reasons": [...]}, and for a user's also "time"."""

from itertools import repeat

import orjson

from pagetrail.core.recommendation import Entry
from pagetrail.encoding import small_json

USER_LIST_SECONDS = 30 * 86400
SCORE_DECIMALS = 3


def encode_list(pages: list[str], scores: list[float], reasons: list[str], time: float | None) -> bytes:
    if time is None:
        return small_json({"pages": pages, "scores": scores, "reasons": reasons})
    return small_json({"pages": pages, "scores": scores, "reasons": reasons, "time": time})


def pages_in(body: bytes) -> list[str]:
    pages: list[str] = orjson.loads(body)["pages"]
    return pages


def decode_list(body: bytes) -> list[Entry]:
    stored = orjson.loads(body)
    return list(zip(stored["pages"], stored["scores"], stored["reasons"], repeat(None)))
