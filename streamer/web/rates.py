"""Telling clients apart by their address, and limiting how much each may do."""

import logging
from collections import OrderedDict
from collections.abc import Hashable
from functools import lru_cache
from ipaddress import ip_address, ip_network

from aiohttp import web

from pagetrail.core.addresses import is_inside, plain_address
from pagetrail.settings import Settings

log = logging.getLogger(__name__)

_KEYS_KEPT = 200_000
_IPV6_PREFIX = 56
"""A household is given this much."""


class Buckets:
    """Each key's bucket drains evenly. Past a bound on their number, the one that was used longest ago is dropped."""

    def __init__(self, seconds_to_drain: float) -> None:
        self._seconds = seconds_to_drain
        self._levels: OrderedDict[Hashable, tuple[float, float]] = OrderedDict()

    def take(self, key: Hashable, size: float, now: float) -> bool:
        """
        >>> buckets = Buckets(seconds_to_drain=10)
        >>> [buckets.take("a", 2, now) for now in (0, 0, 0, 4, 5)]
        [True, True, False, False, True]
        """
        level, then = self._levels.pop(key, (0.0, now))
        level = max(level - (now - then) * size / self._seconds, 0)
        self._levels[key] = level + (fits := level + 1 <= size), now
        if len(self._levels) > _KEYS_KEPT:
            self._levels.popitem(last=False)
        return fits


class Clients:
    def __init__(self, settings: Settings) -> None:
        self._proxies, self._trusted = settings.proxies, list(map(ip_network, settings.trusted_networks))
        self._network, self._warned = lru_cache(maxsize=2**16)(self._network_of), False

    def network(self, request: web.BaseRequest) -> str | None:
        """None for a trusted one. A client can make up any entry of X-Forwarded-For that no proxy of the site added."""
        hops = [hop for value in request.headers.getall("X-Forwarded-For", ()) for hop in value.split(",")]
        peer = request.remote or ""
        if hops and not self._proxies and not self._warned and is_inside(peer):
            self._warned = True
            log.warning("Requests come through a proxy, so all visitors share one address's limits. Set proxies.")
        return self._network([*hops, peer][-self._proxies - 1 :][0][:100])

    def _network_of(self, hop: str) -> str | None:
        try:
            address = ip_address(plain_address(hop).partition("%")[0])
        except ValueError:
            return "unknown"
        if any(address in network for network in self._trusted):
            return None
        return str(ip_network((address, _IPV6_PREFIX), strict=False) if address.version == 6 else address)
