"""Forgets and merges, as a function of the hits and of the events in their order."""

import json
from random import Random

import pytest

from batch import job
from batch.job import run_job
from pagetrail import Unavailable
from pagetrail.core.events import Forget, Merge
from pagetrail.core.notes import Note
from pagetrail.settings import Settings
from pagetrail.store.base import shard_of
from pagetrail.store.departures import drop_departed
from pagetrail.store.models import load_model
from pagetrail.store.redis_store import RedisStore
from pagetrail.store.squeezing import unsqueezed
from streamer.intake.loading import load
from streamer.writing import additions, commits, removals
from streamer.writing.identities import apply_events
from streamer.writing.pipeline import Pipeline
from tests.sites import (
    START_MS,
    assert_exact,
    awkward_hits,
    columns,
    disordered,
    exported,
    site_hits,
    users_with_lists,
    visits,
)

LATE_MS = 2 * START_MS


def apply(store, *events):
    apply_events(store, events, unannounced=False, check=lambda: None)


def random_events(random, hits, count):
    users = sorted({hit.user for hit in hits})
    return [
        Forget(random.choice(users), random.choice(hits).ms)
        if random.random() < 0.4
        else Merge(random.choice(users), random.choice(users), START_MS)
        for _ in range(count)
    ]


@pytest.mark.parametrize("seed", range(12))
def test_any_mix_of_hits_events_crashes_and_replays_gives_the_same_state(store_for, monkeypatch, seed):
    random = Random(seed)
    most, settings = random.choice([40, 10_000]), Settings(retention_days=random.choice([3, 10, 400]))
    monkeypatch.setattr(additions, "MAX_USER_HITS", most)
    monkeypatch.setattr(removals, "HITS_A_REMOVAL", random.choice([7, 2000]))
    monkeypatch.setattr(commits, "LEDGER_BYTES_A_COMMIT", random.choice([2000, 2**21]))
    hits = awkward_hits(random, users=random.choice([4, 9]), count=600)
    events, store = random_events(random, hits, 12), store_for(settings)
    pipelines, waiting, applied = [Pipeline(store, settings), Pipeline(store, settings)], disordered(hits, random), 0

    def crashing(committer, *arguments, real=commits.Committer.commit, **options):
        if random.random() < 0.1:
            raise Unavailable("crash")
        return real(committer, *arguments, **options)

    while waiting or applied < len(events):
        size, first, end = random.choice([5, 100]), random.randint(0, applied), applied + random.randint(0, 3)
        if waiting:
            random.choice(pipelines).add(columns(waiting[:size]), write_lists=random.random() < 0.3)
        if random.random() < 0.2:
            pipelines[0].expire()
        with monkeypatch.context() as patch:
            patch.setattr(commits.Committer, "commit", crashing)
            try:
                apply(store, *events[random.choice([first, applied]) : end])
                applied = min(end, len(events))
            except Unavailable:
                pass
        waiting = waiting[size:]
    pipelines[0].expire()
    pipelines[0].finish()
    assert_exact(store, hits, settings, most, events)
    assert users_with_lists(store) == {user for user, *_ in exported(store, "hits")}


def test_a_forgotten_user_can_come_back_but_their_old_hits_cannot(any_store):
    pipeline, old = Pipeline(any_store, Settings()), visits("u", "/a", "/b")
    pipeline.add(columns(old), True)
    apply(any_store, Forget("u", old[-1].ms))
    assert users_with_lists(any_store) == set()
    pipeline.add(columns([*old, *visits("u", "/c", start_ms=old[-1].ms + 1)]), True)
    assert [page for _, page, *_ in exported(any_store, "hits")] == ["/c"]


def test_forgetting_a_visitor_reaches_their_user_only_after_the_merge(any_store):
    Pipeline(any_store, Settings()).add(columns(visits("anon", "/a") + visits("u", "/b")), False)
    events = [Forget("anon", LATE_MS), Merge("anon", "u", LATE_MS)]
    apply(any_store, *events, *events)
    assert [row[:2] for row in exported(any_store, "hits")] == [("u", "/b")]
    apply(any_store, Forget("anon", LATE_MS + 1))
    assert exported(any_store, "hits") == []


def test_a_heavy_user_is_forgotten_in_small_commits(store, settings, monkeypatch):
    hits = [
        hit
        for day in range(100)
        for hit in visits("bot", *map(str, range(day, 10_000, 100)), start_ms=START_MS + day * 10**7)
    ]
    Pipeline(store, settings).add(columns(hits), False)
    [shard], sent = store.shards, []
    monkeypatch.setattr(shard, "commit", lambda commit, real=shard.commit: sent.append(commit) or real(commit))
    apply(store, Forget("bot", LATE_MS))
    assert store.state().hits == 0 and not store.redis.call("EXISTS", store.keys.chunks)
    assert max(sum(map(len, each.tails.values())) for each in sent) <= commits.LEDGER_BYTES_A_COMMIT
    assert max(len(each.pages) for each in sent) <= removals.HITS_A_REMOVAL


def test_a_merge_survives_the_loss_of_writes_in_the_users_shard_alone(settings):
    store, hits = RedisStore(settings), visits("anon", "/a", "/b") + visits("u2", "/c")
    Pipeline(store, settings.model_copy(update={"shards": 3})).add(columns(hits), False)
    assert shard_of(store, "anon") is not shard_of(store, "u2")
    pattern = shard_of(store, "u2").keys.meta.removesuffix("meta") + "*"
    snapshot = {key: store.redis.call("DUMP", key) for key in store.redis.call("KEYS", pattern)}
    merge = Merge("anon", "u2", START_MS)
    apply(store, merge)

    store.redis.call("DEL", *store.redis.call("KEYS", pattern))
    for key, value in snapshot.items():
        store.redis.call("RESTORE", key, 0, value)
    store.start_chain()
    apply(store, merge)
    assert_exact(store, hits, events=[merge])
    apply(store, Forget("u2", LATE_MS))
    assert store.redis.call("KEYS", "*:parked:anon") == []


def most_consulted(store):
    neighbours = [neighbour for _, neighbour, _ in exported(store, "neighbours")]
    return max(sorted(set(neighbours)), key=neighbours.count)


def test_a_forgotten_user_leaves_the_model_and_the_lists_that_they_voted_in(any_store):
    load([columns(site_hits())], any_store, Settings())
    user, before = most_consulted(any_store), exported(any_store, "neighbours")
    apply(any_store, Forget(user, LATE_MS))
    drop_departed(any_store)

    after = exported(any_store, "neighbours")
    assert json.dumps(user).encode() not in unsqueezed(any_store.read_model(any_store.state().model))
    assert after == [row for row in before if user not in row]
    stale = {each for shard in any_store.shards for each in shard.marked_users("stale", 10**6)}
    assert stale == {each for each, neighbour, _ in before if neighbour == user}
    assert any_store.departed() == {}

    Pipeline(any_store, Settings()).finish()
    any_store.add_departed([user])
    drop_departed(any_store)
    assert not any(shard.marked_users("stale", 9) for shard in any_store.shards)


def test_a_job_that_read_a_user_before_they_were_forgotten_does_not_publish_them(store, settings, monkeypatch):
    load([columns(site_hits())], store, settings)
    user = most_consulted(store)

    def learn(*arguments, real=job.learn_model):
        apply(store, Forget(user, LATE_MS))
        drop_departed(store)
        return real(*arguments)

    monkeypatch.setattr(job, "learn_model", learn)
    run_job(store, settings)
    assert "" in load_model(store).members and user not in load_model(store).members
    assert store.departed() == {}


def test_a_forget_that_is_published_after_a_later_merge_does_not_reach_the_user(any_store):
    Pipeline(any_store, Settings()).add(columns(visits("u", "/a")), False)
    apply(any_store, Merge("anon", "u", LATE_MS + 1), *Note(forgotten_ms=LATE_MS).events("anon"))
    Pipeline(any_store, Settings()).add(columns(visits("anon", "/b")), False)
    assert [row[:2] for row in exported(any_store, "hits")] == [("u", "/a")]


def test_a_user_takes_only_so_many_visitors(any_store, monkeypatch):
    monkeypatch.setattr("pagetrail.core.notes.MAX_VISITORS", 2)
    Pipeline(any_store, Settings()).add(columns([hit for name in "abc" for hit in visits(name, f"/{name}")]), False)
    merges = [Merge(name, "u", START_MS) for name in "abc"]
    apply(any_store, *merges, *merges)
    assert [row[:2] for row in exported(any_store, "hits")] == [("c", "/c"), ("u", "/a"), ("u", "/b")]
