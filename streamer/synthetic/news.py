"""A seeded, synthetic news site, for the demo, tests and benchmarks.

It has three kinds of page. Stories draw a crowd for some hours and fade, and readers follow a thread of them. Guides
are read chapter by chapter, so users progress through a topic. Archive pages are seen about once.
"""

from dataclasses import dataclass

import numpy as np

from pagetrail.core.arrays import Floats, Ints, Rows, starts_of
from pagetrail.core.hits import Hits

_START_MS = 1_735_689_600_000  # 2025-01-01
_HOUR_MS = 3_600_000
_SECTIONS = ("world", "business", "science", "sport", "culture", "travel", "health", "tech")
_PLACES = ("harbour", "council", "market", "museum", "league", "clinic", "airport", "school", "river", "studio", "bank")
_EVENTS = ("opens", "closes", "votes", "expands", "returns", "stalls", "wins", "merges", "floods", "rebuilds", "hires")
_TOPICS = (
    "baking",
    "chess",
    "cycling",
    "gardening",
    "guitar",
    "hiking",
    "investing",
    "photography",
    "python",
    "sailing",
)
_CHAPTERS = (
    *("first-steps", "equipment", "basics", "routines", "mistakes", "technique"),
    *("planning", "projects", "repairs", "advanced", "contests", "teaching"),
)
_LESSONS = ("overview", "examples", "practice")
_GUIDE_PAGES = len(_CHAPTERS) * len(_LESSONS)
_STORIES_A_THREAD = 4


@dataclass(frozen=True)
class Shape:
    hits: int = 3_000_000
    users: int = 320_000
    pages: int = 46_000
    days: int = 16
    learners: float = 0.3
    """The share of users who follow guides. Those of one guide are a group; the others differ only by chance."""


NEWS_SITE = Shape()


def synthetic_hits(shape: Shape = NEWS_SITE, seed: int = 0) -> Hits:
    """Exactly `shape.hits` hits in order of time, by about as many users and on about as many pages as it asks."""
    random = np.random.default_rng(seed)
    activity = random.lognormal(0, 1.32, shape.users)
    hits_of = 1 + random.multinomial(shape.hits - shape.users, activity / activity.sum())
    user = np.repeat(np.arange(shape.users), hits_of)
    opens = np.diff(user, prepend=-1) > 0
    opens |= random.random(shape.hits) < random.beta(2.2, 5.2, shape.users)[user]
    sessions = Rows(np.append(np.flatnonzero(opens), shape.hits), user)
    session, owner = sessions.owners, user[opens]
    time = _times(random, shape, sessions, owner)

    topics = max(len(_TOPICS), shape.pages // 4000)
    archive = min(int(0.48 * shape.pages), shape.hits // 20)
    stories = max((shape.pages - archive - topics * _GUIDE_PAGES) // _STORIES_A_THREAD, 8) * _STORIES_A_THREAD
    page = _stories_read(random, stories, shape.days, time, opens)
    learns = (random.random(shape.users) < shape.learners)[owner] & (random.random(len(owner)) < 0.6)
    in_guide = learns[session]
    page[in_guide] = stories + _lessons_read(random, topics, user[in_guide], opens[in_guide], shape.users)
    page[random.choice(shape.hits, archive, replace=False)] = stories + topics * _GUIDE_PAGES + np.arange(archive)

    names = [*map(_story, range(stories)), *map(_lesson, range(topics * _GUIDE_PAGES)), *map(_archived, range(archive))]
    hits = Hits([f"u{number}" for number in range(shape.users)], names, user, page, time, np.zeros_like(time))
    return hits.take(np.argsort(time, kind="stable"))


def _times(random: np.random.Generator, shape: Shape, sessions: Rows, owner: Ints) -> Ints:
    days = random.integers(shape.days, size=len(owner)) + random.normal(0.6, 0.2, len(owner)) % 1
    opened = _START_MS + (days[np.lexsort((days, owner))] * 24 * _HOUR_MS).astype(np.int64)
    # Half a minute on a page is usual, and about one page in twenty is left at once.
    stay = np.minimum(random.lognormal(10.4, 1.45, len(sessions.values)), 1_500_000).astype(np.int64) + 1
    elapsed = starts_of(stay)
    return (opened - elapsed[sessions.starts[:-1]])[sessions.owners] + elapsed[:-1]


def _stories_read(random: np.random.Generator, stories: int, days: int, time: Ints, opens: np.ndarray) -> Ints:
    threads = stories // _STORIES_A_THREAD
    published = np.repeat(np.sort(random.uniform(-12, days * 24, threads)), _STORIES_A_THREAD)
    published += random.exponential(1.0, stories)
    appeal: Floats = np.repeat(random.lognormal(0, 3.2, threads), _STORIES_A_THREAD) * random.lognormal(0, 1.8, stories)
    hour = (time - _START_MS) // _HOUR_MS
    by_hour = np.argsort(hour, kind="stable")
    story = np.empty(len(time), np.int64)
    for now, hits in enumerate(np.split(by_hour, starts_of(np.bincount(hour))[1:-1])):
        age = now + 0.5 - published
        fresh = np.where(age > 0, np.exp2(-np.abs(age) / 4) + 1e-4, 1e-15)
        # A few readers open whatever is new, however dull.
        odds = 0.95 * appeal * fresh / (appeal @ fresh) + 0.05 * fresh / fresh.sum()
        story[hits] = random.choice(stories, len(hits), p=odds)

    # Some hits go on to another story of the thread that was just read, the more appealing ones more often.
    follows = ~opens & (random.random(len(time)) < 0.35)
    leader = np.maximum.accumulate(np.where(follows, 0, np.arange(len(time))))
    first = story[leader[follows]] // _STORIES_A_THREAD * _STORIES_A_THREAD
    choices = first[:, None] + np.arange(_STORIES_A_THREAD)
    odds = np.where(choices == story[leader[follows], None], 0, appeal[choices])
    story[follows] = first + np.argmax(odds / random.exponential(size=odds.shape), axis=1)
    return story


def _lessons_read(random: np.random.Generator, topics: int, user: Ints, opens: np.ndarray, users: int) -> Ints:
    """A learner mostly takes the next lesson, starts a visit with a new chapter, and after a guide begins the next."""
    progress = np.zeros(len(user), np.int64)
    stride = random.choice([0, 1, 2], len(user), p=[0.1, 0.75, 0.15])
    place_in_user = np.arange(len(user)) - np.searchsorted(user, user)
    by_place = np.argsort(place_in_user, kind="stable")
    for hits in np.split(by_place, starts_of(np.bincount(place_in_user))[1:-1])[1:]:
        before = progress[hits - 1]
        progress[hits] = np.where(opens[hits], (before // len(_LESSONS) + 1) * len(_LESSONS), before + stride[hits])
    return (random.integers(topics, size=users)[user] * _GUIDE_PAGES + progress) % (topics * _GUIDE_PAGES)


def _story(number: int) -> str:
    thread = number // _STORIES_A_THREAD
    section, place = _SECTIONS[thread % len(_SECTIONS)], _PLACES[thread % len(_PLACES)]
    return f"/{section}/{place}-{_EVENTS[number * 7 // 3 % len(_EVENTS)]}-{number}"


def _lesson(number: int) -> str:
    (volume, topic), page = divmod(number // _GUIDE_PAGES, len(_TOPICS)), number % _GUIDE_PAGES
    guide = f"{_TOPICS[topic]}-{volume + 1}" if volume else _TOPICS[topic]
    return f"/{guide}/{_CHAPTERS[page // len(_LESSONS)]}/{_LESSONS[page % len(_LESSONS)]}"


def _archived(number: int) -> str:
    return f"/archive/{2005 + number % 20}/{_PLACES[number % len(_PLACES)]}-{number}"
