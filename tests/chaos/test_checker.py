import json
from random import Random

import pytest

from chaos.checker import differences, expected_of, hits_in, list_problem
from chaos.traffic import VISITS_A_DAY, Traffic
from pagetrail.settings import Settings
from streamer.intake.loading import load
from tests import slow
from tests.sites import START_MS, columns, exported, message, read_list, visits
from tests.slow import DAY_MS, Hit

TODAY_MS = START_MS + 9 * DAY_MS
# Three groups that keep to their own pages, so that everyone has something left to read.
CROWD = [
    hit for user in range(12) for hit in visits(f"u{user}", f"/a{user % 3}", f"/b{user % 3}", start_ms=TODAY_MS + user)
]
EXPIRED = [Hit("u0", "/old", START_MS)]
FORGOTTEN = [Hit("gone", "/a0", TODAY_MS)]
ANONYMOUS = [Hit("anon", "/a1", TODAY_MS - DAY_MS)]
MERGED = [Hit("u0", "/a1", TODAY_MS - DAY_MS)]
EVENTS = [{"forget": "gone", "time": TODAY_MS / 1000}, {"merge": "anon", "into": "u0", "time": 0}]
EXPECTED = expected_of(CROWD + EXPIRED + FORGOTTEN + ANONYMOUS, EVENTS, retention_days=2)
RIGHT = CROWD + MERGED


def wrong_tables(store, expected=EXPECTED):
    return {difference.partition(":")[0] for difference in differences(store, expected)}


@pytest.fixture
def right_store(store, settings):
    load([columns(RIGHT)], store, settings)
    assert differences(store, EXPECTED) == []
    return store


@pytest.mark.parametrize(
    ("hits", "tables"),
    [
        pytest.param(RIGHT[1:], {"hits", "totals", "sessions", "count of pairs", "count of steps"}, id="a lost hit"),
        pytest.param([*RIGHT, Hit("u1", "/b1", TODAY_MS, 404)], {"hits", "totals"}, id="an extra failed hit"),
        pytest.param([RIGHT[0]._replace(status=500), *RIGHT[1:]], {"hits", "count of visitors"}, id="a wrong status"),
        pytest.param(RIGHT + FORGOTTEN, {"hits", "user lists", "count of views"}, id="a forgotten user's hit"),
        pytest.param(RIGHT + EXPIRED, {"hits", "count of sessions"}, id="an expired hit"),
        pytest.param(CROWD + ANONYMOUS, {"hits", "sessions", "user lists"}, id="an unmerged visitor"),
    ],
)
def test_wrong_hits_are_found(store, settings, hits, tables):
    load([columns(hits)], store, settings)
    assert wrong_tables(store) >= tables


@pytest.mark.parametrize("table", EXPECTED.counts)
def test_a_count_that_is_off_by_one_is_found(right_store, table):
    counts = EXPECTED.counts[table].copy()
    counts[min(counts)] += 1
    expected = EXPECTED._replace(counts=EXPECTED.counts | {table: counts})
    assert wrong_tables(right_store, expected) == {f"count of {table}"}


@pytest.mark.parametrize(
    ("key", "change", "words"),
    [
        ("user:u1", {"time": TODAY_MS / 1000}, "that of u1 has the time"),
        ("user:u1", {"pages": ["/a1"], "scores": [1], "reasons": ["popular"]}, "that of u1 has the visited ['/a1']"),
        ("user:u1", None, "that of u1 is not a list"),
        ("user:gone", {}, "that of gone outlives their hits"),
        ("user:anon", {}, "that of anon outlives their hits"),
        ("page:/old", {}, "that of /old outlives its hits"),
        ("trending", {"pages": []}, "trending: it is empty"),
    ],
)
def test_a_wrong_list_is_found(right_store, settings, key, change, words):
    if change is None:
        right_store.redis.call("DEL", f"{settings.site}:{key}")
    else:
        body = json.dumps(json.loads(read_list(right_store, "u1")) | change)
        right_store.redis.call("SET", f"{settings.site}:{key}", body)
    [difference] = differences(right_store, EXPECTED)
    assert words in difference


@pytest.mark.parametrize(
    ("pages", "scores", "words"),
    [(["/a", "/a"], [2, 1], "malformed"), (["/a", ""], [2, 1], "malformed"), (["/a", "/b"], [1, 2], "best first")],
)
def test_a_list_must_be_fit_to_show(pages, scores, words):
    assert words in list_problem(json.dumps({"pages": pages, "scores": scores, "reasons": ["rules", "popular"]}))


def test_a_forgotten_neighbour_is_found(store, settings):
    traffic = Traffic(Random(1))
    hits = hits_in(value for _ in range(3 * VISITS_A_DAY) for _, value in traffic.step().messages)
    load([columns(hits)], store, Settings(**settings.model_dump(exclude_unset=True), min_clusters=4))
    assert differences(store, expected_of(hits, [], 400)) == []
    forget = {"forget": exported(store, "neighbours")[0][1], "time": START_MS / 1000}
    assert "neighbours" in wrong_tables(store, expected_of(hits, [forget], 400))


def test_unreadable_messages_are_no_hits():
    hit = Hit("u1", "/a", START_MS, 404)
    assert hits_in([b"", b"[1]", b'{"user": "u1"}', message(hit._replace(ms=2**42)), message(hit)]) == [hit]


def forget(name, ms):
    return {"forget": name, "time": ms / 1000}


def merge(visitor, user):
    return {"merge": visitor, "into": user, "time": 0}


@pytest.mark.parametrize(
    ("events", "owners"),
    [
        pytest.param([forget("b", 2)], "a-c", id="up to and including its time"),
        pytest.param([forget("b", 1)], "abc", id="not later hits"),
        pytest.param([merge("a", "b"), merge("a", "c")], "bbc", id="the first link wins"),
        pytest.param([merge("a", "b"), merge("b", "c")], "bbc", id="a target is not merged"),
        pytest.param([merge("a", "b"), merge("c", "a")], "bbc", id="a visitor is no target"),
        pytest.param([forget("b", 1), merge("a", "b")], "-bc", id="a user's forget covers visitors"),
        pytest.param([merge("a", "b"), forget("a", 2)], "--c", id="a linked visitor's covers the user"),
        pytest.param([forget("a", 2), merge("a", "b"), forget("a", 2)], "-bc", id="but not as a repeat"),
    ],
)
def test_forgets_and_merges_decide_the_owners(events, owners):
    hits = [Hit("a", "/", 1), Hit("b", "/", 2), Hit("c", "/", 3)]
    owner_at = {hit.ms: hit.user for hit in slow.surviving(hits, events, retention_days=1)}
    assert "".join(owner_at.get(hit.ms, "-") for hit in hits) == owners


def test_retention_counts_days_with_any_hit():
    hits = [Hit("a", "/", DAY_MS - 1), Hit("a", "/", DAY_MS), Hit("gone", "/", 50 * DAY_MS, 500)]
    assert slow.surviving(hits, [forget("gone", 50 * DAY_MS)], retention_days=2) == [hits[1]]
