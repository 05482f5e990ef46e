"""Against one real broker with TLS, logins and access control."""

import asyncio
import json
import logging
import subprocess
import threading
from pathlib import Path

import pytest
from aiokafka.admin import NewPartitions
from aiokafka.admin.config_resource import ConfigResource, ConfigResourceType

from pagetrail import PagetrailError, Publisher, Unavailable
from pagetrail.client import kafka
from pagetrail.client.kafka import admin_client, ensure_topic
from pagetrail.client.sender import Sender
from pagetrail.core.catalogue import Entry
from pagetrail.errors import MissingTopic
from pagetrail.settings import Settings, load_settings
from scripts.certificates import make_certificates
from scripts.secured_kafka import PASSWORD, USER, secured_kafka
from streamer.service import dead_letters
from tests.kafka import Topic
from tests.sites import assert_exact, message, site_hits, wait_for


@pytest.fixture(scope="module")
def broker():
    with secured_kafka() as broker:
        yield broker


@pytest.fixture(scope="module")
def strangers(tmp_path_factory):
    """Certificates from an authority that the broker does not know."""
    return make_certificates(tmp_path_factory.mktemp("strangers"))


@pytest.fixture
def topic(broker, settings, monkeypatch):
    """It exists and is empty. The administrator looks at it, and USER has no rights on it yet."""
    monkeypatch.setenv("PAGETRAIL_TOPIC", settings.site)
    topic = Topic(broker.addresses["PLAINTEXT"], settings.site)
    topic.produce([])
    return topic


def login(broker, **others):
    usual = {"brokers": broker.addresses["SASL_SSL"], "username": USER, "password": PASSWORD}
    given = usual | {"ca_file": broker.certificates.ca} | others
    return {f"kafka_{name}": str(value) for name, value in given.items() if value}


def certificate(broker, **others):
    files = {"cert_file": broker.certificates.client_cert, "key_file": broker.certificates.client_key}
    return login(broker, **{"brokers": broker.addresses["SSL"], "username": None, "password": None} | files | others)


def options(given):
    return [f"--{name.replace('_', '-')}={value}" for name, value in given.items()]


def as_administrator(topic, work):
    async def run():
        async with admin_client(Settings(kafka_brokers=topic.brokers)) as admin:
            return await work(admin)

    return asyncio.run(run())


def test_every_way_in_publishes_and_none_logs_the_password(broker, topic, caplog):
    caplog.set_level(logging.DEBUG)
    broker.allow("topic", topic.name, "Write")
    without_tls = {"brokers": broker.addresses["SASL_PLAINTEXT"], "security_protocol": "sasl_plaintext"}
    ways = [
        *(login(broker, sasl_mechanism=each) for each in ("plain", "SCRAM-SHA-256", "scram-sha-512")),
        login(broker, sasl_mechanism="SCRAM-SHA-256", **without_tls),
        certificate(broker),
    ]
    for number, way in enumerate(ways):
        with Publisher(**way) as publisher:
            publisher.hit(number, "/a")
    assert len(topic.records()) == len(ways)
    assert "ProduceRequest" in caplog.text and PASSWORD not in caplog.text


def test_each_mistake_is_named(broker, strangers):
    at, own = broker.addresses, broker.certificates
    subprocess.run(["openssl", "pkey", "-in", own.client_key, "-aes128", "-passout", "pass:x", "-out", "locked"])
    mistakes = [
        ("refused the PLAIN login of ann", login(broker, password="wrong-s3cret")),
        ("refused the SCRAM-SHA-512 login", login(broker, password="wrong-s3cret", sasl_mechanism="SCRAM-SHA-512")),
        ("does not offer PLAIN", login(broker, brokers=at["SASL_PLAINTEXT"], security_protocol="SASL_PLAINTEXT")),
        ("takes no login", login(broker, brokers=at["PLAINTEXT"], security_protocol="SASL_PLAINTEXT")),
        ("wants a login", login(broker, username=None, password=None)),
        ("wants a login", {"kafka_brokers": at["SASL_PLAINTEXT"]}),
        ("not trusted", login(broker, ca_file=strangers.ca)),
        ("not trusted", login(broker, ca_file=None)),
        ("speaks TLS, not PLAINTEXT", {"kafka_brokers": at["SASL_SSL"]}),
        ("that port has no TLS", login(broker, brokers=at["SASL_PLAINTEXT"])),
        ("client certificate", certificate(broker, cert_file=None, key_file=None)),
        ("client certificate", certificate(broker, cert_file=strangers.client_cert, key_file=strangers.client_key)),
        ("kafka_ca_file nowhere: No such file", login(broker, ca_file="nowhere")),
        ("kafka_key_file nowhere: No such file", certificate(broker, key_file="nowhere")),
        ("holds no certificate", login(broker, ca_file=own.client_key)),
        ("not a certificate and its key", certificate(broker, key_file=strangers.client_key)),
        ("is encrypted", certificate(broker, key_file="locked")),
        ("Give the file's path", certificate(broker, key_file=own.client_key.read_text())),
        ("kafka_cert_file is not", certificate(broker, cert_file=None)),
        ("kafka_username is not", login(broker, username=None)),
        ("needs a login", login(broker, password=None)),
    ]
    for cause, given in mistakes:
        with pytest.raises(PagetrailError, match=cause) as refusal:
            Publisher(**given)
        said = str(refusal.value)
        assert "\n" not in said and "s3cret" not in said
        assert not ("login" in cause and isinstance(refusal.value, Unavailable))


def test_a_worker_that_is_refused_says_why_in_one_line(pagetrail, broker, topic):
    [line] = pagetrail("worker", *options(login(broker, password="wrong-s3cret")), status=1).stderr.splitlines()
    assert "refused the PLAIN login" in line and "s3cret" not in line
    broker.allow("topic", topic.name, "Read")
    said = pagetrail("worker", *options(login(broker)), status=1).stderr
    assert f"denies access to the group {topic.name}" in said.splitlines()[-1]


def test_from_a_file_to_a_model_with_only_the_topic_of_hits(pagetrail, broker, topic, store):
    hits = site_hits(1000)
    Path("hits").write_bytes(b"\n".join(map(message, hits)))
    topic.produce([b'{"user": "u"}'], partition=2)
    broker.allow("topic", topic.name, "Read")
    denied = pytest.raises(PagetrailError, match=f"denies access to the topic {topic.name}")
    with denied, Publisher(**login(broker)) as publisher:
        publisher.hit("u", "/a")
    broker.allow("topic", topic.name, "Write")
    broker.allow("group", topic.name, "Read")
    pagetrail("publish", "hits", *options(certificate(broker)))

    said = pagetrail("worker", "--until-idle", *options(login(broker, sasl_mechanism="SCRAM-SHA-512"))).stderr
    assert_exact(store, hits)
    assert store.state().job.hits_added == len(hits) and sum(store.offsets().values()) == len(hits) + 1
    assert f"Dropped 1 of {topic.name}. The first, at partition 2, offset 0: page is missing" in said
    assert f"no topic {topic.name}-dead-letters" in said and PASSWORD not in said
    assert said.count(f"Without {topic.name}-catalogue, the catalogue is kept only in Redis") == 1


def test_a_worker_that_may_only_read_the_catalogue_does_so(pagetrail, broker, topic, store):
    cms = Topic(topic.brokers, f"{topic.name}-catalogue")
    cms.produce([b'{"title": "From the CMS"}'], key=b"/a")
    store.catalogue.put({"/b": Entry("Without Kafka")}, 1)
    for kind, name in ("topic", topic.name), ("group", topic.name), ("topic", cms.name):
        broker.allow(kind, name, "Read")
    said = pagetrail("worker", "--until-idle", *options(login(broker))).stderr
    assert store.titles(["/a", "/b"]) == ["From the CMS", "Without Kafka"]
    assert said.count(f"denies access to the topic {cms.name}") == 1


def test_dead_letters_are_kept_once_the_topic_is_there_and_writable(broker, topic, caplog, monkeypatch):
    monkeypatch.setattr(dead_letters, "_SECONDS_BETWEEN_TRIES", 0)
    monkeypatch.setattr(dead_letters, "_SECONDS_BETWEEN_WARNINGS", 0)
    topic.produce([b"{}"])
    letter = dead_letters.DeadLetter(topic.records()[0], "user is missing")
    letters = dead_letters.DeadLetters(load_settings(login(broker)))
    with asyncio.Runner() as runner:

        def said_after_a_letter():
            runner.run(letters.send([letter], hits=10))
            return [each.message for each in caplog.records if each.name == dead_letters.__name__][-1]

        runner.run(letters.start())
        assert "would not create it" in said_after_a_letter()
        Topic(topic.brokers, letters.topic).produce([])
        broker.allow("topic", letters.topic, "Describe")
        wait_for(lambda: f"denies access to the topic {letters.topic}" in said_after_a_letter())
        broker.allow("topic", letters.topic, "Write")
        wait_for(lambda: "Sent 1" in said_after_a_letter())
        runner.run(letters.stop())
    assert [json.loads(each.value)["reason"] for each in topic.records("-dead-letters")] == ["user is missing"]


def test_a_topic_is_created_with_its_config_or_else_described(broker, topic):
    name, config, settings = f"{topic.name}-new", {"cleanup.policy": "compact"}, load_settings(login(broker))
    with pytest.raises(MissingTopic, match=rf"no topic {name}.*partitions=3, cleanup\.policy=compact.*Write"):
        asyncio.run(ensure_topic(settings, name, 3, config))

    async def send():
        sender = await Sender.start(settings, name, 3, config)
        await sender.send([(bytes([key]), b"") for key in range(20)], partition=2)
        await sender.stop()

    broker.allow("topic", name, "Write", "Create")
    asyncio.run(send())
    assert [record.partition for record in topic.records("-new")] == [2] * 20
    asked = ConfigResource(ConfigResourceType.TOPIC, name, config)
    [answer] = as_administrator(topic, lambda admin: admin.describe_configs([asked]))
    assert answer.to_object()["resources"][0]["config_entries"][0]["config_value"] == "compact"


def test_a_publisher_outlasts_a_restart_and_uses_added_partitions(broker, topic, monkeypatch, caplog):
    monkeypatch.setattr(kafka, "METADATA_SECONDS", 1)
    broker.allow("topic", topic.name, "Write")
    restart, users = threading.Thread(target=lambda: (broker.stop(), broker.start())), []
    with Publisher(**login(broker, sasl_mechanism="SCRAM-SHA-256")) as publisher:

        def hit():
            users.append(str(len(users)))
            publisher.hit(users[-1], "/a")

        restart.start()
        wait_for(lambda: hit() or not restart.is_alive())
        publisher.flush()
        as_administrator(topic, lambda admin: admin.create_partitions({topic.name: NewPartitions(12)}))
        wait_for(lambda: hit() or any(record.partition >= 6 for record in topic.records()))
    assert {record.key.decode() for record in topic.records()} == set(users)
    assert "Unable connect" in caplog.text
