"""Forgets and merges through the commands, the Publisher and running workers."""

import json
from pathlib import Path

import pytest

from pagetrail import Publisher
from pagetrail.core.events import Forget, Merge
from pagetrail.store.notes import read_notes
from pagetrail.store.redis_store import RedisStore
from scripts.servers import free_port
from streamer.demo.private_redis import private_redis
from tests.kafka import Topic
from tests.sites import START_MS, assert_exact, exported, message, site_hits, users_with_lists, visits, wait_for

NO_JOBS = "--batch-interval-minutes", 0
HITS = visits("ann", "/a", "/b") + visits("bob", "/b", "/c") + visits("anon", "/d", start_ms=START_MS + 60_000)
EVENTS = [Forget("ann", 2 * START_MS), Merge("anon", "bob", START_MS)]


def users(store):
    return {user for user, *_ in exported(store, "hits")}


def has_read(store, topic, count):
    return sum(offset for name, offset in store.offsets().items() if name.startswith(f"{topic.name}:")) == count


def test_what_a_producer_says_outlives_a_wipe(start, topic, store):
    topic.produce(map(message, HITS))
    worker = start("worker", *NO_JOBS)
    with Publisher() as publisher:
        wait_for(lambda: has_read(store, topic, len(HITS)))
        publisher.forget("ann")
        Topic(topic.brokers, f"{topic.name}-control").produce(
            [b'{"forget": "bob", "time": 1e12}', b"[]"], key=b"k", partition=0
        )
        publisher.merge("anon", "bob")
    wait_for(lambda: users_with_lists(store) == {"bob"} and store.counters().get("rejected_control") == 2)
    assert_exact(store, HITS, events=EVENTS)
    assert "time must be Unix seconds" in worker.said()

    store.redis.call("FLUSHALL")
    wait_for(lambda: has_read(store, topic, len(HITS)))
    assert_exact(store, HITS, events=EVENTS)
    assert store.state().hits_added == 3, "the forgotten hits were never let in"


def test_without_kafka_commands_act_at_once_and_a_worker_publishes_it_later(pagetrail, start, topic, store):
    Path("hits").write_bytes(b"\n".join(map(message, HITS)))
    pagetrail("import", "hits")
    away = "--kafka-brokers", f"127.0.0.1:{free_port()}"
    assert json.loads(pagetrail("forget", "ann", "--json", *away).stdout) == {"users": 1, "hits": 2}
    pagetrail("merge", "anon", "bob", *away)
    assert "already merged into bob" in pagetrail("merge", "anon", "cy", *away, status=1).stderr
    assert_exact(store, HITS, events=EVENTS)
    assert users_with_lists(store) == {"bob"}

    topic.produce(map(message, HITS))
    worker, control = start("worker", *NO_JOBS), Topic(topic.brokers, f"{topic.name}-control")
    wait_for(lambda: store.offsets().get(f"{control.name}:0") == 2)
    control.delete()
    wait_for(lambda: store.counters().get("topics_made_anew") and store.offsets().get(f"{control.name}:0") == 2)
    assert "Filling it again" in worker.said() and len({record.key for record in control.records()}) == 2
    store.redis.call("FLUSHALL")
    wait_for(lambda: has_read(store, topic, len(HITS)))
    assert_exact(store, HITS, events=EVENTS)

    assert "no site named typo" in pagetrail("forget", "bob", "--site", "typo", status=1).stderr
    assert "not yet on Kafka" in pagetrail("forget", "bob", *away, status=1).stderr
    assert users(store) == set()


@pytest.fixture
def own_store(settings, monkeypatch):
    with private_redis() as url:
        monkeypatch.setenv("PAGETRAIL_REDIS_URL", url)
        yield RedisStore(settings.model_copy(update={"redis_url": url}))


def test_forgetting_and_a_shorter_retention_work_while_redis_is_full(pagetrail, start, topic, own_store, settings):
    store, hits = own_store, site_hits()
    topic.produce(map(message, hits))
    pagetrail("worker", "--until-idle")
    first, second, third, fourth, *_ = sorted({user for _, user, _ in exported(store, "neighbours")})
    store.redis.call("CONFIG", "SET", "maxmemory", 1)

    pagetrail("forget", first)
    assert first not in users(store) | users_with_lists(store) | {row[1] for row in exported(store, "neighbours")}
    with Publisher() as publisher:
        publisher.merge(third, fourth)
        worker = start("worker", "--retention-days", 2)
        wait_for(lambda: "is full" in worker.said())
        assert read_notes(store, [third])[third].link is None, "a merge alone waits for room"
        publisher.forget(second)
    wait_for(lambda: store.state().floor_ms and not store.backlog().sweeps and second not in users(store))
    wait_for(lambda: not store.departed() and users_with_lists(store) == users(store))
    events = [Forget(user, 2 * START_MS) for user in (first, second)] + [Merge(third, fourth, START_MS)]
    assert_exact(store, hits, settings.model_copy(update={"retention_days": 2}), events=events)
