"""The catalogue through the commands, its topic and running workers."""

import json
import time
from pathlib import Path

import pytest

from pagetrail.core.catalogue import HIDE, Entry
from pagetrail.errors import PagetrailError
from pagetrail.store.catalogue import read_catalogue
from pagetrail.store.redis_store import RedisStore
from scripts.servers import free_port
from streamer.commands import pages
from streamer.demo.private_redis import private_redis
from streamer.intake.loading import load
from streamer.operations.backups import backup, restore
from streamer.operations.cataloguing import change_catalogue
from streamer.operations.recount import rebuild
from streamer.operations.status import site_status
from tests.kafka import Topic
from tests.sites import columns, message, read_list, visits, wait_for

HITS = [hit for user in "abc" for hit in visits(user, "/a", "/b", "/c", "/cart")] + visits("new", "/rare")
SITEMAP = "<urlset>" + "".join(f"<url><loc>https://example.com/{page}</loc></url>" for page in "ab") + "</urlset>"


def listed(store, user="new"):
    return set(json.loads(read_list(store, user) or '{"pages": []}')["pages"])


@pytest.fixture
def cms(topic):
    return Topic(topic.brokers, f"{topic.name}-catalogue")


@pytest.fixture
def no_kafka(monkeypatch):
    monkeypatch.setenv("PAGETRAIL_KAFKA_BROKERS", f"127.0.0.1:{free_port()}")


def test_the_commands_with_neither_kafka_nor_a_worker(pagetrail, store, settings, no_kafka, capsys):
    load([columns(HITS)], store, settings)
    Path("pages.csv").write_text(
        "page,title,categories,hidden\n/a,=A,News > Sport,\n/b,B,,maybe\n/rare,Rare,,\n/cart,Cart,,\n/c,C,,yes\n"
    )
    loaded = pagetrail("pages", "load", "pages.csv", "--json")
    assert json.loads(loaded.stdout) == {"pages": 4, "changed": 4, "removed": 0, "skipped": 1, "private": 1}
    assert "pages.csv:3: skipped, hidden is 'maybe'" in loaded.stderr and "keeps /cart out" in loaded.stderr
    assert listed(store) == {"/a", "/b"} and listed(store, "a") == {"/rare"}

    pages.hide("https://example.com/a?utm_source=x", "/typo")
    assert capsys.readouterr().out == "Hid /a.\nHid /typo. It has no hits, so check its spelling.\n"
    pagetrail("pages", "load", "-", input=SITEMAP)
    assert listed(store) == {"/b"} and store.titles(["/a"]) == ["=A"]
    assert site_status(store, settings)["catalogue"] == {"entries": 6, "hidden": 3, "expired": 0}

    before = read_catalogue(store)
    Path("export").write_text(pagetrail("export", "catalogue").stdout)
    pages.remove(*before)
    assert read_catalogue(store) == {} and listed(store) == {"/a", "/b", "/c"} and listed(store, "a") == set()
    pages.load("export")
    assert read_catalogue(store) == before

    with pytest.raises(PagetrailError, match="Nothing was loaded"):
        pages.load("pages.csv", prune=True)
    Path("sitemap.xml").write_text(SITEMAP)
    pages.load("sitemap.xml", prune=True)
    pages.show("/a")
    assert read_catalogue(store).keys() == {"/a", "/b", "/c", "/typo"} and listed(store) == {"/a", "/b"}


def test_a_page_can_be_hidden_while_redis_is_full(settings, no_kafka, monkeypatch):
    with private_redis() as url:
        monkeypatch.setenv("PAGETRAIL_REDIS_URL", url)
        store = RedisStore(settings.model_copy(update={"redis_url": url}))
        load([columns(HITS)], store, settings)
        store.redis.call("CONFIG", "SET", "maxmemory", 1)
        pages.hide("/a")
        assert listed(store) == listed(store, None) == {"/b", "/c"}
        with pytest.raises(PagetrailError, match="is full"):
            pages.load("sitemap.xml")


def test_what_a_cms_and_the_commands_say_outlives_a_wipe(start, topic, cms, store):
    store.catalogue.put({"/b": Entry("Before Kafka")}, 1)
    # In one batch: with no job, a list does not learn of visitors whom another worker counts later.
    topic.produce(map(message, HITS), partition=0)
    workers = [start("worker", "--batch-interval-minutes", 0) for _ in range(2)]
    wait_for(lambda: listed(store) == {"/a", "/b", "/c"} and store.catalogue.positions())

    pages.hide("/a")
    cms.produce([b'{"title": "A"}', b"[]"], key=b"https://example.com/a")
    cms.produce([json.dumps({"title": "C", "expires": time.time() + 1}).encode()], key=b"/c")
    cms.produce([b'{"title": "Gone"}', None], key=b"/gone")
    wait_for(lambda: listed(store) == {"/b"} and store.catalogue.positions()[f"{cms.name}:0"][0] == 7)
    before = read_catalogue(store)
    assert {page: entry[::2] for page, entry in before.items()} == {
        "/a": ("A", True),
        "/b": ("Before Kafka", False),
        "/c": ("C", False),
    }
    assert store.counters()["rejected_catalogue"] == 1
    wait_for(lambda: any(f"offset 3 of {cms.name}: not a JSON object" in each.said() for each in workers))

    store.redis.call("FLUSHALL")
    wait_for(lambda: read_catalogue(store) == before and listed(store) == {"/b"})
    assert store.titles(["/a"]) == ["A"]


def test_a_backup_has_the_catalogue_and_the_topic_wins_over_it(topic, cms, store, settings):
    settings = settings.model_copy(update={"kafka_brokers": topic.brokers, "topic": topic.name})
    load([columns(HITS)], store, settings)
    store.catalogue.put({page: Entry("old") for page in ("/a", "/b", "/c")} | {HIDE + "/c": Entry(hidden=True)}, 1)
    backup(store, settings, "backup")
    store.redis.call("FLUSHALL")
    cms.produce([b'{"title": "new"}'], key=b"/a")
    cms.produce([None], key=b"/b")
    restore(RedisStore(settings), settings, "backup", without_kafka=False)
    assert read_catalogue(store) == {"/a": Entry("new"), "/c": Entry("old", hidden=True)}


def test_a_topic_that_was_made_anew_is_filled_again_and_what_it_has_wins(topic, cms, store, settings):
    settings = settings.model_copy(update={"kafka_brokers": topic.brokers})
    cms.produce([b"{}"], key=b"/a")
    change_catalogue(store, settings, lambda table: {"/a": Entry("old"), "/b": Entry("old")})
    cms.delete()
    cms.produce([b'{"title": "new"}'] * 5, key=b"/a")
    for _ in range(2):
        change_catalogue(store, settings, lambda table: {})
        assert read_catalogue(store) == {"/a": Entry("new"), "/b": Entry("old")}
        store.redis.call("FLUSHALL")


def test_a_message_that_compaction_took_is_no_sign_of_another_topic(topic, cms, store, settings):
    settings = settings.model_copy(update={"kafka_brokers": topic.brokers})
    # A transaction's marker leaves a gap in the offsets, as compaction does.
    cms.produce([b"{}"], key=b"/a", partition=0, transactional_id=cms.name)
    cms.produce([b"{}"], key=b"/b", partition=0)
    store.redis.call("HSET", store.keys.catalogue_offsets, f"{cms.name}:0", "2 1:0:0")
    change_catalogue(store, settings, lambda table: {})
    assert read_catalogue(store).keys() == {"/b"} and "topics_made_anew" not in store.counters()


def test_a_rebuild_respells_the_catalogue_and_a_replay_gives_the_same(topic, store, settings):
    settings = settings.model_copy(update={"kafka_brokers": topic.brokers, "topic": topic.name})
    topic.produce([])
    load([columns(HITS)], store, settings)
    entries = {"/A": Entry("A"), "/a": Entry(categories=("news",)), HIDE + "/B": Entry(hidden=True)}
    change_catalogue(store, settings, lambda table: entries)
    settings = settings.model_copy(update={"ignore_case": True})
    rebuild(store, settings)
    expected = {"/a": Entry("A", ("news",)), "/b": Entry(hidden=True)}
    assert read_catalogue(store) == expected and store.titles(["/a", "/A"]) == ["A", ""]
    change_catalogue(store, settings, lambda table: {})
    store.redis.call("FLUSHALL")
    change_catalogue(store, settings, lambda table: {})
    assert read_catalogue(store) == expected
