"""How a site is doing, from what Redis knows."""

import time
from datetime import UTC, datetime
from typing import Any

from pagetrail.settings import COUNTING, SHOWING, Settings
from pagetrail.store.leases import JOB
from pagetrail.store.redis_store import RedisStore
from pagetrail.store.site import with_recorded


def site_status(store: RedisStore, settings: Settings) -> dict[str, Any]:
    state = store.state()
    model = {
        "id": state.model,
        "age_seconds": round(time.time() - state.job.finished) if state.job.finished else None,
        "clusters": state.job.clusters,
        "rules": state.job.rules,
        "users_with_neighbours": state.job.users_with_neighbours,
        "hits_since": state.hits_added - state.job.hits_added,
    }
    newest = datetime.fromtimestamp(state.newest_ms / 1000, UTC).isoformat(timespec="seconds")
    return {
        "site": settings.site,
        "redis": store.redis.address,
        "hits": state.hits,
        **store.size()._asdict(),
        "newest_hit": newest if state.newest_ms else None,
        "model": model if state.model else None,
        "job_running": store.is_leased(JOB),
        "lists_waiting": store.backlog()._asdict(),
        "offsets": dict(sorted(store.offsets().items())),
        "settings": with_recorded(settings, state).model_dump(include=set(COUNTING | SHOWING)),
    }


def in_words(value: object) -> str:
    if isinstance(value, dict):
        return ", ".join(f"{name} {in_words(each)}" for name, each in value.items()) or "none"
    if isinstance(value, tuple):
        return f"({len(value)} paths)"
    if isinstance(value, bool):
        return "yes" if value else "no"
    return "none" if value is None else f"{value:,}" if isinstance(value, int) else str(value)
