"""A worker's memory of users' records."""

import numpy as np

from pagetrail.core.arrays import starts_of
from pagetrail.store.base import Store

CACHE_BYTES = 64 * 2**20
_CACHE_ENTRY_BYTES = 150


class RecordCache:
    """Recently written records, in two generations. One that is out of date only costs a commit that is redone."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._young: dict[str, bytes] = {}
        self._old: dict[str, bytes] = {}
        self._young_bytes = 0

    def leading(self, users: list[str], max_bytes: int) -> list[bytes]:
        """The records of as many of the first users as about fit, at least one."""
        young, old = self._young, self._old
        records = [young.get(user) or old.get(user, b"") for user in users]
        if missing := [row for row, record in enumerate(records) if not record]:
            read = self._store.read_records([users[row] for row in missing])
            for row, record in zip(missing, read):
                records[row] = record
            if len(read) < len(missing):
                del records[missing[len(read)] :]
        return records[: np.searchsorted(starts_of(list(map(len, records))), max_bytes)]

    def keep(self, users: list[str], records: list[bytes]) -> None:
        if self._young_bytes > CACHE_BYTES // 2:
            self._old, self._young, self._young_bytes = self._young, {}, 0
        self._young.update(zip(users, records))
        self._young_bytes += sum(map(len, records)) + _CACHE_ENTRY_BYTES * len(records)

    def drop(self, users: list[str]) -> None:
        for user in users:
            self._young.pop(user, None)
            self._old.pop(user, None)
