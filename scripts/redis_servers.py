"""Real Redis set-ups on loopback that can be broken: one server, a pair under Sentinel, and a Cluster of three."""

import subprocess
import tempfile
import time
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import redis
from redis.backoff import NoBackoff
from redis.retry import Retry

from scripts.servers import free_port
from streamer.demo.private_redis import redis_program

HOST = "127.0.0.1"
PRIMARY_NAME = "main"
SLOTS = 16384
_PATIENCE_SECONDS = 30


def _wait_until(condition, what):
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError(f"Waited {_PATIENCE_SECONDS} s in vain for {what}.")
        time.sleep(0.02)


class Server:
    """Its `client` goes through a Unix socket, so it works with TLS too. Replies are bytes."""

    def __init__(self, folder, port, options, login):
        self.port, self.address, self.url = port, f"{HOST}:{port}", f"redis://{HOST}:{port}"
        self.nodes = [self]
        self._log, self._dump, socket = folder / "log", folder / "dump.rdb", str(folder / "socket")
        self.client = redis.Redis(unix_socket_path=socket, protocol=2, retry=Retry(NoBackoff(), 1), **login)
        settings = folder / "redis.conf"  # Sentinel does not start without a file to write to.
        settings.write_text(
            f'port {port}\nbind {HOST}\nunixsocket {socket}\ndir {folder}\nlogfile {self._log}\nsave ""'
        )
        self._command, self._process = [redis_program(), settings, *map(str, options)], None

    def start(self, snapshot=None, *options):
        """Empty, or from what `snapshot()` gave."""
        self._dump.unlink(missing_ok=True)
        if snapshot:
            self._dump.write_bytes(snapshot)
        self._process = subprocess.Popen([*self._command, *map(str, options)])
        _wait_until(self._answers, "Redis to start")

    def kill(self):
        if self._process:
            self._process.kill()
            self._process.wait()
        self.client.connection_pool.disconnect()

    def restart(self, snapshot=None):
        self.kill()
        self.start(snapshot)

    def snapshot(self):
        _wait_until(lambda: not self.client.info()["rdb_bgsave_in_progress"], "a replica's copy to be made")
        self.client.save()
        return self._dump.read_bytes()

    def _answers(self):
        if self._process.poll() is not None:
            raise RuntimeError(f"Redis did not start:\n{self._log.read_text() if self._log.exists() else ''}")
        try:
            return self.client.ping()
        except redis.AuthenticationError:
            return True
        except redis.ConnectionError:
            return False


@contextmanager
def single_redis(*options, port=None, **login):
    """Options are redis-server's, and override the usual ones. `login` is the client's username and password."""
    if not redis_program():
        raise RuntimeError("redis-server is not installed. Run `make redis`.")
    # Not the usual folder for temporary files, whose path on macOS is too long for a socket.
    with tempfile.TemporaryDirectory(prefix="pagetrail-", dir="/tmp") as folder:
        server = Server(Path(folder), port or free_port(), options, login)
        try:
            server.start()
            yield server
        finally:
            server.kill()


class Replicated:
    def __init__(self, primary, replica, sentinel):
        self.primary, self.replica, self.sentinel = primary, replica, sentinel
        self.nodes = [primary, replica]
        self.url = f"redis+sentinel://{sentinel.address}/{PRIMARY_NAME}"

    def cut_replication(self):
        """The next failover loses whatever the primary acknowledges from now on."""
        written = self.primary.client.info()["master_repl_offset"]
        _wait_until(lambda: self.replica.client.info()["master_repl_offset"] >= written, "the replica to catch up")
        self.replica.client.config_set("masteruser", "nobody", "masterauth", "wrong")
        self.primary.client.client_kill_filter(_type="replica")

    def fail_over(self, crash=False):
        """Returns once the two have changed places. Unless it crashes, the old primary takes writes until then."""
        old, new = self.primary, self.replica
        if crash:
            old.kill()
        _wait_until(lambda: self._has_promoted(new), "Sentinel to promote the replica")
        self.primary, self.replica = new, old
        new.client.config_set("masteruser", "", "masterauth", "")
        new.client.config_rewrite()  # Sentinel had it save the wrong login, which a restart would bring back.
        if crash:
            old.start(None, "--replicaof", HOST, new.port)
        self.wait_for_replica()

    def wait_for_replica(self):
        _wait_until(lambda: self.replica.client.info().get("master_link_status") == "up", "the replica to catch up")
        _wait_until(
            lambda: [each["flags"] for each in self.sentinel.client.sentinel_slaves(PRIMARY_NAME)] == ["slave"],
            "Sentinel to see the replica",
        )

    def _has_promoted(self, node):
        """Asks for it if need be. Sentinel refuses or aborts a failover unless it has just heard from the replica."""
        named = self.sentinel.client.sentinel_master(PRIMARY_NAME)
        if named["port"] != node.port and "failover_in_progress" not in named["flags"]:
            with suppress(redis.ResponseError):
                self.sentinel.client.execute_command("SENTINEL", "FAILOVER", PRIMARY_NAME)
        return named["port"] == node.port


@contextmanager
def sentinel_redis():
    at_once = ["--repl-diskless-sync-delay", 0]
    with single_redis(*at_once) as primary, single_redis(*at_once) as replica, single_redis("--sentinel") as sentinel:
        replica.client.replicaof(HOST, primary.port)
        # With its usual periods, Sentinel takes twenty seconds to demote an old primary.
        sentinel.client.execute_command("SENTINEL", "DEBUG", "INFO-PERIOD", 200, "PUBLISH-PERIOD", 200)
        sentinel.client.sentinel_monitor(PRIMARY_NAME, HOST, primary.port, 1)
        pair = Replicated(primary, replica, sentinel)
        pair.wait_for_replica()
        yield pair


class Cluster:
    def __init__(self, nodes):
        self.nodes = nodes
        self.url = "redis://" + ",".join(node.address for node in nodes)

    def slot_of(self, key):
        return self.nodes[0].client.cluster("KEYSLOT", key)

    def owner_of(self, slot):
        ranges = self.nodes[0].client.cluster("SLOTS")
        [port] = [owner[1] for first, last, owner, *_ in ranges if first <= slot <= last]
        return next(node for node in self.nodes if node.port == port)

    def move_slot(self, slot, halfway=lambda: None):
        """To the next node, a key at a time. Calls `halfway` while each has some keys. Returns how many moved."""
        source = self.owner_of(slot)
        at = self.nodes.index(source)
        target, bystander = self.nodes[(at + 1) % 3], self.nodes[(at + 2) % 3]
        source_id, target_id = (node.client.cluster("MYID") for node in (source, target))
        target.client.cluster("SETSLOT", slot, "IMPORTING", source_id)
        source.client.cluster("SETSLOT", slot, "MIGRATING", target_id)
        moved, half = 0, (source.client.cluster("COUNTKEYSINSLOT", slot) + 1) // 2
        while keys := source.client.cluster("GETKEYSINSLOT", slot, 1):
            source.client.migrate(HOST, target.port, keys, 0, timeout=10_000)
            moved += 1
            if moved == half:
                halfway()
        for node in target, source, bystander:
            node.client.cluster("SETSLOT", slot, "NODE", target_id)
        return moved

    def wait_until_whole(self):
        """A node that has just started refuses commands for two seconds."""
        _wait_until(
            lambda: all(node.client.cluster("INFO")["cluster_state"] == "ok" for node in self.nodes), "the Cluster"
        )


@contextmanager
def cluster_redis():
    with ExitStack() as stack:
        nodes = []
        for number in range(3):
            bus = free_port()
            options = ["--cluster-enabled", "yes", "--cluster-port", bus, "--cluster-announce-ip", HOST]
            node = stack.enter_context(single_redis(*options))
            node.client.cluster("ADDSLOTSRANGE", SLOTS * number // 3, SLOTS * (number + 1) // 3 - 1)
            node.client.cluster("SET-CONFIG-EPOCH", number + 1)
            for other in nodes:
                other.client.cluster("MEET", HOST, node.port, bus)
            nodes.append(node)
        cluster = Cluster(nodes)
        cluster.wait_until_whole()
        yield cluster
