"""State depends only on the set of hits."""

from concurrent.futures import ThreadPoolExecutor
from random import Random

import pytest

from pagetrail.settings import Settings
from pagetrail.store import ledger
from pagetrail.store.redis_store import RedisStore
from streamer.writing import additions, cache, commits
from streamer.writing.pipeline import Pipeline
from tests.sites import START_MS, assert_exact, awkward_hits, columns, disordered, exported, site_hits, visits
from tests.slow import Hit


def add_in_batches(pipelines, hits, random):
    while hits:
        size, pipeline = random.choice([1, 2, 7, 50, 400]), random.choice(pipelines)
        pipeline.add(columns(hits[:size]), write_lists=random.random() < 0.2)
        if random.random() < 0.1:
            pipeline.fold()
        hits = hits[size:]


@pytest.mark.parametrize("seed", range(25))
def test_any_order_repeats_and_batch_sizes_give_the_same_state(store_for, monkeypatch, seed):
    random = Random(seed)
    most = random.choice([20, 130, 10_000])
    monkeypatch.setattr(additions, "MAX_USER_HITS", most)
    monkeypatch.setattr(additions, "USERS_A_COMMIT", random.choice([2, 1000]))
    monkeypatch.setattr(additions, "HITS_A_COMMIT", random.choice([30, 10_000]))
    monkeypatch.setattr(commits, "LEDGER_BYTES_A_COMMIT", random.choice([2000, 2**21]))
    monkeypatch.setattr(additions, "RECORD_BYTES_A_COMMIT", random.choice([500, 2**21]))
    monkeypatch.setattr(cache, "CACHE_BYTES", random.choice([0, 2**26]))
    monkeypatch.setattr(cache, "SHORTEST_CACHED_BYTES", random.choice([0, 900]))
    monkeypatch.setattr(ledger, "_SMALLEST_TAIL_TO_FOLD", 1)
    settings = Settings(debounce_seconds=random.choice([0, 3, 3]), gap_minutes=random.choice([0.04, 30, 30]))
    hits = awkward_hits(random, users=random.choice([1, 3, 9]), count=500)
    any_store = store_for(settings)
    # Each has a cache of its own, which the other makes out of date.
    pipelines = [Pipeline(any_store, settings), Pipeline(any_store, settings)]
    add_in_batches(pipelines, disordered(hits, random) if seed % 4 else hits, random)
    assert_exact(any_store, hits, settings, most)


def test_a_late_hit_takes_a_place_among_a_sessions_first_hundred_pages(any_store):
    random, hits = Random(0), visits("u", *(f"/{step * 7 % 130}" for step in range(220)))
    add_in_batches([Pipeline(any_store, Settings())], disordered(hits, random), random)
    assert_exact(any_store, hits)


def test_a_late_hit_joins_two_sessions_and_another_bounces_a_page_away(any_store):
    pipeline, minute = Pipeline(any_store, Settings()), 60_000
    pipeline.add(columns([Hit("u", "/a", START_MS), Hit("u", "/c", START_MS + 50 * minute)]), False)
    assert exported(any_store, "pairs") == []
    pipeline.add(columns([Hit("u", "/b", START_MS + 25 * minute)]), False)
    assert [row[:3] for row in exported(any_store, "pairs")] == [("/a", "/b", 1), ("/a", "/c", 1), ("/b", "/c", 1)]
    pipeline.add(columns([Hit("u", "/c", START_MS + 25 * minute + 2999)]), False)
    assert exported(any_store, "pages") == [("/a", 1, 1), ("/c", 1, 1)]


def test_known_hits_change_nothing(any_store):
    hits, pipeline = columns(awkward_hits(Random(0))), Pipeline(any_store, Settings())
    pipeline.add(hits, False)
    pipeline.finish()
    before = any_store.state(), any_store.read_records(hits.users)
    pipeline.add(hits, False)
    assert (any_store.state(), any_store.read_records(hits.users)) == before
    assert any_store.shards[0].marked_users("dirty", 9) == []


def test_writers_that_race_for_the_same_users_lose_nothing(store, settings):
    hits = site_hits(6000)

    def write(seed):
        random = Random(seed)
        add_in_batches([Pipeline(RedisStore(settings), settings)], disordered(hits[seed::3], random), random)

    with ThreadPoolExecutor(3) as writers:
        list(writers.map(write, range(3)))
    assert_exact(store, hits)
