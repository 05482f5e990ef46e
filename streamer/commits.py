"""Adding hits to users' timelines, and committing that together with what it does to the counts."""

import secrets
from collections.abc import Iterator
from itertools import takewhile
from typing import NamedTuple

import numpy as np

from pagetrail.core.arrays import Ints, starts_of
from pagetrail.core.changes import changes_between
from pagetrail.core.fields import FINE
from pagetrail.core.hits import Hits, page_ids
from pagetrail.core.sessions import Pauses
from pagetrail.core.timelines import MAX_USER_HITS, Timelines, merged
from pagetrail.settings import COUNTING, Settings
from pagetrail.store.base import Commit, Store
from pagetrail.store.layout import VERSION
from pagetrail.store.ledger import tails_of
from pagetrail.store.records import id_fields, page_texts, rewritten, unpack

# Together these keep a commit to a few milliseconds of Redis's time, and its arrays to a few megabytes.
USERS_A_COMMIT = 1500
HITS_A_COMMIT = 10_000
RECORD_BYTES_A_COMMIT = 2 * 2**20
LEDGER_BYTES_A_COMMIT = 2 * 2**20

CACHE_BYTES = 64 * 2**20
_CACHE_ENTRY_BYTES = 150
_DAY_MS = 86_400_000


class Committed(NamedTuple):
    users: list[str]
    records: list[bytes]


class RecordCache:
    """Recently written records, in two generations. One that is out of date only costs a commit that is redone."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._young: dict[str, bytes] = {}
        self._old: dict[str, bytes] = {}
        self._young_bytes = 0

    def leading(self, users: list[str]) -> list[bytes]:
        """The records of as many of the first users as one commit can take, at least one."""
        records = [self._young.get(user) or self._old.get(user) for user in users]
        if missing := [user for user, record in zip(users, records) if record is None]:
            read = iter(self._store.read_records(missing))
            records = [record or next(read, None) for record in records]
        at_hand = [record or b"" for record in takewhile(lambda record: record is not None, records)]
        return at_hand[: np.searchsorted(starts_of(list(map(len, at_hand))), RECORD_BYTES_A_COMMIT)]

    def keep(self, users: list[str], records: list[bytes]) -> None:
        if self._young_bytes > CACHE_BYTES // 2:
            self._old, self._young, self._young_bytes = self._young, {}, 0
        self._young.update(zip(users, records))
        self._young_bytes += sum(map(len, records)) + _CACHE_ENTRY_BYTES * len(records)

    def drop(self, users: list[str]) -> None:
        for user in users:
            self._young.pop(user, None)
            self._old.pop(user, None)


class Committer:
    def __init__(self, store: Store, settings: Settings) -> None:
        self._store, self._cache = store, RecordCache(store)
        self._pauses, self._counting = Pauses.of(settings), settings.to_json(COUNTING)

    def add(self, hits: Hits) -> Iterator[Committed]:
        """Commit hits a group of users at a time, and yield the users whom each commit changed."""
        order = np.lexsort((hits.time, hits.user))
        user, ids = hits.user[order], page_ids(hits.pages)
        user_starts = np.searchsorted(user, np.arange(len(hits.users) + 1))
        time, page, status = hits.time[order], ids[hits.page[order]], hits.status[order]
        texts = dict(zip(ids.tolist(), hits.pages))
        done, size = 0, HITS_A_COMMIT
        while done < len(hits):
            first, last = user[done], user[min(done + size, len(hits)) - 1]
            records = self._cache.leading(hits.users[first : min(last + 1, first + USERS_A_COMMIT)])
            starts = np.clip(user_starts[first : first + len(records) + 1], done, done + size)
            end = int(starts[-1])
            new = Timelines(starts - done, time[done:end], page[done:end], status[done:end])
            committed = self._commit(hits.users[first : first + len(records)], records, new, texts)
            if committed:
                done, size = end, min(2 * size, HITS_A_COMMIT)
                yield committed
            else:
                # Any split of the hits gives the same state, and a smaller commit is likelier to win and to fit.
                size = max((end - done) // 2, 1)

    def _commit(
        self, users: list[str], records: list[bytes], new: Timelines, texts: dict[int, str]
    ) -> Committed | None:
        """None if another writer was first, or the change is too large for one commit."""

        def texts_of(ids: Ints) -> list[str]:
            stored = iter(page_texts(self._store, ids[[id_ not in texts for id_ in ids.tolist()]]))
            return [texts.get(id_) or next(stored) for id_ in ids.tolist()]

        before = unpack(records)
        after = merged(before, new, texts_of).newest(MAX_USER_HITS)
        changes = changes_between(before, after, self._pauses)
        tails = tails_of(changes.tables)
        if len(new.time) > 1 and sum(map(len, tails.values())) > LEDGER_BYTES_A_COMMIT:
            return None

        version, expired = secrets.token_bytes(8), _expired(before, after)
        rewrite = rewritten(users, records, after, expired, version)
        fine_times, pages = new.time[new.status == FINE], changes.hits.page
        page_names = [texts.get(id_, "") for id_ in pages.tolist()]
        marked = np.unique(np.concatenate([pages, changes.tables["visitors"].page, changes.tables["steps"].page]))
        growth = len(after.time) - len(before.time)
        losers = self._store.commit(
            Commit(
                counting=self._counting,
                version=version,
                users=users,
                versions_read=[record[VERSION] for record in records],
                heads=rewrite.heads,
                chunks=rewrite.chunks,
                tails=tails,
                page_hits=list(zip(id_fields(pages), changes.hits.n.tolist(), page_names)),
                marked_pages=id_fields(marked),
                days=np.unique(fine_times // _DAY_MS).tolist(),
                newest_ms=int(fine_times.max(initial=0)),
                hits=growth,
                hits_added=growth + int(expired.sum()),
            )
        )
        if losers:
            self._cache.drop(losers)
            return None
        changed = Committed([user for user, _ in rewrite.heads], rewrite.records)
        self._cache.keep(*changed)
        return changed


def _expired(before: Timelines, after: Timelines) -> Ints:
    """How many hits each user lost to the limit on a timeline's length."""
    expired = np.zeros(len(before.starts) - 1, np.int64)
    for user in np.flatnonzero(np.diff(after.starts) == MAX_USER_HITS):
        had = before.time[before.starts[user] : before.starts[user + 1]]
        expired[user] = np.searchsorted(had, after.time[after.starts[user]])
    return expired
