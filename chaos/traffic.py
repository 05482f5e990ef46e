"""A seeded site whose users and pages come and go, with every kind of awkward message."""

import json
from collections import deque
from typing import NamedTuple

from tests.sites import message
from tests.slow import DAY_MS, Hit

VISITS_A_DAY = 200
_START_MS = 1_420_070_400_000  # 2015, so that even a long run stays in the past.
_USERS, _NEW_USERS_A_DAY = 120, 10
_TOPICS, _TASTES, _PAGES_A_TOPIC = 24, 3, 4
# At and around the limits of de-bouncing and of a session.
_PAUSES_MS = [0, 2999, 3000, *[20_000] * 12, 1_800_000, 1_800_001]
_STATUSES = [200] * 18 + [404, 500]
_CRAWL_HITS, _DAYS_BETWEEN_CRAWLS = 10_300, 20
_UNREADABLE = [b"", b"\xff\xfe", b"[1]", b'{"user": "u1", "pa', b'{"user": "u1", "time": 1500000000000}']


class Step(NamedTuple):
    messages: list[tuple[bytes | None, bytes]]
    forgets: list[tuple[str, float]]
    merges: list[tuple[str, str]]


class Traffic:
    def __init__(self, random):
        self._random, self._visits, self._clock_ms = random, 0, _START_MS
        self._late, self._sent = [], deque(maxlen=15_000)

    def step(self):
        """One visit, and whatever else happens at that time."""
        random, forgets, merges = self._random, [], []
        self._visits += 1
        self._clock_ms += DAY_MS // VISITS_A_DAY
        if random.random() < 0.3 / VISITS_A_DAY:  # Retention counts only days with hits, and buckets age on all.
            self._clock_ms += random.choice([2, 15]) * DAY_MS

        hits = []
        for hit in self._visit():
            (self._late if random.random() < 0.05 else hits).append(hit)
        if len(self._late) > 300:  # Some wait so long that their day has expired.
            hits.append(self._late.pop(random.randrange(len(self._late))))
        self._sent.extend(hits)
        if self._sent and random.random() < 0.3:
            hits.append(random.choice(self._sent)._replace(status=random.choice(_STATUSES)))
        if self._visits % (_DAYS_BETWEEN_CRAWLS * VISITS_A_DAY) == 4 * VISITS_A_DAY:
            hits += self._crawl()

        if random.random() < 0.03:
            name = self._someone()[0]
            forgets.append((name, (self._clock_ms + random.choice([-DAY_MS, 0, 0, 3 * DAY_MS])) / 1000))
            hits += [hit for hit in self._sent if hit.user == name][-20:]
        if random.random() < 0.06:
            # Mostly a visitor who logs in. The rest, and visitors drawn twice, make chains and rival links.
            visitor, user = self._someone(anonymous=0.9)[0], self._someone(anonymous=0.2)[0]
            merges += [(visitor, user)] * (visitor != user)

        messages = [(hit.user.encode() if random.random() < 0.8 else None, message(hit)) for hit in hits]
        if random.random() < 0.03:
            from_the_future = json.dumps({"user": "u1", "page": "/", "time": 4e12}).encode()
            messages.append((None, random.choice([*_UNREADABLE, from_the_future])))
        return Step(messages, forgets, merges)

    @property
    def _day(self):
        return self._visits // VISITS_A_DAY

    def _someone(self, anonymous=0.25):
        """A name and a taste."""
        number = self._day * _NEW_USERS_A_DAY + self._random.randrange(_USERS)
        if self._random.random() < anonymous:
            name = f"anon{number}"
        elif self._random.random() < 0.15:
            number = self._day // 8 + self._random.randrange(3)
            name = f"regular{number}"
        else:
            name = f"u{number}"
        return name, number % _TASTES

    def _visit(self):
        """Nobody strays from their taste, so that there are neighbours, and pages left to recommend."""
        random, (user, taste), ms = self._random, self._someone(), self._clock_ms
        topics = [topic for topic in range(self._day, self._day + _TOPICS) if topic % _TASTES == taste]
        for topic in random.sample(topics, random.choice([1, 1, 2])):
            for _ in range(random.randint(2, 8)):
                page = random.randrange(_PAGES_A_TOPIC) if random.random() < 0.98 else f"rare{self._visits}"
                ms += random.choice(_PAUSES_MS)
                yield Hit(user, f"/topic{topic}/{page}", ms, random.choice(_STATUSES))

    def _crawl(self):
        """More hits than a user keeps."""
        return [
            Hit(f"crawler{self._day}", f"/archive{self._day}/{step % 30}", self._clock_ms - 4000 * step)
            for step in self._random.sample(range(_CRAWL_HITS), _CRAWL_HITS)
        ]
