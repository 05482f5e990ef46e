"""Redis with TLS and ACLs, under Sentinel, and as a Cluster."""

import json
from pathlib import Path

import pytest

from pagetrail import PagetrailError, Recommender, Unavailable
from pagetrail.settings import Settings
from pagetrail.store import outbox
from pagetrail.store.base import shard_of
from pagetrail.store.connection import Connection
from pagetrail.store.redis_store import RedisStore
from scripts.certificates import make_certificates
from scripts.redis_servers import cluster_redis, sentinel_redis, single_redis
from scripts.servers import free_port
from streamer.intake.loading import load
from streamer.service.relisting import follow_servers
from streamer.writing.pipeline import Pipeline
from tests.sites import assert_exact, columns, message, read_list, site_hits, users_with_lists, visits, wait_for

MANUAL = Path(__file__).parents[2] / "docs" / "redis.md"


@pytest.mark.parametrize(
    ("url", "advice"),
    [
        ("redis://:sec/ret@host", "%2F"),
        ("redis://ann:123?secret@host", "%3F"),
        ("redis://:sec#ret@host", "%23"),
        ("redis://host:secret", "not of the form"),
        ("redis://host/secret", "not of the form"),
        ("redis://host?secret=1", "unknown option"),
        ("redis://:secret@host?ssl_ca_certs=ca.pem", "rediss"),
        ("redis+sentinel://:secret@host", "primary-name"),
    ],
)
def test_a_url_that_cannot_be_read_is_refused_without_quoting_it(url, advice):
    with pytest.raises(PagetrailError, match=advice) as refusal:
        Connection(url)
    assert "sec" not in str(refusal.value)


def test_tls_with_the_rights_that_the_manual_names(pagetrail, topic, settings, tmp_path, monkeypatch):
    files, port = make_certificates(tmp_path), free_port()
    tls = ["--tls-port", port, "--tls-cert-file", files.server_cert, "--tls-key-file", files.server_key]
    with single_redis(*tls, "--tls-ca-cert-file", files.ca) as server:
        for line in MANUAL.read_text().replace("pagetrail:", f"{settings.site}:").splitlines():
            if line.startswith("ACL SETUSER"):
                server.client.execute_command(*line.replace(">...", ">s3/cr@t").split())

        def url(user="pagetrail", password="s3%2Fcr%40t", options=f"ssl_ca_certs={files.ca}&"):
            return f"rediss://{user}:{password}@localhost:{port}?{options}ssl_certfile={files.client_cert}&ssl_keyfile={files.client_key}"

        hits = site_hits(2000)
        topic.produce(map(message, hits))
        monkeypatch.setenv("PAGETRAIL_REDIS_URL", url())
        for command in ["worker", "--until-idle"], ["backup", "b"], ["rebuild"], ["restore", "b"], ["status"]:
            pagetrail(*command)
        assert_exact(RedisStore(settings.model_copy(update={"redis_url": url()})), hits)
        pagetrail("forget", hits[0].user, "--retention-days", 1)
        with Recommender(url("reader")) as recommender:
            assert recommender.recommend(hits[-1].user) and recommender.recommend(hits[-1].user, pages=[hits[0].page])
        assert server.client.acl_log() == []

        for wrong, cause in (
            (url(password="s3cret"), "refused the login"),
            (url(options=""), "certificate verify"),
            (url("reader"), "permission"),
        ):
            [line] = pagetrail("batch", "--redis-url", wrong, status=1).stderr.splitlines()
            assert cause in line and "s3" not in line


def test_a_worker_and_a_reader_follow_a_failover_that_loses_writes(start, topic, settings):
    hits = site_hits(3000)
    with sentinel_redis() as pair, Recommender(pair.url) as recommender:
        store = RedisStore(settings.model_copy(update={"redis_url": pair.url}))
        topic.produce(map(message, hits[:2000]))
        worker = start("worker", "--redis-url", pair.url, "--batch-interval-minutes", 0)
        wait_for(lambda: sum(store.offsets().values()) == 2000 and recommender.recommend("stranger"))
        pair.cut_replication()
        topic.produce(map(message, hits[2000:]))
        wait_for(lambda: sum(store.offsets().values()) == 3000)
        pair.fail_over(crash=True)

        assert recommender.recommend("stranger")
        store = RedisStore(settings.model_copy(update={"redis_url": pair.url}))
        wait_for(lambda: sum(store.offsets().values()) == 3000)
        assert_exact(store, hits)
        assert "Going back to the stored offsets" in worker.said()
        with pytest.raises(PagetrailError, match=r"redis\+sentinel"):
            Connection(pair.sentinel.url).call("PING")
        with pytest.raises(Unavailable, match="no Sentinel names a primary"):
            Connection(pair.url + "-misspelt").call("PING")


def on_cluster(cluster, settings):
    settings = settings.model_copy(update={"redis_url": cluster.nodes[1].url, "shards": 3, "min_visitors": 1})
    return RedisStore(settings), settings


def test_a_worker_on_a_cluster_goes_on_while_slots_move(start, topic, cluster, settings):
    (store, settings), hits = on_cluster(cluster, settings), site_hits(4000)
    topic.produce(map(message, hits[:2000]))
    start("worker", "--redis-url", settings.redis_url, "--shards", 3)
    wait_for(lambda: sum(store.offsets().values()) == 2000)
    assert len({cluster.owner_of(cluster.slot_of(shard.keys.meta)) for shard in store.shards}) == 3

    user, recommender = hits[-1].user, Recommender(settings.redis_url)

    def halfway():
        topic.produce(map(message, hits[2000:]))
        recommender._fresh_until = 0
        assert recommender.recommend(user) and recommender.recommend(user, pages=[hits[0].page])

    wait_for(lambda: recommender.recommend(user) and recommender.recommend(pages=[hits[0].page]))
    cluster.move_slot(cluster.slot_of(store.keys.user_list + user))
    cluster.move_slot(cluster.slot_of(shard_of(store, user).keys.meta), halfway)
    wait_for(lambda: sum(store.offsets().values()) == 4000 and not any(store.backlog()))
    assert_exact(store, hits)
    assert users_with_lists(store) == {hit.user for hit in hits}
    assert json.loads(read_list(store, user))["time"] == hits[-1].ms / 1000


def test_a_courier_that_wakes_from_a_pause_cannot_put_an_old_list_over_a_new_one(cluster, settings, monkeypatch):
    store, settings = on_cluster(cluster, settings)
    pipeline, hits, real = Pipeline(store, settings), visits("u", "/a", "/b"), outbox._put
    monkeypatch.setattr(outbox, "_LEASE_SECONDS", 2)

    def paused(*arguments):
        monkeypatch.setattr(outbox, "_put", real)
        Pipeline(RedisStore(settings), settings).add(columns(hits), write_lists=True)
        assert read_list(store, "u") is None
        store.deliver_lists(wait=True)
        real(*arguments)

    monkeypatch.setattr(outbox, "_put", paused)
    with pytest.raises(Unavailable, match="too late"):
        pipeline.add(columns(hits[:1]), write_lists=True)
    assert json.loads(read_list(store, "u"))["time"] == hits[1].ms / 1000


def test_lists_are_mended_after_one_node_is_set_back():
    with cluster_redis() as cluster:
        settings = Settings(redis_url=cluster.url, retention_days=1, min_visitors=1)
        store, node = RedisStore(settings), cluster.nodes[0]
        assert cluster.owner_of(cluster.slot_of(store.keys.meta)) is not node
        old, new = (
            [hit for user in range(20) for hit in visits(f"{age}{user}", f"/{age}{user}", start_ms=ms)]
            for age, ms in (("old", 10**12), ("new", 11 * 10**11))
        )
        load([columns(old)], store, settings)
        follow_servers(store)
        snapshot = node.snapshot()
        load([columns(new)], store, settings)
        node.restart(snapshot)
        cluster.wait_until_whole()

        store = RedisStore(settings)
        assert any(user.startswith("old") for user in users_with_lists(store))
        follow_servers(store)
        Pipeline(store, settings).finish()
        assert users_with_lists(store) == {hit.user for hit in new}
        assert {page for pages in store.scan_lists(store.keys.page_list) for page in pages} == {hit.page for hit in new}
