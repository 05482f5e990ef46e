from random import Random

import pytest

from pagetrail import PagetrailError, Unavailable
from pagetrail.core.hits import page_ids
from pagetrail.settings import Settings
from pagetrail.store.ledger import TABLES, Tally
from pagetrail.store.redis_store import RedisStore
from scripts.redis_servers import single_redis
from streamer.intake.loading import load
from streamer.operations import respelling
from streamer.operations.recount import rebuild, verify
from streamer.writing.pipeline import Pipeline
from tests.sites import assert_exact, awkward_hits, columns, visits


@pytest.fixture
def hits(store, settings):
    hits = awkward_hits(Random(0))
    Pipeline(store, settings).add(columns(hits), False)
    assert verify(store, settings).problems == []
    return hits


@pytest.mark.parametrize("table", TABLES)
def test_verify_finds_a_wrong_table_and_rebuild_mends_it(store, settings, hits, table):
    store.redis.call("DEL", *store.redis.call("KEYS", f"{store.keys.tail}{table}:*")[:1])
    [problem] = verify(store, settings).problems
    assert problem.startswith(table)
    rebuild(store, settings)
    assert verify(store, settings).problems == []
    assert_exact(store, hits)


def test_verify_finds_lost_timelines_texts_and_page_hits(store, settings, hits):
    store.redis.call("HDEL", store.keys.texts, page_ids([hits[0].page]).tobytes())
    assert verify(store, settings).problems == ["texts of pages: 1 missing."]
    store.redis.call("HDEL", store.keys.heads, "u0")
    assert {problem.partition(":")[0] for problem in verify(store, settings).problems} >= {
        "hits",
        "hits of pages",
        "pairs",
    }


def test_other_counting_settings_need_a_rebuild(store, settings, hits):
    old, changed = Pipeline(store, settings), settings.model_copy(update={"gap_minutes": 5, "debounce_seconds": 0})
    with pytest.raises(PagetrailError, match="pagetrail rebuild"):
        Pipeline(store, changed)
    rebuild(store, changed)
    assert_exact(store, hits, changed)

    more = visits("late", "/a", "/b")
    with pytest.raises(Unavailable, match="settings have changed"):
        old.add(columns(more), False)
    Pipeline(store, settings).add(columns(more), False)
    assert_exact(store, hits + more, changed)


def test_nothing_is_committed_after_a_rebuild_that_died(store, settings, hits):
    store.shards[0].begin_rebuild(b"{}")
    with pytest.raises(Unavailable, match="did not finish"):
        Pipeline(store, settings).add(columns(visits("late", "/a")), False)
    assert verify(store, settings).problems == ["A rebuild did not finish."]


def test_a_rebuild_takes_hosts_off_stored_pages_and_can_be_finished_after_a_crash(settings, monkeypatch):
    random, hosts = Random(0), ["https://a.example", "http://B.example:8080", "http://intranet", ""]
    hits = awkward_hits(random, count=900) + visits("ids", "node.js/streams", "C#")
    hosted = [hit._replace(page=random.choice(hosts) * (hit.page[0] == "/") + hit.page) for hit in hits + hits[:300]]
    with_host, store = settings.model_copy(update={"keep_host": True, "shards": 2}), RedisStore(settings)
    cleaned = columns(hosted, with_host)
    load([cleaned], store, with_host)
    monkeypatch.setattr(respelling, "HITS_A_REMOVAL", 50)

    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(respelling, "fold_overgrown", lambda store: 1 / 0)
        rebuild(store, settings.model_copy(update={"keep_host": False}))
    rebuild(store, settings)
    Pipeline(store, settings).finish()
    assert_exact(store, hits)
    assert verify(store, settings).problems == [] and store.redis.call("KEYS", "*:page:*.example*") == []
    with pytest.raises(PagetrailError, match="restore a backup"):
        rebuild(store, settings.model_copy(update={"shards": 3}))


def test_a_rebuild_fails_if_redis_goes_back_in_the_middle_and_can_be_finished_when_it_is_full(monkeypatch):
    with single_redis() as server:
        settings, hits = Settings(redis_url=server.url), awkward_hits(Random(0))
        store, changed = RedisStore(settings), settings.model_copy(update={"gap_minutes": 0.1})
        Pipeline(store, settings).add(columns(hits), False)

        def replace(tally, shard, real=Tally.replace):
            snapshot = server.snapshot()
            real(tally, shard)
            server.restart(snapshot)

        with monkeypatch.context() as patch, pytest.raises(Unavailable):
            patch.setattr(Tally, "replace", replace)
            rebuild(store, changed)
        server.client.config_set("maxmemory", 1)
        rebuild(store, settings)
        assert_exact(store, hits, changed)
