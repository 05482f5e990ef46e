"""Ranking for many users or pages at once, and writing their lists."""

from collections.abc import Iterator
from itertools import repeat
from typing import NamedTuple

import numpy as np

from pagetrail.core.arrays import NO_INTS, Ints, Mask, Rows
from pagetrail.core.blend import REASONS
from pagetrail.core.model import Model
from pagetrail.core.ranking import Ranker
from pagetrail.core.selection import Ranked
from pagetrail.core.sessions import Cutting, sessionize
from pagetrail.core.visits import Histories
from pagetrail.store.base import PageList, Shard, Store, UserList, by_shard
from pagetrail.store.layout import VERSION
from pagetrail.store.lists import SCORE_DECIMALS, encode_list
from pagetrail.store.live import LiveRanker
from pagetrail.store.records import field_ids, read_in_groups, unpack
from pagetrail.store.sequences import StoredSequence, pack_sequence, unpack_sequence

LISTS_AT_ONCE = 1000
_EMPTY_LISTS_REMEMBERED = 10_000
_ANYONE = Histories.of_visits(Rows(np.zeros(2, np.int64), NO_INTS))
_REASON_NAMES = np.array(REASONS, object)


class Neighbourhoods(NamedTuple):
    members: Ints
    """A row of neighbours for each user."""
    outdated: Mask
    """Whether they were found for an earlier sequence, or not yet at all."""
    packed: list[bytes]


class ListWriter:
    def __init__(self, store: Store, live: LiveRanker) -> None:
        self._store, self._live = store, live
        self._left_empty: dict[str, int] = {}
        """Users for whom there was nothing to show, with how many pages could be shown then."""

    def write_fillable(self) -> None:
        """Otherwise a site's first visitors would wait for a batch job, as they do if this process ends."""
        shown = len(self._live.view.ranker.public.ids)
        users = [user for user, then in list(self._left_empty.items()) if then < shown]
        for user in users:
            del self._left_empty[user]
        for shard, theirs in by_shard(self._store, users):
            for some, records in read_in_groups(shard, theirs):
                self.write_users(shard, some, records, hurried=False)

    def write_users(self, shard: Shard, users: list[str], records: list[bytes], hurried: bool) -> None:
        """In a hurry it makes do with the neighbours it knows, and marks the users whose list can be better."""
        while not self._write_users(shard, users, records, hurried):
            self._live.follow_basis()

    def write_pages(self, marks: dict[bytes, bytes]) -> None:
        """Write the trending list, and the marked pages' lists. A page that may not be shown has none."""
        fields = list(marks)
        for first in range(0, max(len(fields), 1), LISTS_AT_ONCE):
            while not self._write_pages(fields[first : first + LISTS_AT_ONCE], marks):
                self._live.follow_basis()

    def _write_users(self, shard: Shard, users: list[str], records: list[bytes], hurried: bool) -> bool:
        view, timelines = self._live.view, unpack(records)
        ranker, settings, basis, *_ = view
        visits = ranker.visits(view.histories(sessionize(timelines, Cutting.of(settings))))
        neighbours = _neighbourhoods(shard, ranker.model, users, visits.sequences, search=not hurried)
        ranked = ranker.rank(visits, neighbours.members, settings.list_length)
        # A short list may only be short because the signals are a moment behind.
        stale = (ranked.length < settings.list_length) & hurried | neighbours.outdated
        bodies = list(_encoded(ranker, ranked, (timelines.last_time / 1000).tolist()))
        for row in np.flatnonzero(timelines.lengths == 0).tolist():
            bodies[row], stale[row] = b"", False
        if not hurried and len(self._left_empty) < _EMPTY_LISTS_REMEMBERED:
            empty = np.flatnonzero((ranked.length == 0) & (timelines.lengths > 0)).tolist()
            self._left_empty.update((users[row], len(ranker.public.ids)) for row in empty)
        versions = [record[VERSION] for record in records]
        lists = list(map(UserList, users, versions, bodies, neighbours.packed, stale.tolist()))
        return shard.write_user_lists(lists, basis)

    def _write_pages(self, fields: list[bytes], marks: dict[bytes, bytes]) -> bool:
        ranker, settings, basis, *_ = self._live.view
        n, ids, texts = settings.list_length, field_ids(fields), self._store.texts(fields)
        shown = ranker.shows(ids) & np.array(texts, object).astype(bool)
        bodies = _encoded(ranker, ranker.related(ids[shown], n))
        lists = [
            PageList(field, marks[field], text, next(bodies) if has_list else b"")
            for field, text, has_list in zip(fields, texts, shown.tolist())
        ]
        [trending] = _encoded(ranker, ranker.rank(ranker.visits(_ANYONE), None, n))
        return self._store.write_page_lists(lists, trending, basis)


def _neighbourhoods(shard: Shard, model: Model, users: list[str], sequences: Rows, search: bool) -> Neighbourhoods:
    """Each user's neighbours: as stored, else as the model has them, and searched anew if those are out of date."""
    members, outdated = np.full((len(users), model.terms.max_neighbours), -1), np.zeros(len(users), bool)
    eligible, packed = np.flatnonzero(sequences.lengths >= model.terms.min_clusters).tolist(), [b""] * len(users)
    for row, had in zip(eligible, shard.read_sequences([users[row] for row in eligible])):
        known = unpack_sequence(model.id, had)
        if known:
            packed[row] = had
        elif (member := model.member_numbers.get(users[row])) is not None:
            known = StoredSequence(model.sequences.row(member), model.neighbours[member])
        if known:
            members[row, : len(known.neighbours)] = known.neighbours
        outdated[row] = not known or known.clusters.tolist() != sequences.row(row).tolist()
    outdated |= model.is_vacant[members].any(axis=1)
    if search and outdated.any():
        rows = np.flatnonzero(outdated)
        members[rows], outdated[rows] = model.neighbours_of([users[row] for row in rows], sequences.take(rows)), False
        for row in rows.tolist():
            packed[row] = pack_sequence(model.id, sequences.row(row), members[row, members[row] >= 0])
    return Neighbourhoods(members, outdated, packed)


def _encoded(ranker: Ranker, ranked: Ranked, times: list[float] | None = None) -> Iterator[bytes]:
    pages, reasons = ranker.texts[ranked.page].tolist(), _REASON_NAMES[ranked.reason].tolist()
    scores = ranked.score.round(SCORE_DECIMALS).tolist()
    for row in np.flatnonzero(ranked.length < ranked.page.shape[1]).tolist():
        for column in pages, scores, reasons:
            del column[row][ranked.length[row] :]
    return map(encode_list, pages, scores, reasons, times or repeat(None))
