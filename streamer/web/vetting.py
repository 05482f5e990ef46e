"""Hits from browsers, which anyone can make up under any number of ids. Only an address is hard to come by."""

import asyncio
import re
import time
from functools import cached_property
from math import isinf

from pagetrail.core.addresses import ID_PREFIX, AddressKey
from pagetrail.core.fields import FINE, clean_status
from pagetrail.core.hits import page_ids
from pagetrail.core.privacy import Privacy
from pagetrail.core.ranking.signals import LiveSignals
from pagetrail.core.urls import leads_away
from pagetrail.errors import BadHit
from pagetrail.readers.secret import address_key
from pagetrail.settings import Settings
from pagetrail.store.live import View
from pagetrail.store.redis_store import RedisStore
from streamer.web.access import Access, is_local_origin
from streamer.web.rates import Buckets
from streamer.web.shapes import Beacon, Hit

VISITOR_PREFIX = "visitor:"
"""So that a browser cannot pass a user's id off as its own, and have their history merged into another's."""
VIEWS_A_DAY, SHARE_OF_VIEWS = 10, 1 / 4
_DAY_SECONDS = 86_400
_WITNESS_SECONDS = 30 * _DAY_SECONDS
_URL = re.compile(r"""(?P<origin>https?://[^/?#]+)?(?P<rest>/[^\x00-\x1f\x7f<>"\\?]*(?:\?[^\x00-\x1f\x7f<>"]*)?)?""")


def hit_in(beacon: Beacon, origin: str | None, agent: str, access: Access) -> Hit:
    found = _URL.fullmatch(beacon.page or "")
    if not found or not found[0] or leads_away(found["rest"] or ""):
        raise BadHit("page must be a path or an http URL, without markup, backslashes or control characters")
    if found["origin"] and not access.allows_origin(found["origin"].lower()):
        raise BadHit("page is not on one of the site's origins")
    if beacon.user and beacon.user.startswith((ID_PREFIX, VISITOR_PREFIX)):
        raise BadHit(f"user must not start with {ID_PREFIX} or {VISITOR_PREFIX}")
    # Whoever tries their own site on loopback may well use a headless browser.
    user_agent = None if is_local_origin(origin or found["origin"] or "") else agent
    visitor, status = VISITOR_PREFIX + beacon.visitor, beacon.status or None
    return Hit(page=found[0], user=beacon.user, anonymous_id=visitor, user_agent=user_agent, status=status)


class Vetting:
    def __init__(self, store: RedisStore, settings: Settings) -> None:
        self._store, self._settings, self._views = store, settings, Buckets(_DAY_SECONDS)

    async def passes(self, hit: Hit, network: str, view: View) -> bool:
        """One address counts as one visitor toward showing a page or taking it for gone, and adds few of its views."""
        page, is_fine = view.spell(str(hit.page)), clean_status(hit.status) == FINE
        if isinf(Privacy.of(view.settings.private_pages, 1).visitors_needed(page)):
            return True
        ids, signals = page_ids([page]), view.ranker.signals
        assert isinstance(signals, LiveSignals)
        if not (is_fine and view.ranker.shows(ids)[0]) and not await self._is_witness(hit, network, page, is_fine):
            return False
        views = VIEWS_A_DAY + SHARE_OF_VIEWS * signals.recent_views(view.ranker.in_signals(ids)[0])
        return self._views.take((network, int(ids[0])), views, time.monotonic())

    async def _is_witness(self, hit: Hit, network: str, page: str, is_fine: bool) -> bool:
        """The first visitor from an address is. Redis knows of it, so that neither replicas nor restarts add more."""
        key = self._store.keys.witness + self._key.visitor(network, f"{is_fine} {page}")[-16:]
        who = self._key.visitor(f"{hit.anonymous_id} {hit.user or ''}", page)[-16:].encode()
        first = await asyncio.to_thread(self._store.redis.run, "witness", [key], who=who, seconds=_WITNESS_SECONDS)
        return bool(first == who)

    @cached_property
    def _key(self) -> AddressKey:
        return address_key(self._settings)
