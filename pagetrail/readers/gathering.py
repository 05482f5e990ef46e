"""From columns of raw values to clean hits. Every format, from files and from Kafka, goes through this."""

from datetime import UTC

import numpy as np

from pagetrail.core.arrays import Ints
from pagetrail.core.events import Merge
from pagetrail.core.fields import FINE, clean_status, clean_user
from pagetrail.core.hits import Hits
from pagetrail.core.urls import split_origin
from pagetrail.readers.cleaning import Cleaner, are_plain_ids, is_no_id
from pagetrail.readers.columns import Coded, Numbering, Parsed, Table, taken
from pagetrail.readers.reasons import Reason
from pagetrail.readers.requests import request_status
from pagetrail.readers.sieve import Clock, Sieve, StampOf
from pagetrail.readers.survey import Survey
from pagetrail.readers.timing import TimeReader


class Gathering:
    """A batch of hits, taken in pieces. A small piece is done with while it is still in the processor's cache."""

    def __init__(self, cleaner: Cleaner, survey: Survey | None = None, with_bytes: bool = False) -> None:
        self._cleaner, self._survey, self._with_bytes = cleaner, survey, with_bytes
        self._pages, self._users = Numbering(cleaner.page), Numbering(cleaner.user, are_clean=are_plain_ids)
        self._request_users = Numbering(cleaner.request_user, self._users.results)
        self._statuses = Numbering(clean_status)
        self._request_statuses = Numbering(request_status, self._statuses.results)
        self._pieces, self._bytes = [np.empty((4, 0), np.int64)], list[Ints]()
        self._links: dict[tuple[str, str], int] = {}
        self._had_drops, self.size = False, 0

    def add(
        self, parsed: Parsed, now_ms: Ints, times: TimeReader | None = None, stamp_of: StampOf | None = None
    ) -> dict[int, Reason]:
        """Returns why each line that is no hit is none.

        No time may be far ahead of its line's `now_ms`. A line without a time gets its stamp, if it has one.
        """
        times, dropped = times or TimeReader(self._cleaner.settings.date_order, learns=False), dict(parsed.dropped)
        had_drops, self._had_drops = self._had_drops, True  # In case a step raises.
        for table in parsed.tables:
            clock = Clock(table, times, UTC if table.in_utc else self._cleaner.zone, now_ms, stamp_of)
            self._find_links(table, clock)
            self._add(table, Sieve(table, dropped), clock)
        self._had_drops = had_drops or bool(dropped)
        return dropped

    def _add(self, table: Table, sieve: Sieve, clock: Clock) -> None:
        cleaner, are_requests, raw = self._cleaner, table.are_requests, sieve.raw
        agents, addresses = Numbering(cleaner.agent), Numbering(cleaner.address)
        urls = Numbering(cleaner.request_url if are_requests else cleaner.url)
        if sieve.has("event"):
            sieve.step("event", Numbering(cleaner.event), raw("event"))
        if are_requests:
            sieve.step("url", urls, sieve.needed("page"), raw("method"), raw("host"), raw("query"), raw("content_type"))
        elif sieve.has("host", "query"):
            sieve.step("url", urls, sieve.needed("page"), raw("host"), raw("query"))
        if sieve.has("user_agent"):
            sieve.step("agent", agents, raw("user_agent"))
        sieve.step("status", self._request_statuses if are_requests else self._statuses, sieve.needed("status"))
        sieve.step("page", self._pages, sieve.clean("url", urls) or sieve.needed("page"))
        if sieve.has("ip", "forwarded_for"):
            sieve.step("address", addresses, sieve.needed("ip"), raw("forwarded_for"))
        who = sieve.needed("user"), raw("anonymous_id"), sieve.clean("address", addresses), sieve.clean("agent", agents)
        sieve.step("user", self._request_users if are_requests else self._users, *who)
        sieve.keep("time", *clock.read(sieve))
        self._pieces.append(np.stack([sieve["user"], sieve["page"], sieve["time"], sieve["status"]]))
        self.size += len(sieve.left)
        if self._with_bytes:
            sizes = Numbering(_size)
            numbers = sizes.of(sieve.needed("bytes"))
            self._bytes.append(np.array(list(sizes.results), np.int64)[numbers])
        if self._survey and self._survey.is_open and (are_requests or sieve.has("ip", "forwarded_for")):
            is_fine = sieve["status"] == self._statuses.results.get(FINE)
            self._survey.add(
                taken(sieve.clean("url", urls) or [], np.flatnonzero(is_fine))
                if are_requests and is_fine.any()
                else [],
                Coded(list(self._users.results), sieve["user"]),
                sieve.clean("address", addresses),
                sieve.clean("agent", agents),
                are_requests,
            )

    def _find_links(self, table: Table, clock: Clock) -> None:
        """Also in events that are no page view, such as a login."""
        if not table.columns.keys() >= {"user", "anonymous_id"}:
            return
        sieve, pairs = Sieve(table, {}), Numbering(_link)
        sieve.step("pair", pairs, sieve.raw("anonymous_id"), sieve.raw("user"))
        sieve.keep("time", *clock.read(sieve))
        for pair, ms in zip(sieve.clean("pair", pairs) or [], sieve["time"].tolist()):
            self._links[pair] = min(ms, self._links.get(pair, ms))

    def hits(self) -> Hits:
        user, page, time, status = np.concatenate(self._pieces, axis=1)
        classes = np.array(list(self._statuses.results), np.int64)
        urls = (url for url, number in self._pages.items() if isinstance(url, str) and number >= 0)
        hosts = {split_origin(url.strip())[0] for url in urls} if self._cleaner.settings.keep_host else set()
        links = sorted((Merge(*pair, ms) for pair, ms in self._links.items()), key=lambda link: (link.time_ms, link))
        users, pages = list(self._users.results), list(self._pages.results)
        hits = Hits(users, pages, user, page, time, classes[status], frozenset(hosts - {""}), links)
        # A dropped row may have left a user or a page that no hit names.
        return hits.take(np.arange(len(hits))) if self._had_drops else hits

    def bytes(self) -> Ints:
        """Of each hit's response, or -1 where the format has none."""
        return np.concatenate([np.empty(0, np.int64), *self._bytes])


_NO_LINK = Reason("user")


def _link(visitor: object, user: object) -> tuple[str, str] | Reason:
    if is_no_id(visitor) or is_no_id(user, beside=visitor) or str(visitor) == str(user):
        return _NO_LINK
    return clean_user(visitor), clean_user(user)


def _size(value: object) -> int:
    return -1 if value is None else int(text) if (text := str(value)).isdecimal() and len(text) < 16 else 0
