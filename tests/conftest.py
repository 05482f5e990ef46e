"""Real servers for the whole run, and a site of its own for each test."""

import os
import socket
import uuid
from contextlib import ExitStack
from itertools import count
from unittest.mock import patch

import pytest

from pagetrail.settings import Settings
from pagetrail.store.memory import MemoryStore
from pagetrail.store.redis_store import RedisStore
from pagetrail.store.site import open_for_writing
from scripts.redis_servers import cluster_redis
from scripts.servers import free_port, private_kafka
from streamer.demo.private_redis import private_redis
from tests import commands

pytest.register_assert_rewrite("tests.sites")
# Brokers that live for a minute spend most of it in Java's optimising compiler.
os.environ.setdefault("JDK_JAVA_OPTIONS", "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC")


def pytest_addoption(parser):
    parser.addoption("--fuzz", type=int, default=25, help="damaged files of each format")


@pytest.fixture(autouse=True)
def no_outside_settings(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    for name in list(os.environ):
        if name.startswith("PAGETRAIL_"):
            monkeypatch.delenv(name)


@pytest.fixture(scope="session")
def redis_url():
    with private_redis(free_port()) as url:
        yield url


@pytest.fixture(scope="session")
def brokers():
    with private_kafka(free_port()) as address:
        yield address


@pytest.fixture
def settings(redis_url, monkeypatch):
    """Commands and clients find the same site through the environment."""
    given = {"redis_url": redis_url, "site": f"site-{uuid.uuid4().hex[:8]}"}
    for name, value in given.items():
        monkeypatch.setenv(f"PAGETRAIL_{name.upper()}", value)
    return Settings(**given)


@pytest.fixture
def store(settings):
    store = RedisStore(settings)
    yield store
    store.close()


@pytest.fixture(scope="session")
def cluster():
    with cluster_redis() as nodes:
        yield nodes


@pytest.fixture(params=["memory", "redis", "cluster"])
def store_for(request, settings):
    """Makes a site with the given settings, in each kind of store. On the Cluster it has three shards."""

    def store_for(given):
        if request.param == "cluster":
            store = RedisStore(settings.model_copy(update={"redis_url": request.getfixturevalue("cluster").url}))
            request.addfinalizer(store.close)
            given = given.model_copy(update={"shards": 3})
        else:
            store = MemoryStore() if request.param == "memory" else request.getfixturevalue("store")
        open_for_writing(store, given)
        return store

    return store_for


@pytest.fixture
def any_store(store_for):
    return store_for(Settings())


@pytest.fixture
def topic(brokers, settings, monkeypatch):
    from tests.kafka import Topic

    monkeypatch.setenv("PAGETRAIL_KAFKA_BROKERS", brokers)
    monkeypatch.setenv("PAGETRAIL_TOPIC", settings.site)
    return Topic(brokers, settings.site)


@pytest.fixture(scope="session")
def no_broker():
    """An address that refuses every connection."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield "{}:{}".format(*held.getsockname())


@pytest.fixture
def pagetrail(no_broker):
    """Runs a command to its end. Some look for a Kafka at the usual address, which may be a developer's own."""

    def run(*arguments, status=0, **options):
        with patch.dict(os.environ):
            if arguments[:1] != ("status",):
                os.environ.setdefault("PAGETRAIL_KAFKA_BROKERS", no_broker)
            result = commands.run(*arguments, **options)
        assert result.returncode == status, result.stderr
        assert "Traceback" not in result.stderr
        return result

    return run


@pytest.fixture
def start(tmp_path):
    """Starts a command that goes on running. Its `said()` is its log so far."""
    logs = (tmp_path / f"log-{number}" for number in count())
    with ExitStack() as running:
        yield lambda *arguments: running.enter_context(commands.started(next(logs), *arguments))
