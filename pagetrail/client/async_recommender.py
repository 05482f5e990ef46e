"""Reading recommendations from asyncio."""

import asyncio
from collections.abc import Iterable, Sequence
from typing import Any, Self, Unpack

from pagetrail.client.coalescing import Coalescer
from pagetrail.client.recommender import Recommender, User
from pagetrail.client.requests import Id, Options, requests_of
from pagetrail.core.recommendation import Cluster, Method, Recommendation, Request


class AsyncRecommender:
    """A `Recommender` that works in a thread. Calls of `recommend` that overlap are answered together."""

    def __init__(self, redis_url: str | None = None, **settings: Any) -> None:
        self._blocking = Recommender(redis_url, **settings)
        self._requests = Coalescer[Request, list[Recommendation]].in_thread(self._blocking._answerer.recommend)

    async def recommend(self, user: Id | None = None, **options: Unpack[Options]) -> list[Recommendation]:
        return await self._requests.submit(*requests_of([user], options, self._blocking.settings.ab_test))

    async def recommend_many(
        self, users: Iterable[User], **options: Unpack[Options]
    ) -> dict[User, list[Recommendation]]:
        return await asyncio.to_thread(lambda: self._blocking.recommend_many(users, **options))

    async def clusters(self, user: Id | None = None, **options: Unpack[Options]) -> list[Cluster]:
        return await asyncio.to_thread(lambda: self._blocking.clusters(user, **options))

    async def titles(self, pages: Sequence[str]) -> list[str | None]:
        return await asyncio.to_thread(self._blocking.titles, pages)

    async def feedback(
        self,
        user: Id | None = None,
        *,
        shown: Sequence[Recommendation | str] | None = None,
        clicked: Recommendation | str | None = None,
        method: Method | None = None,
    ) -> None:
        await asyncio.to_thread(self._blocking.feedback, user, shown=shown, clicked=clicked, method=method)

    async def close(self) -> None:
        await asyncio.to_thread(self._blocking.close)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.close()
