import gzip
import json
from pathlib import Path
from random import Random

import pytest

from pagetrail import PagetrailError
from pagetrail.core.events import Forget, Merge
from pagetrail.settings import Settings
from pagetrail.store.redis_store import RedisStore
from pagetrail.store.site import with_recorded
from scripts.servers import free_port
from streamer.intake.loading import load
from streamer.operations.backups import backup, restore
from streamer.operations.telling import apply_directly
from tests.sites import (
    START_MS,
    assert_exact,
    awkward_hits,
    columns,
    exported,
    message,
    site_hits,
    users_with_lists,
    visits,
)

# As the first release wrote it. Every later one must read it.
FORMAT_1 = b"""\
{"pagetrail_backup":1,"site":"shop","settings":{"gap_minutes":5.0,"retention_days":9},"changed_ms":5,\
"floor_ms":1735603200000,"newest_ms":1735689610000,"days":[20089],"hosts":[],"secret_fingerprints":[],\
"positions":{"hits:0":[7,"6:1:2"]}}
{"forget":"ann","time":1735689700.0,"alone":true}
{"merge":"anon","into":"bob","time":1735689700.0}
{"catalogue":{"/a":["A",["news"],false,null],"hide:/b":["",[],true,null]}}
{"listed":true,"users":["bob"],"pages":["/a","/b"],"user":[0,0],"page":[1,0],"time":[1735689600000,1735689610000],\
"status":[1,0]}
{"end":5}
"""


def test_format_1(store, settings):
    Path("backup").write_bytes(gzip.compress(FORMAT_1))
    for _ in range(2):
        restore(store, settings, "backup", without_kafka=True)
    load([columns(visits("ann", "/a") + visits("anon", "/c"))], store, settings)
    assert exported(store, "hits") == [
        ("bob", "/b", 1735689600, 404),
        ("bob", "/c", 1735689600, 200),
        ("bob", "/a", 1735689610, 200),
    ]
    assert (store.titles(["/a"]), store.positions()) == (["A"], {"hits:0": (7, "6:1:2")})
    assert exported(store, "catalogue") == [("/a", "A", ["news"], False, None), ("/b", "", [], True, None)]
    assert (with_recorded(settings, store.state()).gap_minutes, store.state().floor_ms) == (5, 1735603200000)


def test_a_restored_site_is_the_same_also_with_other_shards_on_a_cluster(store, settings, cluster):
    hits, given = (
        awkward_hits(Random(0), users=9, count=2000),
        {"retention_days": 9, "gap_minutes": 5, "list_length": 3},
    )
    events = [
        Forget("u1", hits[900].ms),
        Merge("u1", "u2", START_MS),
        Merge("u3", "u2", START_MS),
        Forget("u4", 2 * START_MS),
    ]
    load([columns(hits)], store, settings.model_copy(update=given))
    apply_directly(store, events)
    load([], store, settings)
    store.redis.call("DEL", store.keys.user_list + min(users_with_lists(store)))
    assert backup(store, settings, "backup") == store.state().hits
    assert Path("backup").stat().st_mode & 0o777 == 0o600

    there = settings.model_copy(update={"redis_url": cluster.url, "shards": 3})
    other = RedisStore(there)
    for _ in range(2):
        restore(other, there, "backup", without_kafka=True)
    load([], other, there)
    assert users_with_lists(other) == users_with_lists(store) != {user for user, *_ in exported(store, "hits")}
    assert len(other.shards) == 3 and other.state().recorded[1:] == store.state().recorded[1:]
    load([columns(hits)], other, there)
    assert_exact(other, hits, Settings(**given), events=events)


def test_a_user_who_was_forgotten_after_the_backup_stays_forgotten(pagetrail, topic, store, settings):
    hits, later = site_hits(2000), visits("later", "/a")
    topic.produce(map(message, hits))
    pagetrail("worker", "--until-idle")
    pagetrail("backup", "backup")
    pagetrail("forget", hits[0].user)
    topic.produce(map(message, later))
    store.redis.call("FLUSHALL")

    away = "--kafka-brokers", f"127.0.0.1:{free_port()}"
    assert "--without-kafka" in pagetrail("restore", "backup", *away, status=1).stderr
    assert store.redis.call("DBSIZE") == 0
    with Path("backup").open("rb") as piped:
        pagetrail("restore", stdin=piped)
    assert store.state().model and json.loads(pagetrail("status", "--json").stdout)["lag"] == 1
    assert "Stopped after 1 hits" in pagetrail("worker", "--until-idle").stderr
    events = [Forget(hits[0].user, 2 * START_MS)]
    assert_exact(store, hits + later, events=events)

    pagetrail("restore", "backup", "--site", "copy")
    assert_exact(RedisStore(settings.model_copy(update={"site": "copy"})), hits, events=events)


@pytest.mark.parametrize(
    ("damaged", "cause"),
    [
        (gzip.compress(FORMAT_1)[:-30], "Cannot read backup"),
        (FORMAT_1.replace(b'{"end":5}\n', b""), "end is missing"),
        (FORMAT_1.replace(b'{"forget":"ann","time":1735689700.0,"alone":true}\n', b""), "lines are missing"),
        (FORMAT_1.replace(b'"page":[1,0]', b'"page":[2,0]'), "at line 5: its hits are out of range"),
        (FORMAT_1.replace(b'backup":1', b'backup":2'), "format 2"),
        (b"user,page,time\n", "pagetrail import"),
    ],
)
def test_a_damaged_backup_is_refused_before_anything_is_written(store, settings, damaged, cause):
    Path("backup").write_bytes(damaged)
    with pytest.raises(PagetrailError, match=cause):
        restore(store, settings, "backup", without_kafka=True)
    assert store.redis.call("KEYS", f"{settings.site}:*") == []


def test_hosts_are_not_restored_into_a_site_without(store, settings):
    Path("backup").write_bytes(FORMAT_1.replace(b'"gap_minutes":5.0', b'"keep_host":true'))
    with pytest.raises(PagetrailError, match="--no-keep-host"):
        restore(store, settings.model_copy(update={"keep_host": False}), "backup", without_kafka=True)


def test_another_sites_backup_goes_only_into_an_empty_site(store, settings):
    Path("backup").write_bytes(FORMAT_1)
    load([columns(visits("ann", "/a"))], store, settings)
    with pytest.raises(PagetrailError, match="of the site shop"):
        restore(store, settings, "backup", without_kafka=True)
    assert_exact(store, visits("ann", "/a"))


def test_a_backup_that_fails_leaves_the_earlier_one(store, settings):
    Path("backup").write_text("earlier")
    with pytest.raises(PagetrailError, match="no site named"):
        backup(store, settings, "backup")
    assert [(path.name, path.read_text()) for path in Path().iterdir()] == [("backup", "earlier")]
