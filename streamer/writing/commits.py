"""The one operation, "change these timelines": committing a change together with what it does to the counts."""

import secrets
from collections.abc import Mapping
from itertools import repeat
from typing import NamedTuple

import numpy as np

from pagetrail.core.arrays import NO_INTS, NO_LIMIT, IdIndex, Ints, Mask
from pagetrail.core.changes import changes_of
from pagetrail.core.edits import Edit
from pagetrail.core.notes import Note
from pagetrail.core.sessions import Cutting
from pagetrail.settings import COUNTING, Settings
from pagetrail.store.base import Commit, Mark, Refusal, Shard
from pagetrail.store.layout import VERSION
from pagetrail.store.ledger import tails_of
from pagetrail.store.notes import flags_for, pack_note
from pagetrail.store.records import Users, id_fields, rewritten

# Together these keep a commit to a few milliseconds of Redis's time, and its arrays to a few megabytes.
USERS_A_COMMIT = 1000
LEDGER_BYTES_A_COMMIT = 2 * 2**20


class Change(NamedTuple):
    """To some users of one shard."""

    users: list[str]
    records: list[bytes]
    """As they were read."""
    edit: Edit
    mark: Mark = "stale"
    texts: Mapping[int, str] = {}
    """Of the pages that gain hits."""
    oldest_ms: int = NO_LIMIT
    """Of the hits that are added."""
    newest_ms: int = 0
    days: Ints = NO_INTS
    """These two are of all hits that arrived, kept or not, so that they do not depend on the order of events."""
    notes: Mapping[str, Note] = {}
    unannounced: bool = False
    counters: Mapping[str, int] = {}


class Committed(NamedTuple):
    users: Users
    changed: Mask


class Committer:
    """`hold` is the token of a lease that holds the other writers off."""

    def __init__(self, settings: Settings, hold: str = "") -> None:
        self._cutting, self._counting, self._hold = Cutting.of(settings), settings.to_json(COUNTING), hold

    def commit(self, shard: Shard, change: Change, can_be_split: bool) -> Committed | Refusal:
        """A change that can be split is also refused for being too large."""
        users, records, edit, *_ = change
        before, after, changes = edit.before, edit.after, changes_of(edit, self._cutting)
        tails = tails_of(changes.tables)
        if can_be_split and sum(map(len, tails.values())) > LEDGER_BYTES_A_COMMIT:
            return Refusal([])

        version, pages = secrets.token_bytes(8), changes.hits.page
        flags = {
            row: flags_for(change.notes[user])
            for row, user in enumerate(users if change.notes else ())
            if user in change.notes
        }
        rewrite = rewritten(users, records, edit, flags, version)
        marked = IdIndex(np.concatenate([pages, changes.tables["visitors"].page, changes.tables["steps"].page])).ids
        growth = len(after.time) - len(before.time)
        totals = {
            "users": int(np.count_nonzero(after.lengths) - np.count_nonzero(before.lengths)),
            "hits": growth,
            "hits_added": growth + int(edit.expired.sum()),
        }
        counters = {**change.counters, "full_sessions": changes.full_sessions}
        commit = Commit(
            counting=self._counting,
            hold=self._hold,
            oldest_ms=change.oldest_ms,
            version=version,
            users=users,
            versions_read=[record[VERSION] for record in records],
            heads=rewrite.heads,
            chunks=rewrite.chunks,
            notes={user: pack_note(note) for user, note in change.notes.items()},
            unannounced=change.unannounced,
            mark=change.mark,
            tails=tails,
            pages=id_fields(pages),
            page_hits=changes.hits.n.tolist(),
            page_texts=list(map(change.texts.get, pages.tolist(), repeat(""))),
            viewed_pages=id_fields(changes.last_views.page),
            viewed_ms=list(map(str, changes.last_views.n.tolist())),
            marked_pages=id_fields(marked),
            days=dict.fromkeys(change.days.tolist(), 0) | changes.days,
            newest_ms=change.newest_ms,
            totals=totals,
            counters={name: number for name, number in counters.items() if number},
        )
        return shard.commit(commit) or Committed(
            Users(users, rewrite.records, changes.sessions, after.last_time), rewrite.changed
        )
