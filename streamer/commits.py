"""Adding hits to users' timelines, and committing that together with what it does to the counts."""

import secrets
from collections.abc import Callable
from itertools import repeat

import numpy as np

from pagetrail.core.arrays import IdIndex, Ints, grouped, starts_of
from pagetrail.core.changes import changes_between
from pagetrail.core.fields import FINE
from pagetrail.core.hits import Hits, page_ids
from pagetrail.core.sessions import Pauses
from pagetrail.core.timelines import MAX_USER_HITS, Timelines, merged
from pagetrail.settings import COUNTING, Settings
from pagetrail.store.base import Commit, Store
from pagetrail.store.layout import VERSION
from pagetrail.store.ledger import tails_of
from pagetrail.store.records import Rewrite, id_fields, page_texts, rewritten, unpack
from streamer.overlap import overlapped

# Together these keep a commit to a few milliseconds of Redis's time, and its arrays to a few megabytes.
USERS_A_COMMIT = 1000
HITS_A_COMMIT = 10_000
RECORD_BYTES_A_COMMIT = 2 * 2**20
LEDGER_BYTES_A_COMMIT = 2 * 2**20

CACHE_BYTES = 64 * 2**20
_CACHE_ENTRY_BYTES = 150
_DAY_MS = 86_400_000


class RecordCache:
    """Recently written records, in two generations. One that is out of date only costs a commit that is redone."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._young: dict[str, bytes] = {}
        self._old: dict[str, bytes] = {}
        self._young_bytes = 0

    def leading(self, users: list[str]) -> list[bytes]:
        """The records of as many of the first users as one commit can take, at least one."""
        young, old = self._young, self._old
        records = [young.get(user) or old.get(user, b"") for user in users]
        if missing := [row for row, record in enumerate(records) if not record]:
            read = self._store.read_records([users[row] for row in missing])
            for row, record in zip(missing, read):
                records[row] = record
            if len(read) < len(missing):
                del records[missing[len(read)] :]
        return records[: np.searchsorted(starts_of(list(map(len, records))), RECORD_BYTES_A_COMMIT)]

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

    def add(self, hits: Hits, then: Callable[[list[str], list[bytes]], None] | None) -> None:
        """Commit hits a group of users at a time, and pass on the users whom each commit changed."""
        by_time = np.argsort(hits.time, kind="stable")
        by_user, ids = grouped(hits.user[by_time], len(hits.users)).through(by_time), page_ids(hits.pages)
        new = Timelines(by_user.starts, hits.time, ids[hits.page], hits.status).pick(by_user)
        texts = dict(zip(ids.tolist(), hits.pages))

        def add_users(first: int) -> None:
            end = min(first + step, len(hits.users))
            done, size = new.starts[first], HITS_A_COMMIT
            while done < new.starts[end]:
                begin, stop = np.searchsorted(new.starts, [done, done + size - 1], side="right") - [1, 0]
                records = self._cache.leading(hits.users[begin : min(stop, end)])
                starts = np.clip(new.starts[begin : begin + len(records) + 1], done, done + size)
                some = Timelines(starts - done, *(column[done : starts[-1]] for column in new[1:]))
                if committed := self._commit(hits.users[begin : begin + len(records)], records, some, texts):
                    done, size = starts[-1], min(2 * size, HITS_A_COMMIT)
                    if then and committed.users:
                        then(committed.users, committed.records)
                else:
                    # Any split of the hits gives the same state, and a smaller commit is likelier to win and to fit.
                    size = max(len(some.time) // 2, 1)

        step = min(USERS_A_COMMIT, max(len(hits.users) // 2 + 1, USERS_A_COMMIT // 2))
        overlapped(add_users, range(0, len(hits.users), step))

    def _commit(self, users: list[str], records: list[bytes], new: Timelines, texts: dict[int, str]) -> Rewrite | None:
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
        marked = IdIndex(np.concatenate([pages, changes.tables["visitors"].page, changes.tables["steps"].page])).ids
        growth = len(after.time) - len(before.time)
        losers = self._store.commit(
            Commit(
                counting=self._counting,
                version=version,
                users=users,
                versions_read=[record[VERSION] for record in records],
                heads=dict(zip(rewrite.users, rewrite.heads)),
                chunks=rewrite.chunks,
                tails=tails,
                pages=id_fields(pages),
                page_hits=changes.hits.n.tolist(),
                page_texts=list(map(texts.get, pages.tolist(), repeat(""))),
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
        self._cache.keep(rewrite.users, rewrite.records)
        return rewrite


def _expired(before: Timelines, after: Timelines) -> Ints:
    """How many hits each user lost to the limit on a timeline's length."""
    expired = np.zeros(len(before.starts) - 1, np.int64)
    for user in np.flatnonzero(np.diff(after.starts) == MAX_USER_HITS):
        had = before.time[before.starts[user] : before.starts[user + 1]]
        expired[user] = np.searchsorted(had, after.time[after.starts[user]])
    return expired
