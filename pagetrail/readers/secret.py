"""The secret with which addresses are hashed. It is never in Redis, so that a dump does not reveal them."""

import os
import secrets
import tempfile
from contextlib import suppress
from pathlib import Path

from pagetrail.core.addresses import AddressKey
from pagetrail.errors import PagetrailError
from pagetrail.settings import Settings


def secret_file() -> Path:
    return Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local" / "state", "pagetrail", "address-secret")


def address_key(settings: Settings) -> AddressKey:
    if settings.address_secret:
        return AddressKey(settings.address_secret)
    try:
        return AddressKey(_kept_secret(secret_file()))
    except (OSError, RuntimeError, ValueError) as error:
        raise PagetrailError(f"Cannot keep a secret for hashing addresses ({error}). Set address_secret.") from None


def _kept_secret(path: Path) -> str:
    if not path.exists():
        path.parent.mkdir(0o700, parents=True, exist_ok=True)
        # It appears whole or not at all, and of two processes that make one at once, both take the first's.
        with tempfile.NamedTemporaryFile("w", dir=path.parent) as new, suppress(FileExistsError):
            print(secrets.token_hex(32), file=new, flush=True)
            os.fsync(new.fileno())
            path.hardlink_to(new.name)
    if not (secret := path.read_text().strip()):
        raise ValueError(f"{path} is empty")
    return secret
