import pytest

from scripts.redis_servers import single_redis
from scripts.servers import free_port, kafka_broker
from tests.kafka import Topic
from tests.serving import serving
from tests.sites import wait_for

HITS = [{"user": user, "page": page} for user in "abc" for page in ("/a", "/b")]


def send(server, hits=HITS):
    return server.call("POST", "/v1/hits", hits)


def test_without_redis_callers_get_a_503_until_it_is_back():
    with single_redis() as redis:
        redis.kill()
        with serving(redis_url=redis.url, debounce_seconds=0) as server:
            for _ in range(2):
                assert [server.list().status, server.list(page=["/a", "/b"]).status, send(server).status] == [503] * 3
                wait_for(lambda: server.call("GET", "/readyz").status == 503)
                assert server.call("GET", "/healthz").status == 200
                assert str(redis.port) not in server.list(headers={"Origin": "https://example.org"}).body["error"]
                redis.start()
                wait_for(lambda: server.call("GET", "/readyz").status == 200)
                assert send(server).status == 202
                wait_for(lambda: server.list(page=["/x", "/a"]).pages == ["/b"])
                redis.kill()


def test_without_kafka_hits_get_a_503_and_lists_go_on(settings):
    with (
        kafka_broker(free_port()) as broker,
        serving(redis_url=settings.redis_url, site=settings.site, kafka_brokers=broker.address) as server,
    ):
        wait_for(lambda: server.call("GET", "/readyz").status == 200)
        assert send(server).status == 202
        broker.kill()
        assert send(server, {"user": "lost", "page": "/a"}).status == 503
        assert server.list().status == 200
        broker.start()
        wait_for(lambda: server.call("GET", "/readyz").status == 200)
        assert send(server, {"user": "late", "page": "/a"}).status == 202
        assert {b"a", b"b", b"c", b"late"} <= {each.key for each in Topic(broker.address, "page-hits").records()}


@pytest.mark.parametrize("host", ["0.0.0.0", "::", ""])
def test_it_does_not_start_beyond_loopback_without_a_token(pagetrail, host):
    assert "Set api_token or admin_token" in pagetrail("serve", f"--host={host}", status=1).stderr
