"""The faults. Each takes a site and a Random, undoes what must be undone, and returns whether it really happened.

Sleeps here are how long a fault lasts, or where it strikes. They wait for nothing.
"""

import signal
import time
from contextlib import contextmanager, suppress

import psutil

from chaos import Broken
from chaos.outages import KAFKA_AWAY, REDIS_AWAY, REDIS_BEHIND, REDIS_EMPTY
from chaos.site import NAME, TOPIC, WORKERS
from chaos.waiting import insist, soon
from pagetrail.errors import Unavailable
from pagetrail.store.leases import JOB
from scripts.redis_servers import Cluster, Replicated
from tests.sites import exported, message
from tests.slow import DAY_MS

_SESSION_SECONDS = 10
_MOST_WORKERS = 6

# Workers and their jobs


def kill_worker(site, random):
    site.processes.kill(random.choice(site.processes.workers))
    site.processes.scale_to(WORKERS)
    return True


def pause_worker(site, random):
    worker = random.choice(site.processes.workers)
    worker.send_signal(signal.SIGSTOP)
    time.sleep(_SESSION_SECONDS)
    expelled = soon(lambda: site.kafka.members(NAME) == WORKERS - 1, 30)
    time.sleep(random.uniform(0, 1.5))  # The other one now changes the users that this one was busy with.
    worker.send_signal(signal.SIGCONT)
    return expelled


def scale_workers(site, random):
    site.processes.scale_to(1)
    site.processes.scale_to(_MOST_WORKERS)
    all_joined = soon(lambda: site.kafka.members(NAME) == _MOST_WORKERS, 30)
    time.sleep(random.uniform(0.5, 1.5))
    site.processes.scale_to(1)
    site.processes.scale_to(WORKERS)
    return all_joined and site.kafka.partitions(TOPIC) < _MOST_WORKERS


def kill_job(site, random):
    for job in soon(site.processes.running_jobs, 10):
        time.sleep(random.uniform(0, 0.5))
        with suppress(psutil.NoSuchProcess, Unavailable):
            if job.status() != psutil.STATUS_ZOMBIE:
                job.kill()
                return site.store.is_leased(JOB)  # A job that had done its work would have given the lease back.
    return False


# Kafka


def add_partition(site, random):
    before = site.kafka.partitions(TOPIC)
    site.kafka.add_partition(TOPIC)
    return soon(lambda: site.kafka.partitions(TOPIC) > before, 10)


def restart_broker(site, random):
    with site.outages.during(KAFKA_AWAY):
        site.broker.kill()
        site.broker.start()
        site.kafka.read(TOPIC)  # It listens some time before it serves.
    return True


def cut_kafka(site, random):
    with site.outages.during(KAFKA_AWAY):
        return _again_and_again(site.proxy.cut, random)


# Redis


def cut_redis(site, random):
    def cut():
        return sum(node.client.client_kill_filter(_type="normal") for node in site.redis.nodes)

    with site.outages.during(REDIS_AWAY):
        return _again_and_again(cut, random)


def fill_redis(site, random):
    with _full(site) as refused:
        user = _active_user(site, random)
        site.forget(user)
        if any(row[0] == user for row in exported(site.store, "hits")):
            raise Broken(f"{user} was forgotten while Redis was full, but still has hits.")
    return refused


def shorten_retention(site, random):
    def stored_days():
        return len({at * 1000 // DAY_MS for _, _, at, _ in exported(site.store, "hits")})

    with _full(site) as refused:
        days = site.processes.settings["retention_days"] = stored_days() - 1
        site.processes.scale_to(WORKERS + 1)
        insist(lambda: stored_days() <= days, "the oldest day to expire while Redis is full", 30)
    # As in any change of settings, the workers that were started with the old ones are replaced.
    site.processes.scale_to(1)
    site.processes.scale_to(WORKERS)
    return refused


def roll_back(site, random):
    return _roll_back(site, random, _primaries(site))


def roll_back_node(site, random):
    return _roll_back(site, random, [random.choice(site.redis.nodes)])


def fail_over(site, random):
    site.redis.cut_replication()
    wrote = _write_what_will_be_lost(site, random)
    with site.outages.during(REDIS_AWAY):
        site.redis.fail_over(crash=random.random() < 0.5)
    return wrote


def wipe(site, random):
    site.outages.begin(REDIS_EMPTY)
    site.outages.begin(REDIS_BEHIND)
    site.imported = []
    if random.random() < 0.5:
        _restart(site, dict.fromkeys(_primaries(site)))
    else:
        for node in _primaries(site):
            node.client.flushall()
    return True


def wipe_and_restore(site, random):
    """Workers would replay all that Kafka has anyway, so only imported hits show what the backup brings back."""
    tag = random.getrandbits(32)
    copies = [hit._replace(user=f"imported-{tag}-{hit.user}") for hit in site.reader.recent_hits]
    hits, backup = site.folder / f"imported-{tag}.jsonl", site.folder / f"backup-{tag}"
    hits.write_bytes(b"\n".join(map(message, copies)))
    with site.loading.paused():  # Event time runs so fast that the copies would expire meanwhile.
        site.processes.run("import", hits)
        site.processes.run("backup", backup)
        site.forget(copies[-1].user)
    imported = site.imported + copies
    wipe(site, random)
    site.processes.run("restore", backup)
    site.imported = imported
    site.check()
    return any(row[0] == copies[-2].user for row in exported(site.store, "hits"))


def move_shard(site, random):
    shards = {key.split(b":")[1] for node in site.redis.nodes for key in node.client.keys(NAME + ":{*}:*")}
    return bool(shards) and _move(site, random, random.choice(sorted(shards)))


def move_list(site, random):
    keys = site.store.keys
    return _move(site, random, random.choice([keys.trending, keys.user_list + _active_user(site, random)]))


def _again_and_again(cut, random):
    """One cut would seldom fall between a request and its reply."""
    connections = 0
    for _ in range(random.randint(1, 15)):
        time.sleep(random.uniform(0, 0.15))
        connections += cut()
    return connections > 0


def _primaries(site):
    return [site.redis.primary] if isinstance(site.redis, Replicated) else site.redis.nodes


def _active_user(site, random):
    """Not one of the few regulars, since `pagetrail forget` also rejects all that the traffic will make up for them."""
    users = [hit.user for hit in site.reader.recent_hits if hit.user not in site.reader.forgotten]
    return random.choice([user for user in users if user.startswith("u")])


@contextmanager
def _full(site):
    """Yields whether Redis has refused a write."""

    def refusals():
        return sum(node.client.info("errorstats").get("errorstat_OOM", {"count": 0})["count"] for node in nodes)

    nodes = _primaries(site)
    before = refusals()
    for node in nodes:
        node.client.config_set("maxmemory", 1)  # So that it stays full, however much is deleted.
    yield soon(lambda: refusals() > before, 20)
    for node in nodes:
        node.client.config_set("maxmemory", 0)


def _write_what_will_be_lost(site, random):
    def hits_read():
        return sum(offset for partition, offset in site.store.offsets().items() if partition.startswith(TOPIC))

    before = hits_read()
    site.forget(_active_user(site, random))
    wrote = soon(lambda: hits_read() > before, 20)
    site.outages.begin(REDIS_BEHIND)
    return wrote


def _roll_back(site, random, nodes):
    snapshots = {node: node.snapshot() for node in nodes}
    wrote = _write_what_will_be_lost(site, random)
    changed = any(node.client.info("persistence")["rdb_changes_since_last_save"] for node in nodes)
    _restart(site, snapshots)
    return wrote and changed


def _restart(site, snapshots):
    with site.outages.during(REDIS_AWAY):
        for node in snapshots:
            node.kill()
        for node, snapshot in snapshots.items():
            node.start(snapshot)
        if isinstance(site.redis, Cluster):
            site.redis.wait_until_whole()
    if isinstance(site.redis, Replicated):
        site.redis.wait_for_replica()


def _move(site, random, key):
    return site.redis.move_slot(site.redis.slot_of(key), halfway=lambda: time.sleep(random.uniform(0, 0.5))) > 0
