"""Which secrets a site's addresses were hashed with. It records their fingerprints, and never a secret."""

from pagetrail.store.redis_store import RedisStore

_FIELD = "secrets"


def fingerprints(store: RedisStore) -> list[str]:
    recorded: bytes = store.redis.call("HGET", store.keys.meta, _FIELD) or b""
    return recorded.decode().split()


def accepts(store: RedisStore, fingerprint: str) -> bool:
    """The first that a site meets is its own."""
    if not fingerprints(store):
        store.overfilling().redis.write("HSETNX", store.keys.meta, _FIELD, fingerprint)
    return fingerprint in fingerprints(store)


def add_fingerprints(store: RedisStore, more: list[str]) -> None:
    if more:
        store.redis.write("HSET", store.keys.meta, _FIELD, " ".join(sorted({*fingerprints(store), *more})))
