"""Real workers, between a real Kafka and a real Redis."""

import json
import signal
from random import Random
from urllib.request import urlopen

import pytest

from pagetrail import Publisher
from pagetrail.store.leases import HOLD, leased
from scripts.servers import free_port
from streamer.intake.loading import load
from tests.sites import (
    START_MS,
    assert_exact,
    awkward_hits,
    columns,
    disordered,
    message,
    read_list,
    site_hits,
    visits,
    wait_for,
)
from tests.slow import Hit

NO_JOBS = "--batch-interval-minutes", 0


def consumed(store):
    return sum(store.offsets().values())


def test_from_a_file_to_a_list_that_follows_the_next_hit(pagetrail, start, topic, store, settings):
    hits, port = site_hits(), free_port()
    pagetrail("publish", "-", input=b"\n".join(map(message, hits)).decode())
    worker = start("worker", "--metrics-port", port)
    wait_for(
        lambda: (
            store.state().job.hits_added > len(hits) / 2 and consumed(store) == len(hits) and not any(store.backlog())
        )
    )
    assert_exact(store, hits)
    lists = {user: json.loads(read_list(store, user)) for user in {hit.user for hit in hits}}
    assert {reason for each in lists.values() for reason in each["reasons"]} >= {"rules", "neighbours"}

    user, best = hits[-1].user, lists[hits[-1].user]["pages"][0]
    with Publisher() as publisher:
        publisher.hit(user, best, hits[-1].ms + 60_000)
        wait_for(lambda: json.loads(read_list(store, user))["time"] == (hits[-1].ms + 60_000) / 1000)
    assert best not in json.loads(read_list(store, user))["pages"]

    assert urlopen(f"http://127.0.0.1:{port}/readyz").status == 200
    wait_for(lambda: topic.committed(settings.site) == len(hits) + 1)
    worker.send_signal(signal.SIGTERM)
    assert worker.wait(20) == 0


def test_two_workers_of_which_one_is_killed_midway(start, topic, store, settings):
    random = Random(0)
    hits = site_hits(40_000) + [hit._replace(user="odd-" + hit.user) for hit in awkward_hits(random, count=2000)]
    messages = list(map(message, disordered(hits, random)))
    workers = [start("worker"), start("worker")]
    wait_for(lambda: all("Reading" in worker.said() for worker in workers))
    topic.produce(messages[:2000])
    wait_for(lambda: consumed(store) == 2000 and topic.readers(settings.site) == 2)

    # The hold lets a backlog build up, so that both are in the middle of it when one dies.
    with leased(store, HOLD):
        topic.produce(messages[2000:], compression_type="zstd")
    before = store.state().hits
    wait_for(lambda: store.state().hits > before + 3000)
    workers[0].kill()
    assert consumed(store) < len(messages)

    wait_for(lambda: consumed(store) == len(messages) and not store.backlog().dirty_users)
    assert_exact(store, hits)
    last = {hit.user: hit.ms for hit in sorted(hits, key=lambda hit: hit.ms)}
    assert all(json.loads(read_list(store, user))["time"] == ms / 1000 for user, ms in last.items())


def test_a_burst_does_not_put_lists_off(start, topic, store):
    hits = [Hit(f"u{user}", f"/{user % 50}", START_MS) for user in range(30_000)]
    start("worker", *NO_JOBS)
    topic.produce([message(hits[0])], partition=0)
    wait_for(lambda: read_list(store, "u0"))
    # A transaction's messages can all be read at the same moment.
    topic.produce(map(message, hits), partition=0, transactional_id=topic.name)
    wait_for(lambda: consumed(store) > len(hits))
    assert store.backlog().dirty_users == 0


def test_a_running_worker_reads_everything_again_after_redis_is_wiped(start, topic, store, settings):
    hits = awkward_hits(Random(1))
    topic.produce(map(message, hits))
    worker = start("worker", *NO_JOBS)
    wait_for(lambda: consumed(store) == len(hits))
    store.redis.call("FLUSHALL")
    wait_for(lambda: consumed(store) == len(hits))
    assert_exact(store, hits)
    assert "lost recent writes" in worker.said()


def test_bad_messages_become_dead_letters_and_their_neighbours_are_kept(pagetrail, topic, store):
    bad = {
        b'{"user": "u", "ip": "192.0.2.7", "page": ': "not valid JSON",
        b'{"user": "u", "time": 1735689600}': "page is missing",
        b'{"user": "", "page": "/a"}': "user is empty",
        b'{"user": "u", "page": "/a", "time": 99999999999}': "in the future",
        b'{"user": "u", "page": "/a", "time": -1}': "since 1990",
        b"\xff" * 200_000: "longer than",
        None: "empty",
    }
    good = visits("u", *(f"/{step}" for step in range(len(bad))))
    topic.produce([each for pair in zip(map(message, good), bad) for each in pair], partition=0)
    topic.produce([b'{"user": 7, "page": 8}'], timestamp_ms=START_MS)
    pagetrail("worker", "--until-idle", *NO_JOBS)

    assert_exact(store, [*good, Hit("7", "8", START_MS)])
    letters = [json.loads(record.value) for record in topic.records("-dead-letters")]
    assert [letter["offset"] for letter in letters] == list(range(1, 2 * len(bad), 2))
    assert all(cause in letter["reason"] for cause, letter in zip(bad.values(), letters))
    assert letters[0]["message"] == '{"user": "u", "ip": "", "page": '
    status = json.loads(pagetrail("status", "--json").stdout)
    assert (status["lag"], sum(status["rejects"].values()), status["rejects"]["time_ahead"]) == (0, len(bad), 1)


def test_offsets_are_held_while_nearly_all_messages_fail(pagetrail, topic, store):
    topic.produce([b'{"who": "u", "url": "/a"}'] * 150, partition=0)
    said = pagetrail("worker", "--until-idle", status=1).stderr
    assert "Nearly all" in said and "user is missing" in said
    assert consumed(store) == 0

    topic.produce(map(message, visits("u", *"abcdef")), partition=0)
    pagetrail("worker", "--until-idle", *NO_JOBS)
    assert consumed(store) == 156


def test_until_idle_skips_aborted_hits_and_ends_with_a_model_and_lists(pagetrail, topic, store):
    hits = site_hits(3000)
    topic.produce(map(message, hits), transactional_id=topic.name)
    topic.produce(map(message, visits("aborted", "/a", "/b")), abort=True, transactional_id=topic.name)
    pagetrail("worker", "--until-idle")
    assert_exact(store, hits)
    assert store.state().job.hits_added == len(hits)
    assert not any(store.backlog())


def test_a_watcher_takes_the_jobs_that_workers_trigger(start, topic, store):
    watcher = start("batch", "--watch")
    wait_for(lambda: "Waiting" in watcher.said())
    topic.produce(map(message, site_hits(3000)))
    worker = start("worker")
    wait_for(lambda: "A new model serves" in watcher.said())
    assert "model" not in worker.said()


@pytest.mark.parametrize("new_hits", [3, 5, 9])
def test_a_topic_that_was_made_anew_is_read_from_its_start(pagetrail, topic, store, new_hits):
    old, new = visits("old", *"abcde"), visits("new", *"abcdefghi"[:new_hits])
    topic.produce(map(message, old), partition=0)
    pagetrail("worker", "--until-idle", *NO_JOBS)
    topic.delete()
    topic.produce(map(message, new), partition=0)
    assert "not the partition that was read before" in pagetrail("worker", "--until-idle", *NO_JOBS).stderr
    assert_exact(store, old + new)
    assert "Stopped after 0 hits" in pagetrail("worker", "--until-idle", *NO_JOBS).stderr


@pytest.mark.parametrize("new_hits", [3, 9])
def test_a_running_worker_notices_a_topic_that_was_made_anew(start, topic, store, new_hits):
    old, new = visits("old", *"abcde"), visits("new", *"abcdefghi"[:new_hits])
    topic.produce(map(message, old), partition=0)
    worker = start("worker", *NO_JOBS)
    wait_for(lambda: consumed(store) == len(old))
    worker.send_signal(signal.SIGSTOP)
    topic.delete()
    topic.produce(map(message, new), partition=0)
    worker.send_signal(signal.SIGCONT)
    wait_for(lambda: store.state().hits == len(old + new))
    assert_exact(store, old + new)
    assert store.counters() == {"topics_made_anew": 1} and "not the partition that was read" in worker.said()


def test_hits_that_neither_redis_nor_kafka_has_are_named_and_counted(start, topic, store, settings):
    hits = visits("u", *"abcdefgh")
    topic.produce(map(message, hits), partition=0)
    topic.drop_before(2)
    worker = start("worker", *NO_JOBS)
    wait_for(lambda: topic.committed(settings.site) == len(hits))
    assert store.counters() == {}, "a new site has lost nothing"

    topic.drop_before(5)
    store.redis.call("FLUSHALL")
    wait_for(lambda: consumed(store) == len(hits))
    assert_exact(store, hits[5:])
    assert store.counters() == {"lost_messages": 5} and "no longer has 5 messages" in worker.said()


def test_until_idle_exits_although_hits_keep_coming(start, topic, store):
    with Publisher() as publisher:
        publisher.hit("first", "/a")
        publisher.flush()
        worker = start("worker", "--until-idle", *NO_JOBS)
        wait_for(lambda: publisher.hit("later", "/a") or worker.poll() is not None)
    assert worker.poll() == 0 and store.read_records(["first"]) != [b""]


def test_a_page_that_starts_to_draw_visits_is_in_lists_with_no_batch_job_between(start, topic, store, settings):
    hits = site_hits()
    load([columns(hits)], store, settings)
    model, now_ms, leading = store.state().model, hits[-1].ms, json.loads(read_list(store, None))["pages"][0]
    start("worker", "--batch-interval-minutes", 0)
    with Publisher() as publisher:
        for reader in range(40):
            publisher.hit(f"reader-{reader}", leading, now_ms + 1000 * reader)
            publisher.hit(f"reader-{reader}", "/world/just-in", now_ms + 1000 * reader + 20_000)
        wait_for(lambda: "/world/just-in" in json.loads(read_list(store, None))["pages"])
        publisher.hit("late", leading, now_ms + 70_000)
        wait_for(lambda: "time" in json.loads(read_list(store, "late")))
    assert "/world/just-in" in json.loads(read_list(store, "late"))["pages"][:3]
    assert store.state().model == model
