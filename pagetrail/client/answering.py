"""Answering many requests at once: from stored lists where those do, and else by the ranker."""

import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING, TypeVar

from pagetrail.clock import now_ms
from pagetrail.core.recommendation import Cluster, Entry, Recommendation, Request
from pagetrail.errors import Moving, Unavailable
from pagetrail.settings import Settings
from pagetrail.store.labels import Label, Labels
from pagetrail.store.lists import decode_list, encode_list
from pagetrail.store.redis_store import RedisStore

if TYPE_CHECKING:
    from pagetrail.store.live import LiveRanker, View

SIGNALS_KEPT_SECONDS = 2.0
_NO_LIST = encode_list([], [], [], None)

Result = TypeVar("Result")


def _tried_twice(read: Callable[[], Result]) -> Result:
    """A connection that was cut, or that led to a former primary, fails once. Reading again does no harm."""
    try:
        return read()
    except Unavailable:
        return read()


class Answerer:
    """Safe to share between threads. Given a ranker, it leaves refreshing that to whoever gave it."""

    def __init__(self, store: RedisStore, settings: Settings, live: "LiveRanker | None" = None) -> None:
        self._store, self._settings, self._labels, self._live = store, settings, Labels(store), live
        self._refreshing, self._fresh_until = threading.Lock(), float("inf") if live else 0.0

    def recommend(self, requests: Sequence[Request]) -> list[list[Recommendation]]:
        return _tried_twice(partial(self._recommend, requests))

    def clusters(self, request: Request) -> list[Cluster]:
        from pagetrail.store import answers

        def clusters() -> list[Cluster]:
            (live := self._live_ranker()).follow_basis()
            spelt = request.spelt(live.view.spell)
            try:
                return answers.clusters(self._store, live.view, spelt, now_ms())
            except Moving:
                return answers.clusters(self._store, live.view, spelt._replace(user=None), now_ms())

        return _tried_twice(clusters)

    def titles(self, pages: Sequence[str]) -> list[str | None]:
        return [title or None for title in _tried_twice(partial(self._store.titles, pages))]

    def _recommend(self, requests: Sequence[Request]) -> list[list[Recommendation]]:
        if any(request.pages or request.without for request in requests):
            spell = self._live_ranker().view.spell
            requests = [request.spelt(spell) for request in requests]
        token, lists = self._stored(requests)
        self._rank(requests, lists, [row for row in range(len(requests)) if row not in lists])
        labels, now = self._labelled(lists, token), now_ms()
        # Lists and signals are a moment behind the catalogue, and with no worker no list follows an expiry.
        outdated = [row for row, entries in lists.items() if any(labels[each[0]].closes_ms <= now for each in entries)]
        if outdated and (self._live or any(requests[row].n for row in outdated)):
            with suppress(Moving):
                self._live_ranker().follow_basis()
            self._rank(requests, lists, outdated)
            labels = self._labelled(lists, token)
        return [
            [Recommendation(*entry, label.title) for entry in lists[row] if (label := labels[entry[0]]).closes_ms > now]
            for row in range(len(requests))
        ]

    def _labelled(self, lists: dict[int, list[Entry]], token: bytes | None) -> dict[str, Label]:
        return self._labels.of({entry[0] for entries in lists.values() for entry in entries}, token)

    def _stored(self, requests: Sequence[Request]) -> tuple[bytes | None, dict[int, list[Entry]]]:
        """The catalogue's token, and the lists of those requests that a stored one answers."""
        keys = self._store.keys
        wanted = {
            row: keys.page_list + each.pages[0]
            if each.pages
            else keys.user_list + each.user
            if each.user
            else keys.trending
            for row, each in enumerate(requests)
            if each.is_plain
        }
        token, *bodies = self._store.redis.values(
            [keys.catalogue_token, *wanted.values(), *[keys.trending] * bool(wanted)]
        )
        lists = {}
        for row, body in zip(wanted, bodies):
            n, body = requests[row].n, body or (None if requests[row].pages else bodies[-1] or _NO_LIST)
            if body and len(entries := decode_list(body)) >= (n or 0):
                lists[row] = entries[:n]
        return token, lists

    def _rank(self, requests: Sequence[Request], lists: dict[int, list[Entry]], rows: list[int]) -> None:
        if not rows:
            return
        from pagetrail.store.answers import recommend_all  # It loads Numba, which a stored list does without.

        view: View = self._live_ranker().view
        try:
            lists.update(zip(rows, recommend_all(self._store, view, [requests[row] for row in rows], now_ms())))
        except Moving:
            strangers = [requests[row]._replace(user=None) for row in rows]
            lists.update(zip(rows, recommend_all(self._store, view, strangers, now_ms())))

    def _live_ranker(self) -> "LiveRanker":
        # While one thread refreshes, the others go on with the signals that there are.
        if time.monotonic() >= self._fresh_until and self._refreshing.acquire(blocking=self._live is None):
            try:
                from pagetrail.store.live import LiveRanker

                if self._live:
                    with suppress(Moving):
                        self._live.refresh()
                else:
                    self._live = LiveRanker(self._store, self._settings)
                self._fresh_until = time.monotonic() + SIGNALS_KEPT_SECONDS
            finally:
                self._refreshing.release()
        assert self._live
        return self._live
