"""Leases: the right to be the only one doing something, which lapses if its holder dies."""

import secrets
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from pagetrail.errors import Unavailable
from pagetrail.store.base import Store

JOB = "job"
HOLD = "hold"
"""While this is held, commits wait."""
WATCHER = "watcher"
UPKEEP = "upkeep"
TELLING = "telling"
CATALOGUING = "cataloguing"
WITHDRAWING = "withdrawing"
LEASE_SECONDS = 20.0


def new_token() -> str:
    return secrets.token_hex(8)


@contextmanager
def leased(store: Store, name: str, token: str | None = None) -> Iterator[str]:
    """Wait for a lease, and keep it for as long as the block runs."""
    held, done = token or new_token(), threading.Event()
    while not store.lease(name, held, LEASE_SECONDS):
        time.sleep(0.1)

    def renew() -> None:
        while not done.wait(LEASE_SECONDS / 4):
            with suppress(Unavailable):
                store.renew(name, held, LEASE_SECONDS)

    renewer = threading.Thread(target=renew, daemon=True)
    renewer.start()
    try:
        yield held
    finally:
        done.set()
        renewer.join()
        with suppress(Unavailable):
            store.renew(name, held, 0)
