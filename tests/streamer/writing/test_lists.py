import json

import pytest

from batch.job import run_job
from pagetrail.core.hits import page_ids
from pagetrail.core.recommendation import Request
from pagetrail.settings import Settings
from pagetrail.store import answers
from pagetrail.store.memory import MemoryStore
from pagetrail.store.records import page_texts
from pagetrail.store.sequences import unpack_sequences
from streamer.intake.loading import load
from streamer.writing import additions
from streamer.writing.pipeline import Pipeline
from tests.sites import START_MS, columns, exported, read_list, site_hits, visits


def stored(store, key):
    return json.loads(store.redis.call("GET", key) or "null")


def test_the_three_public_keys(store, settings):
    hits = [hit for user in "abc" for hit in visits(user, "/x", '/"y"\n/é')] + visits("d {0}*", "/rare", "/x")
    load([columns(hits)], store, settings)
    theirs = stored(store, f"{settings.site}:user:d {{0}}*")
    assert theirs == {
        "pages": ['/"y"\n/é'],
        "scores": theirs["scores"],
        "reasons": theirs["reasons"],
        "time": START_MS / 1000 + 10,
    }
    assert len(theirs["scores"]) == len(theirs["reasons"]) == 1
    assert store.redis.call("TTL", f"{settings.site}:user:a") == pytest.approx(30 * 86400, abs=60)
    assert stored(store, f"{settings.site}:page:/x")["pages"] == ['/"y"\n/é']
    assert stored(store, f"{settings.site}:page:/rare") is None
    assert stored(store, f"{settings.site}:trending").keys() == {"pages", "scores", "reasons"}


def test_stored_lists_are_what_the_ranker_gives_and_the_same_in_both_stores(store, settings):
    hits, memory = site_hits(), MemoryStore()
    for each in memory, store:
        load([columns(hits[:10_000])], each, settings)
        pipeline = Pipeline(each, settings)
        pipeline.add(columns(hits[10_000:]), write_lists=False)
        pipeline.finish()
    for user in {hit.user for hit in hits[10_000:]}:
        theirs = json.loads(read_list(store, user))
        assert theirs["pages"] == [
            item.page for item in answers.recommend(pipeline.live.store, pipeline.live.view, Request(user), 0)
        ]
        assert theirs["pages"] == json.loads(memory.user_lists[user])["pages"]


def test_a_grown_sequence_gets_its_neighbours_off_the_hot_path(store, settings):
    hits = site_hits()
    load([columns(hits)], store, settings)
    member = exported(store, "neighbours")[0][0]
    twin = [hit._replace(user="twin") for hit in hits if hit.user == member]
    pipeline = Pipeline(store, settings)
    pipeline.add(columns(twin), write_lists=True)
    assert store.backlog()[:2] == (0, 1)
    pipeline.tend()
    assert store.backlog()[:2] == (0, 0)
    model, [packed] = pipeline.live.view.ranker.model, store.shards[0].read_sequences(["twin"])
    assert model.members[unpack_sequences(model.id, [packed]).neighbours.values[0]] == member

    pipeline.add(columns([twin[-1]._replace(ms=twin[-1].ms + 60_000)]), write_lists=True)
    assert store.backlog()[:2] == (0, 0)


def test_a_new_model_reaches_lists_without_extending_their_life(store, settings):
    pipeline = Pipeline(store, settings)
    pipeline.add(columns(site_hits(3000)), write_lists=False)
    pipeline.finish()
    keys = store.redis.call("KEYS", store.keys.user_list + "*")
    assert not any("neighbours" in stored(store, key)["reasons"] for key in keys)
    store.redis.call("EXPIRE", keys[0], 500)
    store.redis.call("DEL", keys[1])

    run_job(store, settings)
    pipeline.finish()
    assert any("neighbours" in stored(store, key)["reasons"] for key in keys[2:])
    assert 0 < store.redis.call("TTL", keys[0]) <= 500
    assert stored(store, keys[1]) is None


def test_a_pages_text_and_list_go_with_its_last_hit(store, settings, monkeypatch):
    monkeypatch.setattr(additions, "MAX_USER_HITS", 2)
    pipeline = Pipeline(store, Settings(min_visitors=1))
    for pages in ["/old", "/a"], ["/old", "/a", "/b"]:
        pipeline.add(columns(visits("u", *pages)), write_lists=True)
        pipeline.finish()
        has_hits = len(pages) == 2
        assert bool(stored(store, store.keys.page_list + "/old")) == has_hits
        assert page_texts(store, page_ids(["/old"])) == ["/old" * has_hits]


def test_a_page_made_private_leaves_every_list_whatever_a_running_writer_was_given(store, settings):
    hits = [hit for user in "abcd" for hit in visits(user, "/a", "/team", *(["/b"] if user != "d" else []))]
    running = Pipeline(store, settings.model_copy(update={"private_pages": ("/admin",)}))
    running.add(columns(hits + visits("e", "/a")), write_lists=True)
    running.finish()
    assert "/team" in stored(store, store.keys.user_list + "e")["pages"]

    Pipeline(store, settings.model_copy(update={"private_pages": ("/team",), "min_visitors": 4}))
    running.add(columns(visits("f", "/a")), write_lists=True)
    assert stored(store, store.keys.user_list + "f")["pages"] == []
    running.finish()
    lists = store.redis.call("KEYS", f"{settings.site}:[upt]*")
    assert len(lists) == 8 and not any("/team" in stored(store, key)["pages"] for key in lists)


def test_a_running_writer_gives_a_wiped_store_its_settings_back(store, settings):
    Pipeline(store, settings.model_copy(update={"private_pages": ("/team",), "gap_minutes": 5}))
    running, before = Pipeline(store, settings), store.state()
    store.redis.call("FLUSHALL")
    running.tend()
    running.restore_settings()
    assert store.state() == before


def test_a_new_sites_first_visitor_gets_a_list_as_soon_as_a_page_may_be_shown(store, settings):
    pipeline = Pipeline(store, settings)
    pipeline.add(columns(visits("first", "/a")), write_lists=False)
    pipeline.tend()
    assert json.loads(read_list(store, "first"))["pages"] == []
    pipeline.add(columns([hit for user in "xyz" for hit in visits(user, "/b")]), write_lists=False)
    pipeline.finish()
    assert json.loads(read_list(store, "first"))["pages"] == ["/b"]
