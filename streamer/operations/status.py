"""How a site is doing, from what Redis and Kafka know."""

import time
from collections import Counter
from datetime import UTC, datetime
from typing import Any

from pagetrail.clock import now_ms
from pagetrail.errors import PagetrailError
from pagetrail.settings import COUNTING, KEEPING, SHOWING, Settings
from pagetrail.store.catalogue import read_catalogue
from pagetrail.store.counters import Counters
from pagetrail.store.leases import JOB
from pagetrail.store.redis_store import RedisStore
from pagetrail.store.room import bytes_by_kind, days_until_full, room
from pagetrail.store.site import with_recorded
from streamer.output import say

_ALWAYS_COUNTED = ("lost_messages", "topics_made_anew")
_SECONDS_FOR_KAFKA = 5


def site_status(store: RedisStore, settings: Settings, counts_catalogue: bool = True) -> dict[str, Any]:
    state, counters, offsets = store.state(), Counters.of(store.counters()), store.offsets()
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
        "neighbour_recall": "exact" if state.job.neighbour_recall is None else round(state.job.neighbour_recall, 4),
        "blend": state.job.blend,
        "blend_examples": state.job.blend_examples,
        "hits_since": max(state.hits_added - state.job.hits_added, 0),
    }
    by_kind, space, hits_by_day = bytes_by_kind(store), room(store), Counter[int]()
    for shard in store.shards:
        hits_by_day.update(shard.days())
    free_hits = space.free * state.hits / max(sum(by_kind.values()), 1)
    has_kafka = bool(offsets) or settings.names_kafka
    lag, workers = _lag_and_workers(settings, offsets) if has_kafka else (None, None)
    return {
        "site": settings.site,
        "redis": store.redis.address,
        "hits": state.hits,
        "users": state.users,
        "pages": store.count_pages(),
        **({"catalogue": _catalogue(store)} if counts_catalogue else {}),
        "newest_hit": _in_iso(state.newest_ms),
        "kept_from": _in_iso(state.floor_ms),
        "has_kafka": has_kafka,
        "lag": lag,
        "workers": workers,
        "model": model if state.model else None,
        "job_running": store.is_leased(JOB),
        "waiting": store.backlog()._asdict(),
        "rejects": counters.rejected,
        "skipped": counters.skipped,
        "counters": dict.fromkeys(_ALWAYS_COUNTED, 0) | counters.events,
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


def _lag_and_workers(settings: Settings, offsets: dict[str, int]) -> tuple[int | None, int | None]:
    from streamer.operations.lag import progress_of

    try:
        return progress_of(settings, offsets, _SECONDS_FOR_KAFKA)
    except PagetrailError as error:
        say(f"The lag is not known. {error}")
        return None, None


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
        return {"days_until_full": "never, at the present rate", "lag": "not known", "workers": "not known"}.get(
            name, "none"
        )
    return str(value)
