import json
import subprocess
import sys

import pytest

from pagetrail import PagetrailError, Recommender
from streamer.intake.loading import load
from tests.sites import columns, read_list, visits


@pytest.fixture
def site(store, settings):
    hits = [hit for user in "abcde" for hit in visits(user, "/docs/a", "/docs/b", "/blog/c", "/team/d")]
    given = settings.model_copy(update={"private_pages": ("/team",), "list_length": 1})
    load([columns(hits + visits("new", "/docs/a"))], store, given)


def pages(items):
    return [item.page for item in items]


def test_a_stored_list_with_titles_and_the_trending_one_for_a_stranger(site, store, settings):
    store.redis.call("HSET", f"{settings.site}:titles", "/docs/b", "Bé")
    with Recommender(settings.redis_url) as recommender:
        [item] = recommender.recommend("new")
        assert (item.page, item.title, item.because) == ("/docs/b", "Bé", None)
        assert pages(recommender.recommend("stranger")) == json.loads(read_list(store, None))["pages"]


def test_a_list_ranked_on_request_holds_back_what_the_workers_do(site):
    with Recommender() as recommender:
        assert pages(recommender.recommend("new", n=9)) == ["/docs/b", "/blog/c"]
        assert pages(recommender.recommend("new", prefix="/blog/")) == ["/blog/c"]
        [item] = recommender.recommend("new", pages=["https://example.com/docs/b#top"], n=9)
        assert (item.page, item.because) == ("/blog/c", "/docs/b")
        with pytest.raises(PagetrailError, match="not a method"):
            recommender.recommend("new", method="magic")


def test_an_empty_site_has_nothing_to_recommend(settings):
    with Recommender() as recommender:
        assert recommender.recommend("u") == recommender.recommend("u", pages=["/a"]) == []


def test_a_stored_list_loads_nothing_heavy(site):
    program = "import sys, pagetrail; assert pagetrail.Recommender().recommend('new'); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    assert not {"numba", "faust", "aiokafka", "scipy"} & set(loaded)
