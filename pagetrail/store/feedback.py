"""Counts of showings and clicks, for each day."""

from collections.abc import Mapping

from pagetrail.core.feedback import FEEDBACK_DAYS
from pagetrail.store.redis_store import RedisStore

_DAY_SECONDS = 86_400


def day_of(time_ms: int) -> int:
    return time_ms // (1000 * _DAY_SECONDS)


def add_feedback(store: RedisStore, day: int, counts: Mapping[str, int], at_least: bool = False) -> None:
    """With `at_least`, they are totals from a backup, which may be restored twice."""
    expires = (day + FEEDBACK_DAYS) * _DAY_SECONDS
    store.redis.run("count", [f"{store.keys.feedback}{day}"], counts=dict(counts), at_least=at_least, expires=expires)


def read_feedback(store: RedisStore, today: int, days: int = FEEDBACK_DAYS) -> dict[int, dict[str, int]]:
    """Of those of the last days that have any."""
    found = (
        (day, store.shards[0].read_hash(f"{store.keys.feedback}{day}")) for day in range(today - days + 1, today + 1)
    )
    return {day: {name: int(number) for name, number in counts.items()} for day, counts in found if counts}
