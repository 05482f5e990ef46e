from random import Random

import pytest

from pagetrail.core.addresses import AddressKey
from pagetrail.settings import Settings
from streamer.writing.pipeline import Pipeline
from tests import slow
from tests.sites import START_MS, assert_exact, columns, exported
from tests.slow import Hit

KEY = AddressKey("a secret of some length")


def walk(random, user, steps, pauses, pages=500):
    ms = START_MS + random.randrange(10**6)
    return [Hit(user, f"/p{random.randrange(pages)}", ms := ms + random.choice(pauses)) for _ in range(steps)]


def visitor(name):
    return KEY.visitor(name, "")


def test_crawlers_are_found_by_what_they_do_and_people_are_not(any_store):
    random, reader = Random(1), [9_000, 40_000, 200_000]
    hits = [
        *walk(random, visitor("polite"), 5, reader),
        Hit(visitor("polite"), "/robots.txt", START_MS + 10**8, 404),
        *walk(random, visitor("fast"), 120, [3_000, 4_500, 7_000]),
        *walk(random, visitor("tireless"), 450, reader),
        *walk(random, visitor("monitor"), 60, [300_000, 301_000], pages=1),
        *walk(random, visitor("reader"), 150, reader),
        *walk(random, visitor("reads one PDF in pieces"), 300, [1000], pages=1),
        *walk(random, "named", 120, [4_000]),
        Hit("named", "/robots.txt", START_MS),
    ]
    Pipeline(any_store, Settings()).load(columns(hits))
    signs = {"polite": "robots.txt", "fast": "burst", "tireless": "volume", "monitor": "clockwork"}
    assert {user: sign for user, _, sign in exported(any_store, "crawlers")} == {
        visitor(n): s for n, s in signs.items()
    }
    assert len(exported(any_store, "hits")) == len(hits)
    assert {row[0] for row in exported(any_store, "sessions")} == {hit.user for hit in hits} - set(map(visitor, signs))
    assert "/robots.txt" not in {row[0] for row in exported(any_store, "pages")}
    assert "named" in {row[0] for row in exported(any_store, "crawlers", Settings(trust_user_ids=False))}
    assert not exported(any_store, "crawlers", Settings(keep_crawlers=True))


@pytest.mark.parametrize("seed", range(3))
def test_a_crawler_that_shows_late_takes_back_all_it_counted(seed, store):
    random = Random(seed)
    paces = [[3_000, 9_000], [5_000, 5_900], [30_000, 400_000], [500, *[11_000, 11_900] * 20]]
    hits = [
        hit
        for name in range(24)
        for hit in walk(
            random, visitor(name), random.choice([50, 51, 102, 420]), paces[name % 4], random.choice([1, 300, 300])
        )
    ]
    hits.append(Hit(visitor(2), "/robots.txt", START_MS))
    random.shuffle(hits)
    pipeline = Pipeline(store, Settings())
    for first in range(0, len(hits), 700):
        pipeline.load(columns(hits[first : first + 700]))
    crawlers = {user for user, timeline in slow.timelines(hits).items() if slow.is_crawler(timeline)}
    assert 5 < len(crawlers) < 21
    assert {row[0] for row in exported(store, "crawlers")} == crawlers
    assert_exact(store, hits)
