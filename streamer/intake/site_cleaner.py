"""The cleaner for a site in Redis: with its recorded settings, and for its secret only."""

from functools import partial

from pagetrail.readers.cleaning import Cleaner
from pagetrail.settings import Settings
from pagetrail.store.redis_store import RedisStore
from pagetrail.store.secrets import accepts, fingerprints
from pagetrail.store.site import agreed


def site_cleaner(store: RedisStore, settings: Settings) -> Cleaner:
    cleaner = Cleaner(agreed(settings, store.state()), partial(accepts, store))
    if settings.address_secret and fingerprints(store):
        _ = cleaner.key  # So that a wrong one is refused at the start.
    return cleaner
