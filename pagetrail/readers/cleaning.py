"""The rules that take one line's raw values to a user and a page. Each gives a value or a Reason, or raises BadHit."""

import re
import reprlib
from collections.abc import Callable, Sequence
from fnmatch import translate
from functools import cached_property
from typing import Any
from urllib.parse import unquote
from zoneinfo import ZoneInfo

from pagetrail.core.addresses import ID_PREFIX, AddressKey, fingerprint_in, is_address, plain_address, visitor_address
from pagetrail.core.fields import MAX_USER_BYTES, clean_address, clean_user
from pagetrail.core.spelling import Spelling
from pagetrail.core.urls import is_robots_file, paths_pattern, split_origin
from pagetrail.errors import BadHit, PagetrailError
from pagetrail.readers.columns import Memo
from pagetrail.readers.names import plain
from pagetrail.readers.reasons import Reason
from pagetrail.readers.requests import given, is_crawler, split_request, unescaped, why_no_page
from pagetrail.readers.secret import address_key
from pagetrail.settings import Settings

_ONE_SECRET = "Set the same one everywhere, or add this one by running `pagetrail rebuild` with it"
_NO_LOGIN = re.compile(r'(^| )-( |$)|["[]|\d, ')
_PLACEHOLDERS = {"", "-", "null", "none", "undefined", "\\n", "(not set)"}
_PLACEHOLDERS_BESIDE_ID = {*_PLACEHOLDERS, "0", "na", "n/a", "nan", "anonymous", "guest"}
_HOST = re.compile(r"[\w.:\[\]-]+")
_PORT = re.compile(r":\d+\Z")
_SAME_SITE = re.compile(r"\A(?:www\d?|m|amp)\.")


def site_of(host: str) -> str:
    """
    >>> site_of("www.example.com:8443")
    'example.com'
    """
    return _SAME_SITE.sub("", _PORT.sub("", host))


def is_no_id(value: object, beside: object = None) -> bool:
    """What exports write for none. It matters only where there is something else to go by, and more with an id."""
    placeholders = _PLACEHOLDERS if beside is None or is_no_id(beside) else _PLACEHOLDERS_BESIDE_ID
    return str(value).lower() in placeholders


def are_plain_ids(values: Sequence[Any]) -> bool:
    if not values or set(map(type, values)) != {str} or not all(map(str.strip, values)):
        return False
    joined = "".join(values)
    return joined.isascii() and ID_PREFIX not in joined and max(map(len, values)) <= MAX_USER_BYTES


def _paths(paths: Sequence[str]) -> re.Pattern[str]:
    return re.compile(paths_pattern(paths), re.IGNORECASE | re.DOTALL)


class Cleaner:
    """`accepts` says whether a secret's fingerprint is the site's. In publishing, a page keeps its own spelling, since
    that is for the site's recorded settings to decide."""

    def __init__(
        self, settings: Settings, accepts: Callable[[str], bool] = lambda fingerprint: True, publishing: bool = False
    ) -> None:
        self.settings, self.zone = settings, ZoneInfo(settings.timezone)
        self._spell = clean_address if publishing else Spelling.of(settings).page
        self._accepts = Memo(accepts)
        self._page_events = set(map(plain, settings.page_events))
        self._hosts = re.compile("|".join(translate(site_of(host.lower())) for host in settings.hosts))
        self._included, self._excluded = _paths(settings.include_pages), _paths(settings.exclude_pages)
        self._always = _paths(settings.always_pages)
        self._selects = bool(settings.hosts or settings.include_pages or settings.exclude_pages)
        self.request_url, self.page = Memo(self._request_url), Memo(self._page)
        self.agent = Memo(self._agent)

    def event(self, name: object) -> bool | Reason:
        return not isinstance(name, str) or not name or plain(name) in self._page_events or Reason("other_event", name)

    def url(self, page: object, host: object = None, query: object = None) -> object:
        """Put together again what a format has in fields of their own."""
        if not isinstance(page, str) or not page:
            return page
        if "?" not in page and (query := given(query).removeprefix("?")):
            page = f"{page}?{query}"
        return f"https://{host}{page}" if page.startswith("/") and _HOST.fullmatch(given(host)) else page

    def _request_url(
        self, request: object, method: object = None, host: object = None, query: object = None, content: object = None
    ) -> object:
        if not isinstance(request, str):
            return request
        verb, url = split_request(request, given(method))
        if verb != "GET":
            return Reason("method", f"{verb} {url}")
        # A request for //a.b/c is for a path, not for a host.
        url = str(self.url(re.sub("^//+", "/", unescaped(url)), host, unescaped(given(query))))
        return url if self._always.match(split_origin(url)[1]) else why_no_page(url, given(content)) or url

    def _page(self, url: object) -> str | Reason:
        page = self._spell(url)
        if self._selects:
            host, path = split_origin(str(url).strip())[0], Spelling(keep_endings=True).page(url)
            if host and not self._hosts.match(site_of(host)):
                return Reason("other_host", host)
            is_included = self._included.match(path) or not self.settings.include_pages
            if (self._excluded.match(path) or not is_included) and not is_robots_file(path):
                return Reason("excluded", path)
        return page

    def _agent(self, value: object) -> str | Reason:
        """Spelt alike from every format. IIS writes a plus for a space, and CloudFront escapes it once or twice."""
        agent = unquote(unquote(unescaped(given(value)))).replace("+", " ").strip()
        return Reason("crawler", agent) if not self.settings.keep_crawlers and is_crawler(agent) else agent

    def address(self, peer: object, forwarded: object = None) -> str:
        return visitor_address(given(peer), given(forwarded), self.settings.visitor_address)

    def user(self, user: object, anonymous: object = None, address: str | None = None, agent: str | None = None) -> str:
        if is_no_id(user, beside=anonymous):
            if not is_no_id(anonymous):
                user = anonymous
            elif address:
                return self.key.visitor(address, agent or "")
            elif anonymous is not None:
                user = None
        id_ = clean_user(user)
        if (fingerprint := fingerprint_in(id_)) and not self._accepts(fingerprint):
            raise BadHit(f"user was hashed with another address_secret than the site's visitors. {_ONE_SECRET}")
        return id_

    def request_user(
        self, user: object, anonymous: object = None, address: str | None = None, agent: str | None = None
    ) -> str:
        """Where the login belongs, a server's own format may have anything."""
        if isinstance(login := _logged(user), str):
            if is_address(login):
                return self.user(None, None, plain_address(login), agent)
            if _NO_LOGIN.search(login):
                raise BadHit(f"user {reprlib.repr(login)} is no login. The line is torn, or needs log_format")
        return self.user(login, _logged(anonymous), address, agent)

    @cached_property
    def key(self) -> AddressKey:
        """The wrong one stops the process, since a dead letter has no address from which to mend the hit."""
        key = address_key(self.settings)
        if not self._accepts(key.fingerprint):
            raise PagetrailError(
                f"address_secret is not the site's, so every visitor would split in two. {_ONE_SECRET}."
            )
        return key


def _logged(value: object) -> object:
    return (None if value in ("-", '""') else unescaped(value)) if isinstance(value, str) else value
