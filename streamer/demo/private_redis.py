"""A Redis server of one's own, which keeps nothing."""

import shutil
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from pagetrail.errors import PagetrailError, Unavailable
from pagetrail.store.connection import Connection


def redis_program() -> str | None:
    return shutil.which("redis-server") or shutil.which("valkey-server")


@contextmanager
def private_redis(port: int = 0) -> Iterator[str]:
    """Yields its URL. Without a port it listens only on a socket that no other user can open."""
    program = redis_program()
    if not program:
        raise PagetrailError("redis-server is not installed.")
    # Not the usual folder for temporary files, whose path on macOS is too long for a socket.
    with tempfile.TemporaryDirectory(prefix="pagetrail-", dir="/tmp") as folder:
        log, socket = Path(folder, "log"), f"{folder}/socket"
        options = ["--port", str(port), "--bind", "127.0.0.1", "--unixsocket", socket, "--save", "", "--dir", folder]
        with subprocess.Popen([program, *options, "--logfile", str(log)]) as server:
            try:
                while not _answers(f"unix://{socket}"):
                    if server.poll() is not None:
                        raise PagetrailError(f"{program} did not start: {log.read_text().strip().splitlines()[-1]}")
                    time.sleep(0.02)
                yield f"redis://127.0.0.1:{port}" if port else f"unix://{socket}"
            finally:
                server.kill()


def _answers(url: str) -> bool:
    connection = Connection(url)
    try:
        return bool(connection.call("PING"))
    except Unavailable:
        return False
    finally:
        connection.close()
