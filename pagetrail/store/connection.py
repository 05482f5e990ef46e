"""Talking to Redis: connecting, running scripts, and putting failures into words."""

from collections.abc import Sequence
from functools import cache
from importlib.resources import files
from typing import Any

import msgpack
import redis
from redis import exceptions
from redis.backoff import NoBackoff
from redis.commands.core import Script
from redis.retry import Retry

from pagetrail.errors import PagetrailError, Unavailable

# Redis refuses any other script whole when its memory is full, which is what keeps a commit from being half applied.
_FLAGS = {
    "read_records": "no-writes",
    "read_parts": "no-writes",
    "part_sizes": "no-writes",
    "fold": "allow-oom",
    "lease": "allow-oom",
}
_PASSING = (exceptions.ConnectionError, exceptions.TimeoutError, exceptions.ReadOnlyError, exceptions.OutOfMemoryError)
_PASSING_REPLIES = ("BUSY", "MISCONF", "NOREPLICAS", "OOM", "READONLY")


@cache
def _source(script: str) -> str:
    folder = files("pagetrail.store") / "lua"
    shebang = f"#!lua flags={_FLAGS[script]}" if script in _FLAGS else "#!lua"
    return "\n".join([shebang, *((folder / f"{name}.lua").read_text("utf-8") for name in ("prelude", script))])


class Connection:
    """Safe to share between threads."""

    def __init__(self, url: str) -> None:
        try:
            # No retries: a write whose reply was lost may have happened, and only the caller knows what follows.
            self._redis = redis.Redis.from_url(
                url, protocol=2, retry=Retry(NoBackoff(), 0), socket_connect_timeout=3, socket_timeout=15
            )
        except ValueError:
            raise PagetrailError("redis_url is not of the form redis://[user:password@]host[:port][/db]") from None
        where = self._redis.connection_pool.connection_kwargs
        self.address = where.get("path") or f"{where.get('host', 'localhost')}:{where.get('port', 6379)}"
        self._scripts: dict[str, Script] = {}

    def call(self, *command: str | bytes | int | float) -> Any:
        try:
            return self._redis.execute_command(*command)
        except exceptions.RedisError as error:
            raise self._explained(error) from None

    def run(self, script: str, keys: Sequence[str], *large: bytes, **arguments: object) -> Any:
        if script not in self._scripts:
            self._scripts[script] = self._redis.register_script(_source(script))
        try:
            # Redis's MessagePack has one kind of string for text and bytes alike.
            return self._scripts[script](keys, [msgpack.packb(arguments, use_bin_type=False), *large])
        except exceptions.RedisError as error:
            raise self._explained(error) from None

    def close(self) -> None:
        self._redis.close()

    def _explained(self, error: exceptions.RedisError) -> PagetrailError:
        cause = str(error).rstrip(".")
        if isinstance(error, exceptions.AuthenticationError):
            return PagetrailError(
                f"Redis at {self.address} refused the login. Check the user and password in redis_url."
            )
        if isinstance(error, exceptions.ConnectionError | exceptions.TimeoutError):
            return Unavailable(f"Cannot reach Redis at {self.address} ({cause}). Check that it runs, and redis_url.")
        kind = Unavailable if isinstance(error, _PASSING) or cause.startswith(_PASSING_REPLIES) else PagetrailError
        return kind(f"Redis at {self.address} refused a command: {cause}.")
