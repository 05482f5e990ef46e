"""Adding hits to users' timelines, and committing that together with what it does to the counts."""

import secrets
from collections.abc import Callable
from itertools import repeat

import numpy as np

from pagetrail.core.arrays import IdIndex, Ints, grouped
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
from streamer.cache import RecordCache
from streamer.overlap import overlapped

# Together these keep a commit to a few milliseconds of Redis's time, and its arrays to a few megabytes.
USERS_A_COMMIT = 1000
HITS_A_COMMIT = 10_000
RECORD_BYTES_A_COMMIT = 2 * 2**20
LEDGER_BYTES_A_COMMIT = 2 * 2**20

_DAY_MS = 86_400_000

Changed = Callable[[list[str], list[bytes]], None]
"""Takes the users whom a commit changed, and their new records."""


class Committer:
    def __init__(self, store: Store, settings: Settings) -> None:
        self._store, self._cache = store, RecordCache(store)
        self._pauses, self._counting = Pauses.of(settings), settings.to_json(COUNTING)

    def add(self, hits: Hits, then: Changed | None) -> None:
        by_time = np.argsort(hits.time, kind="stable")
        by_user, ids = grouped(hits.user[by_time], len(hits.users)).through(by_time), page_ids(hits.pages)
        new = Timelines(by_user.starts, hits.time, ids[hits.page], hits.status).pick(by_user)
        texts = dict(zip(ids.tolist(), hits.pages))

        def add_group(first: int) -> None:
            users = hits.users[first : first + USERS_A_COMMIT]
            self._add_group(users, new.between(new.starts[first], new.starts[first + len(users)]), texts, then)

        overlapped(add_group, range(0, len(hits.users), USERS_A_COMMIT))

    def _add_group(self, users: list[str], new: Timelines, texts: dict[int, str], then: Changed | None) -> None:
        """Commit as many of the hits at a time as fit and win. Any split of them gives the same state."""
        size = HITS_A_COMMIT
        while users:
            records = self._cache.leading(users[: np.searchsorted(new.starts, size)], RECORD_BYTES_A_COMMIT)
            some = new.between(0, min(new.starts[len(records)], size))
            committed = self._commit(users[: len(records)], records, some, texts)
            if not committed:
                size = max(len(some.time) // 2, 1)
                continue
            if then and committed.users:
                then(committed.users, committed.records)
            new, size = new.between(len(some.time), len(new.time)), min(2 * size, HITS_A_COMMIT)
            users = users[len(users) - len(new.starts) + 1 :]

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
