"""From redis_url to a client for one server, for the primary that Sentinels name, or for a Cluster."""

import re
from dataclasses import dataclass
from typing import Any
from urllib.parse import parse_qsl, unquote, urlsplit

import hiredis
from redis import Redis, RedisCluster, Sentinel, exceptions
from redis.backoff import NoBackoff
from redis.cluster import ClusterNode
from redis.retry import Retry

from pagetrail.errors import PagetrailError

_URL_OPTIONS = {
    *("ssl_ca_certs", "ssl_certfile", "ssl_keyfile", "ssl_password", "ssl_cert_reqs"),
    *("db", "username", "password", "sentinel_username", "sentinel_password"),
}
_HOST = re.compile(r"(?:\[(?P<ipv6>[0-9a-fA-F:.]+)\]|(?P<name>[\w.-]*))(?::(?P<port>[1-9]\d{0,4}))?")
# No retries: a write whose reply was lost may have happened, and only the caller knows what follows.
_ALWAYS: dict[str, Any] = {"protocol": 2, "retry": Retry(NoBackoff(), 0)}
PATIENCE_SECONDS = 15.0
_CONNECT_SECONDS = 3


@dataclass(frozen=True, repr=False)
class Servers:
    hosts: list[tuple[str, int]]
    socket: str
    primary: str
    """Its name, if the hosts are Sentinels."""
    options: dict[str, Any]

    @classmethod
    def of(cls, url: str) -> "Servers":
        """No part of a URL that is refused is named, since any of it may be a password in the wrong place."""
        scheme, _, rest = url.partition("://")
        place, path, query = re.findall(r"([^/?]*)([^?]*)\??(.*)", rest)[0]
        login, _, hosts = place.rpartition("@")
        if "#" in url or "@" in path + query:
            raise PagetrailError("In redis_url, write any of / ? # @ that is part of a password as %2F %3F %23 %40.")
        options: dict[str, Any] = dict(parse_qsl(query))
        if options.keys() - _URL_OPTIONS:
            raise PagetrailError(f"redis_url has an unknown option. It may have {', '.join(sorted(_URL_OPTIONS))}.")
        options |= {name: unquote(text) for name, text in zip(("username", "password"), login.split(":", 1)) if text}
        if scheme == "unix":
            return cls([], unquote(urlsplit(url).path), "", options)

        names, found = path.strip("/").split("/"), [_HOST.fullmatch(host) for host in hosts.split(",")]
        primary = unquote(names.pop(0)) if scheme.endswith("+sentinel") else None
        db = options.pop("db", "/".join(names) or "0")
        if primary == "" or not db.isdecimal() or not all(found):
            form = "host[:port][/db]" if primary is None else "sentinel[:port][,...]/primary-name[/db]"
            raise PagetrailError(f"redis_url is not of the form {scheme}://[user:password@]{form}")
        if not scheme.startswith("rediss") and any(name.startswith("ssl_") for name in options):
            raise PagetrailError("redis_url has options for TLS, which is used only if it starts with rediss.")
        options["ssl"] = scheme.startswith("rediss")
        usual_port = 26379 if primary else 6379
        addresses = [(at["ipv6"] or at["name"] or "localhost", int(at["port"] or usual_port)) for at in found if at]
        return cls(addresses, "", primary or "", options | ({"db": int(db)} if int(db) else {}))

    def __str__(self) -> str:
        hosts = ",".join(f"{host}:{port}" for host, port in self.hosts)
        return self.socket or (f"{hosts}/{self.primary}" if self.primary else hosts)

    def connect(self, patience: float) -> Redis | RedisCluster:
        options = _ALWAYS | {name: value for name, value in self.options.items() if not name.startswith("sentinel_")}
        options["socket_timeout"], brief = patience, min(patience, _CONNECT_SECONDS)
        if self.socket:
            return _quickened(Redis(unix_socket_path=self.socket, **options))
        options["socket_connect_timeout"] = brief
        if self.primary:
            login = {name: self.options.get(f"sentinel_{name}") for name in ("username", "password")}
            asking = options | login | {"db": 0, "socket_timeout": brief}
            return _quickened(Sentinel(self.hosts, sentinel_kwargs=asking, **options).master_for(self.primary))
        if len(self.hosts) == 1:
            single = _quickened(Redis(*self.hosts[0], **options))
            if _mode(single) == b"standalone":
                return single
            single.close()
        if "db" in options:
            raise PagetrailError("A Redis Cluster has only database 0. Take the number out of redis_url.")
        nodes = [ClusterNode(*host) for host in self.hosts]
        # The given names stay in use, since every node may come back under another address.
        return RedisCluster(startup_nodes=nodes, dynamic_startup_nodes=False, require_full_coverage=False, **options)


class _Packer:
    """redis-py's own looks at each argument in Python first, which takes ten times as long as hiredis does."""

    def pack(self, name: str, *arguments: str | bytes | int | float) -> list[bytes]:
        return [hiredis.pack_command((*name.split(), *arguments))]  # type: ignore[arg-type]  # It takes any number.


def _quickened(client: Redis) -> Redis:
    client.get_connection_kwargs()["command_packer"] = _Packer()
    return client


def _mode(server: Redis) -> bytes:
    try:
        facts = server.execute_command("HELLO")
    except exceptions.RedisError:
        server.close()
        raise
    mode: bytes = facts[facts.index(b"mode") + 1]
    if mode == b"sentinel":
        raise PagetrailError("redis_url names a Sentinel. Write it as redis+sentinel://host:port/primary-name.")
    return mode
