"""The guards that keep state exact when Redis loses writes, or another process was quicker."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from pagetrail import PagetrailError, Unavailable
from pagetrail.settings import Settings
from pagetrail.store.base import Basis, UserList, shard_of
from pagetrail.store.layout import VERSION
from pagetrail.store.leases import HOLD, JOB, leased
from pagetrail.store.redis_shard import Span
from pagetrail.store.redis_store import RedisStore
from streamer.demo.private_redis import private_redis
from streamer.writing.pipeline import Pipeline
from tests.sites import assert_exact, columns, read_list, visits


def test_offsets_do_not_pass_a_commit_that_redis_lost(store, settings):
    pipeline = Pipeline(store, settings)
    pipeline.add(columns(visits("a", "/x")), False)
    store.advance_offsets([Span("t:0", 0, 1)])
    keys = store.redis.call("KEYS", f"{settings.site}:*")
    snapshot = {key: store.redis.call("DUMP", key) for key in keys}
    pipeline.add(columns(visits("b", "/x")), False)
    for key, value in snapshot.items():
        store.redis.call("RESTORE", key, 0, value, "REPLACE")

    with pytest.raises(Unavailable, match="lost"):
        store.advance_offsets([Span("t:0", 1, 2)])
    with pytest.raises(Unavailable, match="lost"):
        pipeline.add(columns(visits("c", "/x")), False)
    assert store.offsets() == {"t:0": 1}


def test_offsets_do_not_jump_a_gap(store):
    store.advance_offsets([Span("t:0", 0, 5)])
    with pytest.raises(Unavailable, match="behind"):
        store.advance_offsets([Span("t:1", 0, 3), Span("t:0", 6, 9)])
    assert store.offsets() == {"t:0": 5}


def test_a_list_from_an_old_record_or_model_is_not_written(store, settings):
    pipeline = Pipeline(store, settings)
    pipeline.add(columns(visits("a", "/x")), False)
    old = store.read_records(["a"])[0][VERSION]
    pipeline.add(columns(visits("a", "/x", "/y")), False)
    new, basis = store.read_records(["a"])[0][VERSION], Basis("", store.state().recorded.showing)

    assert store.shards[0].write_user_lists([UserList("a", old, b"old", b"", False)], basis=basis)
    for outdated in basis._replace(model="another"), basis._replace(showing=b"{}"):
        assert not store.shards[0].write_user_lists([UserList("a", new, b"old", b"", False)], outdated)
    assert (read_list(store, "a"), store.shards[0].marked_users("dirty", 9)) == (None, ["a"])
    assert store.shards[0].write_user_lists([UserList("a", new, b"new", b"", False)], basis=basis)
    assert (read_list(store, "a"), store.shards[0].marked_users("dirty", 9)) == (b"new", [])


def test_in_a_hurry_a_list_from_an_earlier_model_is_written_and_stays_marked(any_store):
    Pipeline(any_store, Settings()).add(columns(visits("a", "/x")), False)
    shard, basis = shard_of(any_store, "a"), Basis("earlier", any_store.state().recorded.showing, any_model=True)
    lists = [UserList("a", any_store.read_records(["a"])[0][VERSION], b"list", b"", False)]

    assert not shard.write_user_lists(lists, basis._replace(showing=b"{}"))
    assert shard.write_user_lists(lists, basis)
    assert (shard.marked_users("dirty", 9), shard.marked_users("stale", 9)) == ([], ["a"])
    assert shard.write_user_lists(lists, basis._replace(model=""))
    assert shard.marked_users("stale", 9) == []


def test_a_job_that_lost_its_lease_cannot_switch_the_model(any_store):
    assert any_store.lease(JOB, "first", 60)
    assert not any_store.lease(JOB, "second", 60)
    assert not any_store.publish_model("aa", b"model", lease_token="second")
    assert any_store.state().model == ""
    blob = bytes(range(256)) * 10_000
    assert any_store.publish_model("bb", blob, lease_token="first")
    assert any_store.read_model(any_store.state().model) == blob


def test_a_hold_stops_commits_until_it_ends(store, settings):
    hits = visits("a", "/x")
    with ThreadPoolExecutor() as threads:
        with leased(store, HOLD):
            patient = threads.submit(Pipeline(store, settings).add, columns(hits), False)
            with pytest.raises(Unavailable, match="held off"):
                Pipeline(RedisStore(settings, waits=False), settings).add(columns(hits), False)
            assert not patient.done() and store.state().hits == 0
        patient.result()
    assert_exact(store, hits)


def test_a_full_redis_takes_nothing_of_a_commit_and_an_evicting_one_is_refused():
    with private_redis() as url:
        settings = Settings(redis_url=url)
        store, first, second = RedisStore(settings), visits("a", "/x", "/y"), visits("b", "/x", "/z")
        pipeline = Pipeline(store, settings)
        pipeline.add(columns(first), False)
        store.redis.call("CONFIG", "SET", "maxmemory", 1)
        with pytest.raises(Unavailable, match="maxmemory"):
            pipeline.add(columns(second), False)
        assert_exact(store, first)

        store.check_server()
        store.redis.call("CONFIG", "SET", "maxmemory", 0, "maxmemory-policy", "allkeys-lru")
        with pytest.raises(PagetrailError, match="noeviction"):
            store.check_server()
