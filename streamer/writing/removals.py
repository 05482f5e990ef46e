"""Changes that add no hit: taking the oldest off timelines, a few sessions to a commit, and writing notes."""

from collections.abc import Callable, Mapping
from itertools import compress

import numpy as np

from pagetrail.core.arrays import ranges, starts_of
from pagetrail.core.edits import Edit
from pagetrail.core.notes import Note
from pagetrail.store.base import Refusal, Shard, UserList
from pagetrail.store.layout import VERSION
from pagetrail.store.notes import unpack_note
from pagetrail.store.records import unpack
from streamer.writing.commits import USERS_A_COMMIT, Change, Committer

HITS_A_REMOVAL = 2000


def remove_hits(committer: Committer, shard: Shard, until_ms: Mapping[str, int], counter: str) -> None:
    """Remove each user's hits up to their time. Whoever has none left loses their list at once."""
    users, size = list(until_ms), HITS_A_REMOVAL
    while users:
        records = shard.read_records(users[:USERS_A_COMMIT])
        stored, until = unpack(records), np.array([until_ms[user] for user in users[: len(records)]])
        due = stored.only(~stored.is_after(until)).lengths
        # The users who have any of the first `size` hits that are due.
        rows = int(np.searchsorted(starts_of(due)[:-1], size))
        some, records, due = users[:rows], records[:rows], due[:rows]
        before, taken = unpack(records), np.diff(np.minimum(starts_of(due), size))
        after = before.pick(ranges(before.starts[:-1] + taken, before.starts[1:]))
        change = Change(some, records, Edit.of(before, after, taken), counters={counter: int(taken.sum())})
        outcome = committer.commit(shard, change, can_be_split=taken.sum() > 1)
        if isinstance(outcome, Refusal):
            size = max(int(taken.sum()) // 2, 1)
            continue
        emptied = compress(zip(some, outcome.users.records), after.lengths == 0)
        shard.write_user_lists([UserList(user, record[VERSION], b"", b"", False) for user, record in emptied], None)
        users, size = [*compress(some, due > taken), *users[rows:]], min(2 * size, HITS_A_REMOVAL)


def change_notes(
    committer: Committer,
    shard: Shard,
    users: list[str],
    changed: Callable[[str, Note], Note],
    unannounced: bool = False,
) -> None:
    size = USERS_A_COMMIT
    while users:
        # The records first: their versions vouch for the notes.
        records = shard.read_records(users[:size])
        some, hits = users[: len(records)], unpack(records)
        stored = dict(zip(some, map(unpack_note, shard.read_notes(some))))
        notes = {user: note for user in some if (note := changed(user, stored[user])) != stored[user]}
        change = Change(some, records, Edit.of(hits, hits), notes=notes, unannounced=unannounced)
        if isinstance(committer.commit(shard, change, can_be_split=False), Refusal):
            size = max(len(some) // 2, 1)
        else:
            users, size = users[len(some) :], min(2 * size, USERS_A_COMMIT)
