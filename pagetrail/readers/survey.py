"""Noticing a log in which visitors, or the pages of different sites, would silently become one."""

import re
from collections import Counter
from collections.abc import Iterable
from itertools import accumulate, repeat
from typing import Any

from pagetrail.core.addresses import fingerprint_in, is_cdn, is_inside
from pagetrail.core.urls import split_origin
from pagetrail.errors import PagetrailError
from pagetrail.readers.cleaning import site_of
from pagetrail.settings import Settings

VIEWS_SURVEYED = 50_000
_VIEWS_OF_A_TRICKLE = 200
_MOST = 0.8
_AGENTS_AN_ADDRESS = 5
_FEW_PROXIES, _VIEWS_THROUGH_PROXIES = 4, 100
_VISITORS_OF_ONE = 10
# Scanners make hosts up, so one with less than this share of the views is not taken for a site.
_SITE_SHARE = 0.02
_NO_SITE = re.compile(r"|_|localhost|[\d.]+|\[.*\]|.*\.(cloudfront\.net|elb\.amazonaws\.com)")


class Survey:
    """It looks at the first views of each source, so that no later visitor can bring a long run to a stop."""

    def __init__(self, settings: Settings) -> None:
        self._checks_hosts = not (settings.keep_host or settings.hosts)
        self._checks_addresses = settings.visitor_address != "peer"
        self._checks_logins = not any(pair.startswith("user=") for pair in settings.mapping)
        self._sites: set[str] = set()
        self._forget()

    def _forget(self) -> None:
        self._views, self._views_checked, self._hosts = 0, 0, Counter[str]()
        self._visitors, self._logins = Counter[tuple[str, str]](), set[tuple[str, str]]()

    @property
    def is_open(self) -> bool:
        return self._views < VIEWS_SURVEYED

    def next_source(self) -> None:
        """Small files are judged together."""
        if not self.is_open:
            self._sites = self._main_sites()
            self._forget()

    def add(
        self,
        urls: Iterable[Any],
        users: Iterable[str],
        addresses: Iterable[str] | None,
        agents: Iterable[str] | None,
        are_requests: bool,
    ) -> None:
        for url, views in Counter(urls).items():
            self._hosts[site_of(split_origin(str(url))[0])] += views
        for (user, address, agent), views in Counter(zip(users, addresses or repeat(""), agents or repeat(""))).items():
            self._views += views
            if address and fingerprint_in(user):
                self._visitors[address, agent] += views
            elif address and are_requests:
                self._logins.add((user, address))

    def check(self, source: str) -> None:
        """Raises with the option to set. After a first look, a trickle of views is left until it says something."""
        if self._views == self._views_checked or (self._views_checked and self._views < _VIEWS_OF_A_TRICKLE):
            return
        self._views_checked = self._views
        if self._checks_hosts and len(sites := sorted(self._main_sites())) > 1:
            raise PagetrailError(
                f"{source} mixes the hosts {', '.join(sites[:5])}, whose pages would merge. Take one with "
                f"--hosts {sites[0]}, keep them apart with --keep-host, or take all as one site with --hosts '*'."
            )
        if self._checks_addresses and (sign := self._sign_of_proxy()):
            raise PagetrailError(
                f"The addresses in {source} are a proxy's ({sign}), so visitors would merge. Log X-Forwarded-For, and "
                "set --visitor-address forwarded or --log-format. To take them as they are, set --visitor-address peer."
            )
        shared = sum(each for each in Counter(login for login, _ in self._logins).values() if each >= _VISITORS_OF_ONE)
        if self._checks_logins and shared and shared >= _MOST * (len(self._logins) + len(self._visitors)):
            raise PagetrailError(
                f"In {source}, {shared:,} addresses share one login or a few, so visitors would merge. To go by "
                "address, set --mapping user= (with nothing after it). To go by login, name its field there."
            )

    def _main_sites(self) -> set[str]:
        least = _SITE_SHARE * self._hosts.total()
        return self._sites | {host for host, n in self._hosts.items() if n >= least and not _NO_SITE.fullmatch(host)}

    def _sign_of_proxy(self) -> str | None:
        visitors, agents = Counter(address for address, _ in self._visitors), {agent for _, agent in self._visitors}
        most = _MOST * visitors.total()
        busiest = 1 + sum(seen < most for seen in accumulate(sorted(visitors.values(), reverse=True)))
        if len(agents) >= _AGENTS_AN_ADDRESS * busiest:
            return f"{len(agents):,} different browsers come mostly from {busiest:,}"
        views = self._visitors.total()
        are_few = len(visitors) <= _FEW_PROXIES or visitors.total() >= _VISITORS_OF_ONE * len(visitors)
        if views >= _VIEWS_THROUGH_PROXIES and are_few and all(map(is_inside, visitors)):
            return f"{views:,} views come from {len(visitors)} on a private network"
        sample = list(visitors)[:100]
        if visitors.total() >= _VISITORS_OF_ONE and sum(map(is_cdn, sample)) >= _MOST * len(sample):
            return "they are Cloudflare's"
        return None
