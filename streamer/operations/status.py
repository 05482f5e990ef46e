"""How a site is doing, from what Redis and Kafka know."""

import asyncio
import time
from collections import Counter
from datetime import UTC, datetime
from typing import Any

from pagetrail.clock import now_ms
from pagetrail.errors import PagetrailError
from pagetrail.settings import COUNTING, KEEPING, SHOWING, Settings
from pagetrail.store.catalogue import read_catalogue
from pagetrail.store.leases import JOB
from pagetrail.store.redis_store import RedisStore
from pagetrail.store.room import bytes_by_kind, days_until_full, room
from pagetrail.store.site import with_recorded
from streamer.output import say

_ALWAYS_COUNTED = ("lost_messages", "topics_made_anew")
_SECONDS_FOR_KAFKA = 5


def site_status(store: RedisStore, settings: Settings) -> dict[str, Any]:
    state, counters, offsets = store.state(), store.counters(), store.offsets()
    recorded = with_recorded(Settings(), state)
    if not state.recorded.counting:
        say(f"Redis at {store.redis.address} has no site named {settings.site} yet.")
    model = {
        "id": state.model,
        "age_seconds": round(time.time() - state.job.finished) if state.job.finished else None,
        "clusters": state.job.clusters,
        "rules": state.job.rules,
        "weakest_rule_baskets": state.job.rules_baskets,
        "users_with_neighbours": state.job.users_with_neighbours,
        "hits_since": max(state.hits_added - state.job.hits_added, 0),
    }
    rejects, skipped = (
        {name.removeprefix(prefix): counters.pop(name) for name in list(counters) if name.startswith(prefix)}
        for prefix in ("rejected_", "skipped_")
    )
    by_kind, space, hits_by_day = bytes_by_kind(store), room(store), Counter[int]()
    for shard in store.shards:
        hits_by_day.update(shard.days())
    free_hits = space.free * state.hits / max(sum(by_kind.values()), 1)
    return {
        "site": settings.site,
        "redis": store.redis.address,
        "hits": state.hits,
        "users": state.users,
        "pages": store.count_pages(),
        "catalogue": _catalogue(store),
        "newest_hit": _in_iso(state.newest_ms),
        "kept_from": _in_iso(state.floor_ms),
        "lag": _lag(settings, offsets),
        "model": model if state.model else None,
        "job_running": store.is_leased(JOB),
        "waiting": store.backlog()._asdict(),
        "rejects": rejects,
        "skipped": skipped,
        "counters": dict.fromkeys(_ALWAYS_COUNTED, 0) | counters,
        "memory_bytes": by_kind,
        "redis_memory_bytes": space._asdict(),
        "days_until_full": days_until_full(hits_by_day, recorded.retention_days, free_hits) if space.free else 0,
        "offsets": dict(sorted(offsets.items())),
        "settings": recorded.model_dump(include=set(COUNTING | SHOWING | KEEPING)),
    }


def _catalogue(store: RedisStore) -> dict[str, int]:
    entries, now = read_catalogue(store).values(), now_ms()
    hidden, closed = sum(each.hidden for each in entries), sum(each.closes_ms <= now for each in entries)
    return {"entries": len(entries), "hidden": hidden, "expired": closed - hidden}


def _in_iso(ms: int) -> str | None:
    return datetime.fromtimestamp(ms / 1000, UTC).isoformat(timespec="seconds") if ms else None


def _lag(settings: Settings, offsets: dict[str, int]) -> int | None:
    """Messages that no worker has taken in. None for a site without Kafka, or if that does not answer."""
    if not offsets and "kafka_brokers" not in settings.model_fields_set:
        return None
    from pagetrail.client.control import control_topic
    from streamer.service.partitions import Reader, offset_name, partitions_of

    async def lag() -> int | None:
        control, read = control_topic(settings.site), {name.rpartition(":")[0] for name in offsets}
        # The topic that the site has read, unless it has read none, or also the one of the settings.
        topics = {control, *(read if read - {control} and settings.topic not in read else [settings.topic])}
        async with asyncio.timeout(_SECONDS_FOR_KAFKA):
            if not (partitions := await partitions_of(settings, topics)):
                return None
            async with Reader(settings) as reader:
                kept = await reader.kept(partitions)
        stored = {each: offsets.get(offset_name(each), 0) for each in kept}
        # An offset past the end is of an earlier topic.
        return sum(
            has.stop - (stored[each] if has.start <= stored[each] <= has.stop else has.start)
            for each, has in kept.items()
        )

    try:
        return asyncio.run(lag())
    except (PagetrailError, TimeoutError) as error:
        say(f"The lag is not known. {str(error) or 'Kafka did not answer in time.'}")
        return None


def in_words(name: str, value: object) -> str:
    if isinstance(value, dict):
        unit = name if name.endswith("_bytes") else ""
        return ", ".join(f"{part} {in_words(unit or part, each)}" for part, each in value.items()) or "none"
    if isinstance(value, tuple):
        return f"({len(value)} entries)"
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, int):
        return f"{value / 1e6:,.1f} MB" if name.endswith("_bytes") else f"{value:,}"
    if value is None:
        return {"days_until_full": "never, at the present rate", "lag": "not known"}.get(name, "none")
    return str(value)
