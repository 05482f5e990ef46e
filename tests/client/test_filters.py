"""Filters, scopes and many users, against a slow look at every page."""

import asyncio
import json
import random
from typing import get_args

import pytest

from pagetrail import AsyncRecommender, PagetrailError, Recommender
from pagetrail.core.recommendation import Method
from pagetrail.settings import Settings
from pagetrail.store.redis_store import RedisStore
from streamer.intake.loading import load
from tests.sites import START_MS, columns, visits

COURSES = "art", "law", "maths"
PAGES = [f"/{course}/{kind}/{n}" for course in COURSES for kind in ("quiz", "text") for n in range(25)] + [
    "/help",
    "/news",
]


def histories():
    chance = random.Random(3)
    return {
        f"u{user}": chance.choices(
            PAGES, [1 / (1 + abs(at - home)) for at in range(len(PAGES))], k=chance.randint(1, 25)
        )
        for user in range(400)
        for home in [chance.randrange(len(PAGES))]
    }


HISTORIES = histories()


def course(page):
    return next((each for each in COURSES if page.startswith(f"/{each}/")), None)


@pytest.fixture(scope="module", params=[(), ("/art", "/law", "/maths")], ids=["no scope", "scope"])
def site(request, redis_url):
    given = {"redis_url": redis_url, "site": f"filters-{len(request.param)}"}
    settings = Settings(
        **given, scope=request.param, categories=["/*/quiz => work > quiz"], min_visitors=1, min_clusters=2
    )
    store = RedisStore(settings)
    hits = [hit for user, pages in HISTORIES.items() for hit in visits(user, *pages, start_ms=START_MS)]
    load([columns(hits)], store, settings)
    with Recommender(**given) as recommender:
        yield recommender, store, given, bool(request.param)
    store.close()


def random_options(chance):
    return {
        "n": chance.choice([1, 10, 30, 200]),
        "pages": chance.sample([*PAGES, "/law/unknown"], chance.choice([0, 0, 1, 3])),
        "prefix": chance.choice(["", "", "/law/", "/art/text/1", "/nothing"]),
        "category": chance.choice(["", "", "quiz", "Work"]),
        "without": chance.sample(PAGES, chance.choice([0, 1, 60])),
        "include_visited": chance.random() < 0.3,
        "method": chance.choice(["blend", "blend", *get_args(Method)]),
    }


def test_a_list_has_only_pages_that_qualify_and_is_as_full_as_they_allow(site):
    recommender, _, _, is_scoped = site
    chance = random.Random(1)
    for _ in range(400):
        user, options = chance.choice([*HISTORIES, *[None] * 100]), random_options(chance)
        visited = HISTORIES.get(user, []) + options["pages"]
        qualified = {
            page
            for page in PAGES
            if page.startswith(options["prefix"])
            and (not options["category"] or "/quiz/" in page)
            and page not in options["without"] + (visited[-1:] if options["include_visited"] else visited)
            and not (is_scoped and visited and course(page) != course(visited[-1]))
        }
        pages = [item.page for item in recommender.recommend(user, **options)]
        assert len(set(pages)) == len(pages) and set(pages) <= qualified, (user, options)
        if options["method"] in ("blend", "popular", "trending"):
            assert len(pages) == min(options["n"], len(qualified)), (user, options)


def test_stored_lists_stay_in_scope_only_where_there_is_one(site):
    _, store, _, is_scoped = site
    last = {store.keys.user_list + user: pages[-1] for user, pages in HISTORIES.items()}
    last |= {store.keys.page_list + page: page for page in PAGES}
    lists = {key: json.loads(store.redis.call("GET", key))["pages"] for key in last}
    assert all(course(page) == course(last[key]) for key in last for page in lists[key]) == is_scoped
    assert all(len(lists[key]) == 10 for key in last if course(last[key]))


def test_many_users_and_overlapping_calls_get_what_each_would_alone(site):
    recommender, _, given, _ = site
    chance = random.Random(2)
    users, mixed = [*chance.sample(list(HISTORIES), 20), "stranger"], [random_options(chance) for _ in range(21)]

    async def ask():
        async with AsyncRecommender(**given) as reader:
            calls = [reader.recommend(user, **options) for user, options in zip(users, mixed)]
            calls.append(reader.recommend("u1", level="chapter"))
            return await asyncio.gather(*calls, return_exceptions=True), await reader.recommend_many(users)

    (*together, mistake), stored = asyncio.run(ask())
    assert isinstance(mistake, PagetrailError) and "chapter" in str(mistake)
    assert together == [recommender.recommend(user, **options) for user, options in zip(users, mixed)]
    assert stored == {user: recommender.recommend(user) for user in users}
    for options in mixed[:8]:
        assert recommender.recommend_many(users, **options) == {u: recommender.recommend(u, **options) for u in users}


def test_the_command_filters_alike(site, pagetrail):
    recommender, _, given, _ = site
    options = ["--page", "/law/text/1", "--category", "quiz", "--prefix", "/law/quiz/1", "--without", "/law/quiz/1"]
    servers = ["--redis-url", given["redis_url"], "--site", given["site"]]
    results = json.loads(pagetrail("recommend", "u1", "u2", "--json", "--include-visited", *options, *servers).stdout)
    filters = {"category": "quiz", "prefix": "/law/quiz/1", "without": ["/law/quiz/1"], "include_visited": True}
    expected = recommender.recommend_many(["u1", "u2"], pages=["/law/text/1"], **filters)
    assert len(expected["u1"]) == 10
    assert results == {"results": [{"user": u, "items": [item._asdict() for item in expected[u]]} for u in expected]}
