"""Reading recommendations from Redis."""

import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any, Self, get_args

from pagetrail.clock import now_ms
from pagetrail.core.fields import clean_user
from pagetrail.core.recommendation import Method, Recommendation
from pagetrail.core.spelling import Spelling
from pagetrail.errors import Moving, PagetrailError, Unavailable
from pagetrail.settings import load_settings
from pagetrail.store.lists import decode_list
from pagetrail.store.redis_store import RedisStore

if TYPE_CHECKING:
    from pagetrail.store.live import LiveRanker

_SIGNALS_KEPT_SECONDS = 2.0


class Recommender:
    """Safe to share between threads."""

    def __init__(self, redis_url: str | None = None, **settings: Any) -> None:
        self._settings = load_settings(settings | ({"redis_url": redis_url} if redis_url else {}))
        self._store = RedisStore(self._settings)
        self._live: LiveRanker | None = None
        self._refreshing = threading.Lock()
        self._fresh_until = 0.0

    def recommend(
        self,
        user: str | int | None = None,
        *,
        pages: Sequence[str | int] = (),
        n: int | None = None,
        method: Method = "blend",
        prefix: str = "",
        explain: bool = False,
    ) -> list[Recommendation]:
        """The best pages for a user, for someone who has just visited `pages`, for both, or for anyone.

        With only a user, this is their stored list, or the trending one if they have none. Anything more is ranked now.
        """
        if n is not None and n < 1:
            raise PagetrailError(f"n is {n}, but must be at least 1.")
        if method not in get_args(Method):
            raise PagetrailError(f"{method!r} is not a method. Choose from {', '.join(get_args(Method))}.")
        user = None if user is None else clean_user(user)
        pages = [pages] if isinstance(pages, str) else pages
        try:
            return self._recommend(user, pages, n, method, prefix, explain)
        except Unavailable:
            # A connection that was cut, or that led to a former primary, fails once. Reading again does no harm.
            return self._recommend(user, pages, n, method, prefix, explain)

    def _recommend(
        self, user: str | None, pages: Sequence[str | int], n: int | None, method: Method, prefix: str, explain: bool
    ) -> list[Recommendation]:
        items = None if pages or prefix or explain or method != "blend" else self._stored(user, n)
        if items is None:
            ranked = self._ranked(user, pages, n, method, prefix)
            if (items := self._still_shown(ranked)) != ranked:
                self._fresh_until = 0.0
                items = self._still_shown(self._ranked(user, pages, n, method, prefix))
        titles = self._store.titles([item.page for item in items])
        return [item._replace(title=title) if title else item for item, title in zip(items, titles)]

    def close(self) -> None:
        self._store.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _stored(self, user: str | None, n: int | None) -> list[Recommendation] | None:
        """None if the stored list is too short to answer."""
        body = self._store.read_list(user)
        items = self._still_shown(decode_list(body)) if body else []
        return items[:n] if n is None or n <= len(items) else None

    def _ranked(
        self, user: str | None, pages: Sequence[str | int], n: int | None, method: Method, prefix: str
    ) -> list[Recommendation]:
        live = self._live_ranker()
        visited = list(map(Spelling.of(live.view.settings).page, pages))
        request = visited, n or live.view.settings.list_length, method, prefix, now_ms()
        try:
            return live.recommend(user, *request)
        except Moving:
            return live.recommend(None, *request)

    def _still_shown(self, items: list[Recommendation]) -> list[Recommendation]:
        """Lists and signals are a moment behind the catalogue, and with no worker no list follows an expiry."""
        closed = self._store.catalogue.closed([item.page for item in items], now_ms())
        return [item for item in items if item.page not in closed]

    def _live_ranker(self) -> "LiveRanker":
        # While one thread refreshes, the others go on with the signals that there are.
        if time.monotonic() >= self._fresh_until and self._refreshing.acquire(blocking=self._live is None):
            try:
                from pagetrail.store.live import LiveRanker  # It loads Numba, which a stored list does without.

                if self._live:
                    with suppress(Moving):
                        self._live.refresh()
                else:
                    self._live = LiveRanker(self._store, self._settings)
                self._fresh_until = time.monotonic() + _SIGNALS_KEPT_SECONDS
            finally:
                self._refreshing.release()
        assert self._live
        return self._live
