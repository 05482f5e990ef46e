"""What a site takes of Redis's memory, and how long the rest will last."""

from collections import Counter
from collections.abc import Mapping
from itertools import accumulate
from statistics import fmean
from typing import NamedTuple

from pagetrail.store.connection import in_calls
from pagetrail.store.parts import PARTS
from pagetrail.store.redis_store import RedisStore

_LISTS_SAMPLED = 300
# Redis does not count a key's entry in its table of expiries.
_EXPIRY_BYTES = 40
_PARTS_A_CALL = 32
_DAYS_AVERAGED = 7


class Room(NamedTuple):
    """Of all primaries together, with whatever else they hold."""

    used: int
    limit: int
    """Their maxmemory, or else their machine's memory."""
    free: int
    """Until the fullest is full, if all grow alike."""


def room(store: RedisStore) -> Room:
    infos = [server.call("INFO", "memory") for server in store.redis.primaries()]
    used = [info["used_memory"] for info in infos]
    limits = [info.get("maxmemory") or info.get("total_system_memory", 0) for info in infos]
    return Room(sum(used), sum(limits), max(min(limit - taken for limit, taken in zip(limits, used)), 0) * len(infos))


def bytes_by_kind(store: RedisStore) -> dict[str, int]:
    """Estimates. Lists are sampled."""
    redis, total, model = store.redis, Counter[str](), store.state().model

    def of_lists(index: str, keys: list[bytes], each: int) -> int:
        # On a Cluster one call cannot reach keys in different slots.
        calls = in_calls(keys, 1 if redis.is_cluster else _LISTS_SAMPLED)
        size = sum(redis.run("memory_usage", some) + each * redis.call("EXISTS", *some) for some in calls)
        return round(size / max(len(keys), 1) * int(redis.call("HLEN", index)))

    for shard in store.shards:
        keys = shard.keys
        kinds = {
            "timelines": [keys.heads, keys.chunks],
            "counts": [keys.bases, *(keys.tail + part for parts in PARTS.values() for part in parts)],
            "pages": [keys.texts, keys.page_hits, keys.last_views],
            "sequences": [keys.sequences],
            "model": [keys.model + model],
            "forgets_and_merges": [keys.notes, keys.unannounced, keys.departed],
            "waiting": [*keys.marks.values(), keys.marked_pages, keys.outbox],
        }
        total.update({kind: redis.run("memory_usage", theirs) for kind, theirs in kinds.items()})
        users = redis.call("HRANDFIELD", keys.heads, _LISTS_SAMPLED)
        total["user_lists"] += of_lists(keys.heads, [keys.user_list.encode() + user for user in users], _EXPIRY_BYTES)
    # A page with enough visitors to have a list nearly always has a hit in any one shard.
    pages = redis.call("HRANDFIELD", store.keys.texts, _LISTS_SAMPLED, "WITHVALUES")[1::2]
    total["page_lists"] = of_lists(store.keys.texts, [store.keys.page_list.encode() + page for page in pages], 0)
    parts = [f"{store.keys.catalogue}{part}" for part in store.catalogue.versions()]
    total["catalogue"] = sum(redis.run("memory_usage", some) for some in in_calls(parts, _PARTS_A_CALL))
    for key in store.keys.titles, store.keys.closing, store.keys.catalogue_unannounced:
        total["catalogue"] += redis.run("memory_usage", [key])
    return dict(total.most_common())


def days_until_full(hits_by_day: Mapping[int, int], retention_days: int, free_hits: float) -> int | None:
    """If days go on as busy as the last seven whole ones. None if retention makes room in time.

    >>> days_until_full({1: 100, 2: 100, 3: 5}, retention_days=400, free_hits=1000)
    10
    >>> days_until_full({1: 100, 2: 100, 3: 5}, retention_days=5, free_hits=1000)
    """
    kept = [hits for _, hits in sorted(hits_by_day.items())][-retention_days:]
    rate = fmean(kept[-1 - _DAYS_AVERAGED : -1] or kept or [0])
    # Until there are as many days as are kept, none expires.
    spare_days = retention_days - len(kept)
    if free_hits <= rate * spare_days:
        return int(free_hits // rate) if rate else None
    growth = accumulate((rate - expiring for expiring in kept), initial=rate * spare_days)
    return next((spare_days + day - 1 for day, hits in enumerate(growth) if hits > free_hits), None)
