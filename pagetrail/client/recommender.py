"""Reading recommendations from Redis."""

from collections.abc import Iterable, Sequence
from typing import Any, Self, TypeVar, Unpack, get_args

from pagetrail.client.answering import Answerer
from pagetrail.client.requests import Id, Options, check_method, requests_of
from pagetrail.clock import now_ms
from pagetrail.core.feedback import counted
from pagetrail.core.fields import clean_user
from pagetrail.core.recommendation import Cluster, Method, Reason, Recommendation
from pagetrail.errors import BadRequest
from pagetrail.settings import load_settings
from pagetrail.store.feedback import add_feedback, day_of
from pagetrail.store.redis_store import RedisStore

User = TypeVar("User", bound=Id)


class Recommender:
    """Safe to share between threads."""

    def __init__(self, redis_url: str | None = None, **settings: Any) -> None:
        self.settings = load_settings(settings | ({"redis_url": redis_url} if redis_url else {}))
        self._store = RedisStore(self.settings)
        self._answerer = Answerer(self._store, self.settings)

    def recommend(self, user: Id | None = None, **options: Unpack[Options]) -> list[Recommendation]:
        """The best pages for a user, for someone who has just visited `pages`, for both, or for anyone.

        With only a user, this is their stored list, or the trending one if they have none. Anything more is ranked now.
        At a `level` of categories, each entry's `page` is a category.
        """
        return self._answerer.recommend(requests_of([user], options, self.settings.ab_test))[0]

    def recommend_many(self, users: Iterable[User], **options: Unpack[Options]) -> dict[User, list[Recommendation]]:
        """Like `recommend` for each user, in a fraction of the time."""
        if isinstance(users, str):
            raise BadRequest("users must be a list of ids. For one user, call `recommend`.")
        users = list(users)
        return dict(zip(users, self._answerer.recommend(requests_of(users, options, self.settings.ab_test))))

    def clusters(self, user: Id | None = None, **options: Unpack[Options]) -> list[Cluster]:
        """The clusters of pages that similar users agree on, and none where they are too few or do not agree."""
        return self._answerer.clusters(*requests_of([user], options, ()))

    def titles(self, pages: Sequence[str]) -> list[str | None]:
        """From the catalogue."""
        return self._answerer.titles(pages)

    def feedback(
        self,
        user: Id | None = None,
        *,
        shown: Sequence[Recommendation | str] | None = None,
        clicked: Recommendation | str | None = None,
        method: Method | None = None,
    ) -> None:
        """Count a list that was shown, or a click. An entry's reason will do. Name a method if the request did."""
        check_method(method)
        reasons = None if shown is None else list(map(_reason, shown))
        id_, click = None if user is None else clean_user(user), None if clicked is None else _reason(clicked)
        add_feedback(self._store, day_of(now_ms()), counted(self.settings.ab_test, id_, method, reasons, click))

    def close(self) -> None:
        self._store.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


def _reason(entry: Recommendation | str) -> str:
    if (reason := entry if isinstance(entry, str) else entry.reason) not in get_args(Reason):
        raise BadRequest(f"{reason!r} is not a reason. Give the Recommendation, or its `reason`.")
    return reason
