"""Adding hits to users' timelines, as many to a commit as fit and win. Any split of them gives the same state."""

from collections import deque
from collections.abc import Iterator
from itertools import repeat
from typing import NamedTuple

import numpy as np

from pagetrail.core.arrays import NO_LIMIT, Ints, grouped
from pagetrail.core.crawlers import marked_statuses
from pagetrail.core.edits import Edit
from pagetrail.core.hits import Hits, page_ids
from pagetrail.core.timelines import DAY_MS, MAX_USER_HITS, Timelines, merged
from pagetrail.store.base import Mark, Refusal, Shard, Store, shard_number
from pagetrail.store.layout import DIVERTED, FLAGS
from pagetrail.store.notes import unpack_note
from pagetrail.store.records import Users, page_texts, unpack
from streamer.writing.cache import RecordCache
from streamer.writing.commits import USERS_A_COMMIT, Change, Committer
from streamer.writing.threads import overlapped

HITS_A_COMMIT = 10_000
RECORD_BYTES_A_COMMIT = 2 * 2**20


class Group(NamedTuple):
    """Some users of one shard, with their new hits."""

    shard: Shard
    users: list[str]
    new: Timelines
    texts: dict[int, str]
    """Of the pages, by id."""
    mark: Mark
    is_forwarded: bool
    """From visitors to the users that they were merged into."""


class Sorted(NamedTuple):
    """Hits that have arrived, by what becomes of them."""

    kept: Timelines
    forwarded: Hits | None
    counters: dict[str, int]


class Adder:
    def __init__(self, store: Store, committer: Committer) -> None:
        self._store, self._committer, self._cache = store, committer, RecordCache()
        self._floor_ms = 0
        """As of the last commit that was refused for it."""

    def add(self, hits: Hits, mark: Mark = "dirty", is_forwarded: bool = False) -> None:
        overlapped(lambda group: deque(self.commits(group), 0), self.groups(hits, mark, is_forwarded))

    def groups(self, hits: Hits, mark: Mark = "dirty", is_forwarded: bool = False) -> list[Group]:
        """They can be committed in any order, or at once."""
        self._store.add_hosts(hits.hosts)
        shards, users, user = self._store.shards, hits.users, hits.user
        starts = [0, len(users)]
        if len(shards) > 1:
            by_shard = grouped(np.fromiter(map(shard_number, users, repeat(len(shards))), np.int64), len(shards))
            users, user = [users[row] for row in by_shard.values.tolist()], np.argsort(by_shard.values)[user]
            starts = by_shard.starts.tolist()
        by_time = np.argsort(hits.time, kind="stable")
        by_user, ids = grouped(user[by_time], len(users)).through(by_time), page_ids(hits.pages)
        new = Timelines(by_user.starts, hits.time, ids[hits.page], marked_statuses(hits)).pick(by_user)
        texts = dict(zip(ids.tolist(), hits.pages))
        return [
            Group(shard, users[first:last], new.between(*new.starts[[first, last]]), texts, mark, is_forwarded)
            for shard, begin, end in zip(shards, starts, starts[1:])
            for first in range(begin, end, USERS_A_COMMIT)
            for last in [min(first + USERS_A_COMMIT, end)]
        ]

    def commits(self, group: Group) -> Iterator[tuple[Shard, Users]]:
        """Yields the users of each commit that changed any of them."""
        shard, users, new, *_ = group
        size = HITS_A_COMMIT
        while users:
            records = self._cache.leading(shard, users[: np.searchsorted(new.starts, size)], RECORD_BYTES_A_COMMIT)
            some = new.between(0, min(new.starts[len(records)], size))
            change, forwarded = self._change(group._replace(users=users[: len(records)], new=some), records)
            outcome = self._committer.commit(shard, change, can_be_split=len(some.time) > 1)
            if isinstance(outcome, Refusal):
                self._cache.drop(outcome.losers)
                self._floor_ms, size = max(self._floor_ms, outcome.floor_ms), max(len(some.time) // 2, 1)
                continue
            self._cache.keep(change.users, outcome.users.records)
            if outcome.changed.any():
                yield shard, outcome.users
            for onward in self.groups(forwarded, group.mark, is_forwarded=True) if forwarded else ():
                yield from self.commits(onward)
            new, size = new.between(len(some.time), len(new.time)), min(2 * size, HITS_A_COMMIT)
            users = users[len(users) - len(new.starts) + 1 :]

    def _change(self, group: Group, records: list[bytes]) -> tuple[Change, Hits | None]:
        """And the hits that are for other users."""

        def texts_of(ids: Ints) -> list[str]:
            stored = iter(page_texts(self._store, ids[[id_ not in group.texts for id_ in ids.tolist()]]))
            return [group.texts.get(id_) or next(stored) for id_ in ids.tolist()]

        before, arrived, (new, forwarded, counters) = unpack(records), group.new, self._sorted(group, records)
        after = merged(before, new, texts_of).newest(MAX_USER_HITS)
        expired = _expired(before, after)
        change = Change(
            group.users,
            records,
            Edit.of(before, after, expired),
            group.mark,
            group.texts,
            oldest_ms=int(new.time.min(initial=NO_LIMIT)),
            newest_ms=int(arrived.time[arrived.is_view].max(initial=0)),
            days=np.flatnonzero(np.bincount(arrived.time[arrived.time >= self._floor_ms] // DAY_MS)),
            counters=counters | {"hits_past_user_limit": int(expired.sum())},
        )
        return change, forwarded

    def _sorted(self, group: Group, records: list[bytes]) -> Sorted:
        shard, users, new, *_ = group
        current = new.time >= self._floor_ms
        rows = [row for row, record in enumerate(records) if record and record[FLAGS] & DIVERTED]
        if not rows and current.all():
            return Sorted(new, None, {})
        # A note that changes after this gives its record a new version, and the commit then loses.
        notes = dict(zip(rows, map(unpack_note, shard.read_notes([users[row] for row in rows]))))
        owners = {users[row]: note.link.user for row, note in notes.items() if note.link and not group.is_forwarded}
        forgotten_ms = np.zeros(len(users), np.int64)
        forgotten_ms[rows] = [note.forgotten_ms for note in notes.values()]
        taken, linked = current & new.is_after(forgotten_ms), np.repeat([user in owners for user in users], new.lengths)
        forwarded = Hits.of(users, new.only(taken & linked), lambda ids: [group.texts[id_] for id_ in ids])
        counters = {"hits_expired": int((~current).sum()), "hits_forgotten": int((current & ~taken).sum())}
        return Sorted(new.only(taken & ~linked), forwarded.renamed(owners), counters)


def _expired(before: Timelines, after: Timelines) -> Ints:
    """How many hits each user lost to the limit on a timeline's length."""
    expired = np.zeros(len(before.starts) - 1, np.int64)
    for user in np.flatnonzero(after.lengths == MAX_USER_HITS):
        had = before.time[before.starts[user] : before.starts[user + 1]]
        expired[user] = np.searchsorted(had, after.time[after.starts[user]])
    return expired
