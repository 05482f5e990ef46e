import pytest

from pagetrail.core.events import Forget, Merge
from pagetrail.core.timelines import DAY_MS
from pagetrail.errors import Full
from pagetrail.settings import Settings
from pagetrail.store.notes import read_notes
from pagetrail.store.redis_store import RedisStore
from streamer.demo.private_redis import private_redis
from streamer.intake.loading import load
from streamer.writing.identities import apply_events
from streamer.writing.pipeline import Pipeline
from tests.sites import START_MS, assert_exact, columns, exported, site_hits, users_with_lists, visits


def on_days(user, *days):
    return [hit for day in days for hit in visits(user, f"/{day}", "/home", start_ms=START_MS + day * DAY_MS)]


def days_kept(store):
    return sorted({int(at * 1000 - START_MS) // DAY_MS for _, _, at, _ in exported(store, "hits")})


def test_days_without_a_hit_do_not_count_so_one_hit_cannot_expire_an_old_log(store_for):
    settings = Settings(retention_days=3)
    store = store_for(settings)
    load([columns(on_days("u", 0, 1) + on_days("today", 700))], store, settings)
    assert days_kept(store) == [0, 1, 700]
    load([columns(on_days("today", 701))], store, settings)
    assert days_kept(store) == [1, 700, 701]


def test_the_floor_does_not_fall_and_a_writer_that_does_not_know_it_adds_nothing_below(any_store):
    unaware = Pipeline(any_store, Settings())
    load([columns(on_days("u", 0, 1, 2, 3))], any_store, Settings(retention_days=2))
    unaware.add(columns(on_days("u", 1) + on_days("late", 0)), True)
    load([columns(on_days("u", 0, 4))], any_store, Settings(retention_days=9))
    assert days_kept(any_store) == [2, 3, 4]
    assert users_with_lists(any_store) == {"u"}


def test_nothing_is_left_of_expired_users_and_pages(store, settings):
    settings = settings.model_copy(update={"retention_days": 1, "min_visitors": 1})
    load(
        [columns([hit._replace(user="old-" + hit.user, page="/old" + hit.page) for hit in site_hits()])],
        store,
        settings,
    )
    load([columns(on_days("u", 100))], store, settings)
    keys = store.redis.call("KEYS", f"{settings.site}:*")
    assert not any(b":old-" in key or b"/old" in key for key in keys)
    assert [store.redis.call("HLEN", key) for key in (store.keys.heads, store.keys.texts, store.keys.days)] == [1, 2, 1]
    assert not store.redis.call("EXISTS", store.keys.chunks, store.keys.sequences)
    assert store.counters()["hits_expired"] == len(set(site_hits()))


def test_expiry_does_not_extend_a_lists_life(store, settings):
    load([columns(on_days("u", 0, 1))], store, settings)
    store.redis.call("EXPIRE", store.keys.user_list + "u", 500)
    load([], store, settings.model_copy(update={"retention_days": 1}))
    assert days_kept(store) == [1] and 0 < store.redis.call("TTL", store.keys.user_list + "u") <= 500


def test_notes_go_once_they_can_refuse_or_divert_nothing(any_store):
    settings = Settings(retention_days=1)
    apply_events(any_store, [Forget("gone", START_MS), Merge("anon", "u", START_MS)], False, lambda: None)
    for day, noted in (0, ["anon", "gone", "u"]), (1, ["anon", "u"]), (401, []):
        load([columns(on_days("other", day))], any_store, settings)
        assert sorted(user for user, note in read_notes(any_store, ["anon", "gone", "u"]).items() if any(note)) == noted
    assert any_store.read_records(["gone"]) == any_store.read_records(["anon"]) == [b""]


def test_a_shorter_retention_makes_room_in_a_full_redis():
    with private_redis() as url:
        settings, hits = Settings(redis_url=url), site_hits(120_000)
        store = RedisStore(settings)
        load([columns(hits)], store, settings)
        store.redis.call("CONFIG", "SET", "maxmemory", store.redis.call("INFO", "memory")["used_memory"] * 94 // 100)
        with pytest.raises(Full):
            load([], store, settings)

        shorter, more = settings.model_copy(update={"retention_days": 2}), on_days("u", 5)
        load([columns(more)], store, shorter)
        assert_exact(store, hits + more, shorter)


def test_a_running_writer_gives_a_wiped_store_its_floor_back(store, settings):
    load([columns(on_days("u", 0, 1, 2))], store, settings.model_copy(update={"retention_days": 1}))
    running = Pipeline(store, settings.model_copy(update={"retention_days": 9}))
    store.redis.call("FLUSHALL")
    store.start_chain()
    running.restore_settings()
    running.add(columns(on_days("u", 0, 1, 2)), False)
    assert days_kept(store) == [2]
