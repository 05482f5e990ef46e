"""Ranking for many users or pages at once, and writing their lists."""

from collections.abc import Iterator
from itertools import repeat

import numpy as np

from pagetrail.core.arrays import NO_INTS, Rows
from pagetrail.core.ranking.blend import REASONS
from pagetrail.core.ranking.ranker import Ranker
from pagetrail.core.ranking.selection import Ranked
from pagetrail.core.ranking.visits import Histories
from pagetrail.core.sessions import Cutting
from pagetrail.errors import Full
from pagetrail.store.base import PageList, Shard, Store, UserList, by_shard
from pagetrail.store.layout import VERSION
from pagetrail.store.lists import SCORE_DECIMALS, encode_list
from pagetrail.store.live import LiveRanker
from pagetrail.store.records import Users, field_ids, read_in_groups
from streamer.writing.neighbourhoods import neighbourhoods
from streamer.writing.threads import Precedence, overlapped

_LISTS_FOR_TWO_THREADS = 25_000
_EMPTY_LISTS_REMEMBERED = 10_000
_ANYONE = Histories.of_visits(Rows(np.zeros(2, np.int64), NO_INTS))
_REASON_NAMES = np.array(REASONS, object)


class ListWriter:
    def __init__(self, store: Store, live: LiveRanker, precedence: Precedence) -> None:
        self._store, self._live, self._precedence = store, live, precedence
        self._left_empty: dict[str, int] = {}
        """Users for whom there was nothing to show, with how many pages could be shown then."""

    def write_fillable(self) -> None:
        """Otherwise a site's first visitors would wait for a batch job, as they do if this process ends."""
        shown = len(self._live.view.ranker.public.ids)
        users = [user for user, then in list(self._left_empty.items()) if then < shown]
        for user in users:
            del self._left_empty[user]
        self.write_stored(by_shard(self._store, users))

    def write_stored(self, waiting: list[tuple[Shard, list[str]]]) -> None:
        """A full store still replaces and deletes lists, so all get their turn before Full is raised."""
        refusals: list[Full] = []

        def write(half: int) -> None:
            for shard, users in waiting:
                for piece in self._precedence.pieces(users[half::halves]):
                    for some, records in read_in_groups(shard, piece):
                        try:
                            self.write_users(shard, Users.of(some, records, cutting), hurried=False)
                        except Full as error:
                            refusals.append(error)

        halves = 2 if sum(len(users) for _, users in waiting) >= _LISTS_FOR_TWO_THREADS else 1
        cutting = Cutting.of(self._live.view.settings)
        overlapped(write, range(halves))
        if refusals:
            raise refusals[0]

    def write_users(self, shard: Shard, users: Users, hurried: bool) -> None:
        """In a hurry it makes do with the model and neighbours that it knows, and marks lists that can be better."""
        while not self._write_users(shard, users, hurried):
            self._live.follow_basis()

    def write_pages(self, marks: dict[bytes, bytes]) -> None:
        """Write the trending list, and the marked pages' lists. A page that may not be shown has none."""
        for fields in self._precedence.pieces(list(marks)) if marks else [[]]:
            while not self._write_pages(fields, marks):
                self._live.follow_basis()

    def _write_users(self, shard: Shard, users: Users, hurried: bool) -> bool:
        view = self._live.view
        ranker, settings, basis, *_ = view
        visits = ranker.visits(view.histories(users.sessions))
        neighbours = neighbourhoods(shard, ranker.model, users.names, visits.sequences, search=not hurried)
        ranked = ranker.rank(visits, neighbours.members, settings.list_length)
        # A short list may only be short because the signals are a moment behind.
        stale = (ranked.length < settings.list_length) & hurried | neighbours.outdated
        bodies = list(_encoded(ranker, ranked, (users.last_ms / 1000).tolist()))
        for row in np.flatnonzero(users.last_ms == 0).tolist():
            bodies[row], stale[row] = b"", False
        if not hurried and len(self._left_empty) < _EMPTY_LISTS_REMEMBERED:
            empty = np.flatnonzero((ranked.length == 0) & (users.last_ms > 0)).tolist()
            self._left_empty.update((users.names[row], len(ranker.public.ids)) for row in empty)
        versions = [record[VERSION] for record in users.records]
        lists = list(map(UserList, users.names, versions, bodies, neighbours.packed, stale.tolist()))
        return shard.write_user_lists(lists, basis._replace(any_model=hurried))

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


def _encoded(ranker: Ranker, ranked: Ranked, times: list[float] | None = None) -> Iterator[bytes]:
    pages, reasons = ranker.texts[ranked.page].tolist(), _REASON_NAMES[ranked.reason].tolist()
    scores = ranked.score.round(SCORE_DECIMALS).tolist()
    for row in np.flatnonzero(ranked.length < ranked.page.shape[1]).tolist():
        for column in pages, scores, reasons:
            del column[row][ranked.length[row] :]
    return map(encode_list, pages, scores, reasons, times or repeat(None))
