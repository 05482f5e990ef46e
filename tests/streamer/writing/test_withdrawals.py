"""The catalogue and the stored lists, in each kind of store."""

import json
from functools import partial
from random import Random

import pytest

from batch.job import run_job
from pagetrail import Recommender, clock
from pagetrail.core.catalogue import HIDDEN, HIDE, Entry
from pagetrail.settings import Settings
from pagetrail.store.base import UserList
from pagetrail.store.catalogue import read_categories, read_keyed
from pagetrail.store.memory import MemoryStore
from pagetrail.store.redis_catalogue import Change
from pagetrail.store.redis_shard import Span
from streamer.operations import catalogue_plans as plans
from streamer.service.relisting import relist
from streamer.writing.pipeline import Pipeline
from tests.sites import columns, exported, read_list, visits

NOW_MS = 1_800_000_000_000
VISITORS = {"/a": 5, "/b": 4, "/c": 3, "/d": 3, "/rare": 1, "/f/0123456789abcdef": 4, "/cart": 5, "/unseen": 0}
SEEN = {f"u{user}": [page for page, visitors in VISITORS.items() if user < visitors] for user in range(5)}
SEEN["newcomer"] = ["/only-theirs"]


@pytest.fixture
def now(monkeypatch):
    now = [NOW_MS]
    monkeypatch.setattr(clock, "now_ms", lambda: now[0])
    return now


def filled(store, settings=None):
    pipeline = Pipeline(store, settings or Settings())
    pipeline.add(columns([hit for user, pages in SEEN.items() for hit in visits(user, *pages)]), write_lists=False)
    run_job(store, Settings())
    pipeline.finish()
    return pipeline


def stored_lists(store):
    lists = {"trending": store.trending if isinstance(store, MemoryStore) else read_list(store, None)}
    for of_users, of_pages in store.scan_list_bodies():
        lists |= of_users | of_pages
    return {name: set(json.loads(body)["pages"]) for name, body in lists.items()}


def slowly_shown(entries, hidden_by_hand, now_ms, only_catalogue):
    shown = set()
    for page, visitors in VISITORS.items():
        entry = entries.get(page, {})
        if page == "/cart" or page in hidden_by_hand or entry.get("hidden") or not visitors:
            continue
        if entry.get("expires_ms") and entry["expires_ms"] <= now_ms:
            continue
        if page in entries or (not only_catalogue and visitors >= (30 if page.startswith("/f/") else 3)):
            shown.add(page)
    return shown


@pytest.mark.parametrize("only_catalogue", [False, True])
def test_after_any_changes_every_list_has_just_the_pages_that_may_be_shown(store_for, now, only_catalogue):
    store, random = store_for(Settings(only_catalogue=only_catalogue)), Random(only_catalogue)
    pipeline, entries, by_hand = filled(store), {}, set()
    for _ in range(40):
        now[0] += 60_000
        page, action = random.choice(list(VISITORS)), random.choice(["load", "load", "hide", "show", "remove"])
        plan = partial({"hide": plans.hiding, "remove": plans.removing}.get(action, plans.showing), [page])
        if action == "load":
            fields = {
                "title": random.choice(["", 'é "\U0001f600"', "B"]),
                "categories": random.choice([(), ("news", "sport")]),
                "hidden": random.random() < 0.4,
                "expires_ms": random.choice([None, now[0] + 60_000 * random.randint(-1, 4)]),
            }
            patch = dict(random.sample(list(fields.items()), random.randint(0, 3)))
            plan, entries[page] = partial(plans.loading, {page: patch}, False), entries.get(page, {}) | patch
            by_hand -= {page} if patch.get("hidden") is False else set()
        elif action == "hide":
            by_hand.add(page)
        else:
            by_hand.discard(page)
            if action == "remove":
                entries.pop(page, None)
            else:
                plan = partial(plans.showing, now[0], [page])
                if page in entries:
                    entries[page]["hidden"] = False
                    if (entries[page].get("expires_ms") or 0) <= now[0]:
                        entries[page]["expires_ms"] = None
        store.catalogue.put(plan(read_keyed(store)), now[0])
        pipeline.finish()

        shown = slowly_shown(entries, by_hand, now[0], only_catalogue)
        expected = {user: shown - set(pages) for user, pages in SEEN.items()} | {"trending": shown}
        assert stored_lists(store) == expected | {page: shown - {page} for page in shown}
        assert {page for page, _ in exported(store, "related")} == shown
        assert read_categories(store) == {page: e["categories"] for page, e in entries.items() if e.get("categories")}
        if not isinstance(store, MemoryStore):
            assert store.titles(list(VISITORS)) == [entries.get(page, {}).get("title", "") for page in VISITORS]


def test_a_list_that_was_ranked_before_a_page_was_hidden_is_refused(any_store, now):
    basis = filled(any_store).live.view.basis
    lists = {shard: [UserList("nobody", b"", b"", b"", False)] for shard in any_store.shards}
    any_store.catalogue.put({"/a": Entry("A"), "/b": Entry(expires_ms=NOW_MS + 5)}, NOW_MS)
    assert all(shard.write_user_lists(theirs, basis) for shard, theirs in lists.items())
    any_store.catalogue.put({HIDE + "/a": HIDDEN}, NOW_MS)
    assert not any(shard.write_user_lists(theirs, basis) for shard, theirs in lists.items())


def test_an_expiry_marks_only_the_lists_with_the_page_and_waits_its_turn(store, settings, now):
    store.catalogue.put({"/b": Entry(expires_ms=NOW_MS + 1000), "/c": Entry(expires_ms=NOW_MS + 1001)}, NOW_MS)
    pipeline = filled(store, settings)

    def marked_at(ms):
        list(pipeline.follow_catalogue(ms, paced=True))
        marked = set(store.shards[0].marked_users("stale", 100))
        pipeline.tend()
        return marked

    assert marked_at(NOW_MS + 999) == set()
    assert marked_at(NOW_MS + 1000) == {"u4", "newcomer"}
    assert marked_at(NOW_MS + 1001) == set()
    assert marked_at(NOW_MS + 1002) == {"u3", "u4", "newcomer"}


def test_a_withdrawal_that_is_left_halfway_is_done_again(store, settings, now):
    pipeline = filled(store, settings)
    store.catalogue.put({HIDE + "/b": HIDDEN}, NOW_MS)
    steps = pipeline.follow_catalogue(NOW_MS, paced=False)
    next(steps), next(steps), steps.close()
    store.redis.call("DEL", store.keys.marks["stale"])
    Pipeline(store, settings).finish()
    assert not any("/b" in pages for pages in stored_lists(store).values())


def test_a_recommender_leaves_out_closed_pages_before_any_list_is_written(store, settings):
    filled(store, settings)
    with Recommender() as recommender:
        assert len(recommender.recommend(pages=["/a"])) == 3
        changes = {HIDE + "/b": HIDDEN, "/c": Entry(expires_ms=clock.now_ms()), "/d": Entry("D")}
        store.catalogue.put(changes, clock.now_ms() - 1000)
        assert "/b" in stored_lists(store)["newcomer"]
        assert {(item.page, item.title) for item in recommender.recommend("newcomer")} == {("/a", None), ("/d", "D")}
        assert [item.page for item in recommender.recommend(pages=["/a"], n=1)] == ["/d"]


def test_messages_apply_once_and_in_order_and_the_newer_of_a_message_and_a_direct_change_wins(store):
    catalogue = store.catalogue
    assert catalogue.apply([Change("/a", Entry("first"), 10)], Span("t:0", 0, 1), NOW_MS)
    assert catalogue.apply([Change("/a", Entry("second"), 11)], Span("t:0", 1, 2), NOW_MS)
    assert not catalogue.apply([Change("/a", Entry("first"), 10)], Span("t:0", 0, 1), NOW_MS)
    assert not catalogue.apply([Change("/a", Entry("after a gap"), 10)], Span("t:0", 3, 4), NOW_MS)
    catalogue.put({"/b": Entry("direct"), "/c": Entry("direct")}, 20)
    assert catalogue.apply([Change("/b", None, 19), Change("/c", Entry("later"), 21)], Span("t:0", 2, 4), NOW_MS)
    assert store.titles(["/a", "/b", "/c"]) == ["second", "direct", "later"]
    assert catalogue.unannounced() == [Change("/b", Entry("direct"), 20)]


@pytest.mark.parametrize("store_for", ["cluster"], indirect=True)
def test_titles_that_a_node_lost_or_kept_too_long_are_mended(any_store):
    any_store.catalogue.put({"/a": Entry("A")}, NOW_MS)
    any_store.redis.call("DEL", any_store.keys.titles)
    any_store.redis.call("HSET", any_store.keys.titles, "/gone", "Gone")
    relist(any_store)
    assert any_store.titles(["/a", "/gone"]) == ["A", ""]
