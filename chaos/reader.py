"""A site's front end, which goes on asking for lists whatever happens."""

import time

from chaos import Broken
from chaos.checker import entries_problem, list_problem
from chaos.outages import REDIS_AWAY, REDIS_BEHIND, REDIS_EMPTY
from pagetrail.errors import Unavailable


class Reader:
    def __init__(self, recommender, store, outages, random):
        self._recommender, self._store, self._outages, self._random = recommender, store, outages, random
        self.recent_hits = []
        """The last hit of each recently active user, as of the last check."""
        self.forgotten = []
        """The users for whom `pagetrail forget` has returned."""
        self.reads = self.excused = 0

    def read(self):
        hit, began = self._random.choice(self.recent_hits), time.monotonic()
        ways = [self._stored, self._ranked, self._plain, self._forgotten]
        way = self._random.choice(ways if self.forgotten else ways[:-1])
        try:
            problem, excuse = way(hit), REDIS_BEHIND if way == self._forgotten else REDIS_EMPTY
        except Unavailable as error:
            problem, excuse = f"A {way.__name__[1:]} read failed: {error}", REDIS_AWAY
        self.reads += 1
        if problem and not self._outages.since(began, excuse):
            raise Broken(f"{time.strftime('%H:%M:%S')} {problem}")
        self.excused += bool(problem)

    def _stored(self, hit):
        return self._recommended(hit.user, [])

    def _ranked(self, hit):
        return self._recommended(hit.user, [hit.page])

    def _recommended(self, user, pages):
        items = self._recommender.recommend(user, pages=pages)
        problem = entries_problem(*([getattr(item, field) for item in items] for field in ("page", "score", "reason")))
        return problem and f"The answer to recommend({user!r}, pages={pages}) {problem}."

    def _plain(self, hit):
        keys = self._store.keys
        key = self._random.choice([keys.user_list + hit.user, keys.page_list + hit.page])
        problem = list_problem(self._get(key) or self._get(keys.trending))
        return problem and f"The answer to GET {key}, or else the trending list, {problem}."

    def _forgotten(self, hit):
        user = self._random.choice(self.forgotten)
        return self._get(self._store.keys.user_list + user) and f"{user} was forgotten, but has a list."

    def _get(self, key):
        return self._store.redis.call("GET", key)
