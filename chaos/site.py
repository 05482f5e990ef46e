"""A whole site at work: its servers, workers, load and reader."""

import json
from contextlib import closing
from random import Random

from chaos import Broken
from chaos.background import Background
from chaos.checker import differences, expected_of, hits_in
from chaos.kafka import Kafka
from chaos.load import Load
from chaos.outages import REDIS_BEHIND, REDIS_EMPTY, Outages
from chaos.processes import Processes
from chaos.proxy import Proxy
from chaos.reader import Reader
from chaos.traffic import VISITS_A_DAY, Traffic
from chaos.waiting import soon
from pagetrail import Publisher, Recommender
from pagetrail.settings import Settings
from pagetrail.store.redis_store import RedisStore
from scripts.redis_servers import cluster_redis, sentinel_redis, single_redis
from scripts.servers import free_port, kafka_broker

TOPOLOGIES = {"single": single_redis, "sentinel": sentinel_redis, "cluster": cluster_redis}
NAME, TOPIC, CONTROL_TOPIC = "chaos", "hits", "chaos-control"
WORKERS = 2
_PARTITIONS = _CLUSTER_SHARDS = 3
_TUNING = {"retention_days": 6, "batch_interval_minutes": 0.08, "min_clusters": 4}
_SECONDS_TO_CATCH_UP, _SECONDS_TO_SETTLE = 90, 15
_SECONDS_A_READER_CACHES = 2


class Site:
    def __init__(self, topology, seed, folder, stack):
        """Whatever this starts ends with the ExitStack. Returns once the site has lists and is under load."""

        def kept(resource):
            return stack.enter_context(closing(resource))

        self.folder, self.outages = folder, Outages()
        self.imported = []
        """The hits that Redis has and Kafka never had."""
        self.redis = stack.enter_context(TOPOLOGIES[topology]())
        self.proxy = kept(Proxy(port := free_port()))
        advertised = f"advertised.listeners=PLAINTEXT://{self.proxy.address}\n"
        self.broker = stack.enter_context(kafka_broker(port, advertised))
        self.kafka = kept(Kafka(self.proxy.address))
        self.kafka.create(TOPIC, _PARTITIONS)

        where = {"redis_url": self.redis.url, "kafka_brokers": self.proxy.address, "site": NAME, "topic": TOPIC}
        where["shards"] = _CLUSTER_SHARDS if topology == "cluster" else 1
        self.store = kept(RedisStore(Settings(**where)))
        self.processes = kept(Processes(where | _TUNING, folder, self.outages))
        self.reader = Reader(kept(Recommender(**where)), self.store, self.outages, Random(seed))
        load = Load(Traffic(Random(seed)), self.kafka, kept(Publisher(**where)), TOPIC)
        self._threads = []

        load.publish(_TUNING["retention_days"] * VISITS_A_DAY)  # So that even a short run sees days expire.
        self.processes.scale_to(WORKERS)
        self._compare()
        self.loading = kept(Background(lambda: load.publish(visits=3), rest_seconds=0.1))
        self._threads = [self.loading, kept(Background(self.reader.read, rest_seconds=0.01))]

    def check(self):
        """Pause the load, let the workers finish, and raise Broken unless all is exactly as the events say."""
        with self.loading.paused():
            self._compare()
        self.outages.end(REDIS_BEHIND)
        self.outages.end(REDIS_EMPTY, in_seconds=_SECONDS_A_READER_CACHES)

    def forget(self, user):
        self.processes.run("forget", user)
        self.reader.forgotten.append(user)

    def _compare(self):
        _, ends = self.kafka.read(TOPIC, CONTROL_TOPIC)
        if not soon(lambda: self._has_reached(ends), _SECONDS_TO_CATCH_UP):
            raise Broken(f"The workers did not finish: {self.store.backlog()}, at {self.store.offsets()} of {ends}.")
        if not soon(lambda: not self._problems(), _SECONDS_TO_SETTLE) and (problems := self._problems()):
            raise Broken("\n  ".join(["The state is not that of the events:", *problems]))
        self._check_health()

    def _has_reached(self, ends):
        self._check_health()
        offsets = self.store.offsets()
        return all(offsets.get(name, 0) >= end for name, end in ends.items()) and not any(self.store.backlog())

    def _problems(self):
        # Read anew each time, since a worker may yet publish a forget that was made while Kafka was away.
        values, ends = self.kafka.read(TOPIC, CONTROL_TOPIC)
        offsets = self.store.offsets()
        if any(offsets.get(name, 0) != end for name, end in ends.items()):
            return [f"offsets: they are {offsets}, and Kafka ends at {ends}"]
        hits, events = hits_in(values[TOPIC]), list(map(json.loads, values[CONTROL_TOPIC]))
        expected = expected_of(hits + self.imported, events, self.processes.settings["retention_days"])
        last_hits = [timeline[-1] for timeline in expected.timelines.values()]
        self.reader.recent_hits = sorted(last_hits, key=lambda hit: hit.ms)[-100:]
        problems, backlog = differences(self.store, expected), self.store.backlog()
        return problems + [f"backlog: {backlog}"] * any(backlog)

    def _check_health(self):
        for part in self.processes, *self._threads:
            part.check()
