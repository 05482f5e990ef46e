"""The cleaner for a site in Redis: with its recorded settings, and for its secret only."""

from functools import partial

from pagetrail.core.addresses import AddressKey
from pagetrail.errors import PagetrailError
from pagetrail.readers.cleaning import OTHER_SECRET, Cleaner
from pagetrail.settings import Settings
from pagetrail.store.redis_store import RedisStore
from pagetrail.store.secrets import accepts, fingerprints
from pagetrail.store.site import agreed


def site_cleaner(store: RedisStore, settings: Settings) -> Cleaner:
    known = fingerprints(store)
    if known and settings.address_secret and AddressKey(settings.address_secret).fingerprint not in known:
        raise PagetrailError(f"Every visitor would split in two, since a new id {OTHER_SECRET}.")
    return Cleaner(agreed(settings, store.state()), partial(accepts, store))
