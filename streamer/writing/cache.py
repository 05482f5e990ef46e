"""A worker's memory of users' records."""

import numpy as np

from pagetrail.core.arrays import starts_of
from pagetrail.store.base import Shard

CACHE_BYTES = 64 * 2**20
# Reading a short record again costs less than keeping the many users who have one.
SHORTEST_CACHED_BYTES = 900


class RecordCache:
    """Recently written long records, in two generations. One that is out of date only costs a commit that is redone."""

    def __init__(self) -> None:
        self._young: dict[str, bytes] = {}
        self._old: dict[str, bytes] = {}
        self._young_bytes = 0

    def leading(self, shard: Shard, users: list[str], max_bytes: int) -> list[bytes]:
        """The records of as many of the first users as about fit, at least one."""
        young, old = self._young, self._old
        records = [young.get(user) or old.get(user, b"") for user in users]
        if missing := [row for row, record in enumerate(records) if not record]:
            read = shard.read_records([users[row] for row in missing])
            for row, record in zip(missing, read):
                records[row] = record
            if len(read) < len(missing):
                del records[missing[len(read)] :]
        return records[: np.searchsorted(starts_of(list(map(len, records))), max_bytes)]

    def keep(self, users: list[str], records: list[bytes]) -> None:
        if self._young_bytes > CACHE_BYTES // 2:
            self._old, self._young, self._young_bytes = self._young, {}, 0
        long = {user: record for user, record in zip(users, records) if len(record) >= SHORTEST_CACHED_BYTES}
        self._young |= long
        self._young_bytes += sum(map(len, long.values()))

    def drop(self, users: list[str]) -> None:
        for user in users:
            self._young.pop(user, None)
            self._old.pop(user, None)
