"""Talking to Redis: commands, scripts and scans, with failures put into words."""

import logging
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from copy import copy
from functools import cache
from hashlib import sha1
from importlib.resources import files
from typing import Any, NamedTuple, Self, TypeVar

import msgpack
from redis import Redis, RedisCluster, exceptions
from redis.sentinel import MasterNotFoundError

from pagetrail.errors import Full, Moving, PagetrailError, Unavailable
from pagetrail.store.servers import PATIENCE_SECONDS, Servers

Item = TypeVar("Item")
Word = str | bytes | int | float

# This keeps a command to a few milliseconds, so that readers never wait long.
FIELDS_A_CALL = 2000
# Redis refuses any other script whole when its memory is full, which is what keeps a commit from being half applied.
_FLAGS = dict.fromkeys(["read_records", "read_parts", "part_sizes", "scan_users", "memory_usage"], "no-writes")
_FLAGS |= dict.fromkeys(["fold", "lease", "record_settings", "next_delivery", "swap", "clear_departed"], "allow-oom")
_FLAGS |= {"put_lists": "allow-cross-slot-keys", "scan_lists": "no-writes,allow-cross-slot-keys"}
_FAILURES = (exceptions.RedisError, exceptions.RedisClusterException)
_AWAY = (exceptions.ConnectionError, exceptions.TimeoutError, exceptions.RedisClusterException)
_PASSING = (exceptions.ReadOnlyError, exceptions.ClusterError)
_PASSING_REPLIES = ("BUSY", "MISCONF", "NOREPLICAS", "READONLY")
_LOGIN_REPLIES = ("NOAUTH", "HELLO must be called with the client already authenticated")
_DENIED_IN_A_SCRIPT = ("The user executing the script", "ACL failure in script")

# It logs failures that it also raises, which in a program that has not set up logging would go to standard error.
logging.getLogger("redis").addHandler(logging.NullHandler())


class Script(NamedTuple):
    source: str
    digest: str


@cache
def _script(name: str, may_overfill: bool) -> Script:
    flags = ",".join(sorted({_FLAGS.get(name, ""), "allow-oom" * may_overfill} - {""}))
    parts = ((files("pagetrail.store") / "lua" / f"{part}.lua").read_text("utf-8") for part in ("prelude", name))
    source = "\n".join([f"#!lua flags={flags}" if flags else "#!lua", *parts])
    return Script(source, sha1(source.encode(), usedforsecurity=False).hexdigest())


def in_calls(values: Sequence[Item], size: int = FIELDS_A_CALL) -> Iterator[Sequence[Item]]:
    return (values[first : first + size] for first in range(0, len(values), size))


class Connection:
    """Safe to share between threads. It connects when it is first used."""

    def __init__(self, url: str, patience: float = PATIENCE_SECONDS) -> None:
        """`patience` is how many seconds a reply may take."""
        self._servers, self._patience = Servers.of(url), patience
        self.address = str(self._servers)
        self.may_overfill = False
        self._clients: list[Redis | RedisCluster] = []
        self._connecting = threading.Lock()

    def overfilling(self, may: bool = True) -> Self:
        """The same connection, for writes that must go through when Redis is full because they make room."""
        twin = copy(self)
        twin.may_overfill = may
        return twin

    def close(self) -> None:
        for client in self._clients:
            client.close()

    @property
    def _client(self) -> Any:
        if not self._clients:
            with self._connecting, self._explaining():
                if not self._clients:
                    self._clients.append(self._servers.connect(self._patience))
        return self._clients[0]

    @property
    def is_cluster(self) -> bool:
        return isinstance(self._client, RedisCluster)

    def call(self, *command: Word) -> Any:
        with self._explaining():
            return self._client.execute_command(*command)

    def write(self, command: str, key: str, *values: Word) -> None:
        """A command that takes memory."""
        if self.may_overfill:
            self.run("write", [key], command=command, values=values)
        else:
            self.call(command, key, *values)

    def values(self, keys: Sequence[str]) -> list[bytes | None]:
        """Of strings, which on a Cluster may be in any slots."""
        if self.is_cluster:
            return [self.call("GET", key) for key in keys]
        return [value for some in in_calls(keys) for value in self.call("MGET", *some)]

    def fields(self, key: str, fields: Sequence[str | bytes]) -> list[bytes]:
        """Values of a hash, empty where there is none."""
        return [value or b"" for some in in_calls(fields) for value in self.call("HMGET", key, *some)]

    def run(self, name: str, keys: Sequence[str | bytes], /, *large: bytes, **arguments: object) -> Any:
        script = _script(name, self.may_overfill)
        # Redis's MessagePack has one kind of string for text and bytes alike.
        rest = (len(keys), *keys, msgpack.packb(arguments, use_bin_type=False), *large)
        with self._explaining():
            try:
                return self._client.execute_command("EVALSHA", script.digest, *rest)
            except exceptions.NoScriptError:
                return self._client.execute_command("EVAL", script.source, *rest)

    def primaries(self) -> list[Self]:
        client = self._client
        if not isinstance(client, RedisCluster):
            return [self]
        with self._explaining():
            client.nodes_manager.initialize(disconnect_startup_nodes_pools=False)
            return [self._through(client.get_redis_connection(node)) for node in client.get_primaries()]

    def owners(self, keys: Sequence[bytes]) -> Iterator[tuple[Self, list[int]]]:
        """Each node of a Cluster with the positions of its keys, as far as this client knows."""
        client, positions = self._client, dict[str, list[int]]()
        assert isinstance(client, RedisCluster)
        with self._explaining():
            nodes = [client.nodes_manager.get_node_from_slot(client.keyslot(key)) for key in keys]
            for position, node in enumerate(nodes):
                positions.setdefault(node.name, []).append(position)
            for theirs in positions.values():
                yield self._through(client.get_redis_connection(nodes[theirs[0]])), theirs

    @contextmanager
    def pinned(self, key: str = "") -> Iterator[Self]:
        """One socket to the key's server, which fails rather than follow it. A cursor means nothing to another."""
        client = self._client
        with self._explaining():
            if isinstance(client, RedisCluster):
                client.exists(key)  # This learns of a slot that has moved.
                client = client.get_redis_connection(client.get_node_from_key(key))
            socket = client.client()
        with socket:
            yield self._through(socket)

    def scan(self, command: str, key: str = "", *options: Word) -> Iterator[Any]:
        with self.pinned(key) as server:
            cursor = None
            while cursor != 0:
                cursor, some = server.call(command, *[key] * bool(key), cursor or 0, "COUNT", 1000, *options)
                yield some

    def _through(self, client: Redis) -> Self:
        twin = copy(self)
        twin._clients = [client]
        return twin

    @contextmanager
    def _explaining(self) -> Iterator[None]:
        try:
            yield
        except _FAILURES as error:
            raise self._explained(error) from None

    def _explained(self, error: BaseException) -> PagetrailError:
        where = f"Redis at {self.address}"
        if isinstance(error, exceptions.RedisClusterException) and isinstance(error.__cause__, exceptions.RedisError):
            error = error.__cause__
        cause = str(error).rstrip(".")
        for name, secret in self._servers.options.items():
            cause = cause.replace(secret, "...") if name.endswith("password") else cause
        if isinstance(error, MasterNotFoundError):
            if "AuthenticationError" in cause:
                return PagetrailError(
                    f"{where}: the Sentinels refused the login. Check sentinel_password in redis_url."
                )
            return Unavailable(f"{where}: no Sentinel names a primary. Check that they run, and redis_url.")
        if isinstance(error, exceptions.AuthenticationError) or cause.startswith(_LOGIN_REPLIES):
            return PagetrailError(f"{where} refused the login. Check the user and password in redis_url.")
        if isinstance(error, exceptions.NoPermissionError) or any(words in cause for words in _DENIED_IN_A_SCRIPT):
            return PagetrailError(f"{where} denies its user a permission ({cause}). docs/redis.md has those needed.")
        if isinstance(error, _AWAY):
            tls = ", which asks for TLS" * bool(self._servers.options.get("ssl"))
            return Unavailable(f"Cannot reach {where} ({cause}). Check that it runs, and redis_url{tls}.")
        if isinstance(error, exceptions.OutOfMemoryError) or cause.startswith("OOM"):
            return Full(f"{where} is full. Raise its maxmemory, or lower retention_days unless you just have.")
        # The last is what redis-py raises once it has been told to try again for half a second.
        if isinstance(error, exceptions.AskError | exceptions.TryAgainError) or type(error) is exceptions.ClusterError:
            return Moving(f"{where} is moving a shard to another node.")
        passing = isinstance(error, _PASSING) or cause.startswith(_PASSING_REPLIES)
        return (Unavailable if passing else PagetrailError)(f"{where} refused a command: {cause}.")
