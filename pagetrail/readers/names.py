"""Which field is where, going by the names of a table's columns or of an object's keys."""

import re
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

from pagetrail.core.arrays import Ints
from pagetrail.readers.columns import Column, Table
from pagetrail.settings import Settings

Path = tuple[str, ...]

_REQUEST_PAGES = "request_uri request_path request request_line cs_uri_stem cs_uri"
# Of those that are there, the first is taken.
_USUAL = {
    "user": "user user_id uid username remote_user cs_username client_username person_id customer_id member_id"
    " distinct_id",
    "anonymous_id": "anonymous_id anon_id user_pseudo_id domain_userid visitor_id visitor full_visitor_id cookie_id"
    " device_id client_id",
    "ip": "ip ip_address remote_addr client_ip remote_ip c_ip client_host client_addr remote_address remote_host"
    " user_ipaddress remote client",
    "forwarded_for": "http_x_forwarded_for x_forwarded_for request_x_forwarded_for cs_x_forwarded_for forwarded_for xff"
    " http_cf_connecting_ip cf_connecting_ip http_x_real_ip x_real_ip",
    "user_agent": "user_agent http_user_agent cs_user_agent request_user_agent agent ua",
    "page": f"page page_url page_location url request_url {_REQUEST_PAGES} uri document_uri page_path path page_id"
    " item_id item content_id article_id product_id",
    "method": "method request_method cs_method http_method verb",
    "time": "start_utc time timestamp ts date_time event_time event_timestamp msec time_iso8601 time_local"
    " derived_tstamp collector_tstamp created_at visited_at viewed_at occurred_at date",
    "date": "date",
    "status": "status status_code http_status sc_status downstream_status response_status response_code",
    "bytes": "bytes body_bytes_sent bytes_sent sc_bytes downstream_content_size",
    "event": "event_name event_type event",
}
_OF_REQUESTS = _USUAL | {
    "host": "x_host_header cs_host http_host request_host host vhost server_name",
    "query": "cs_uri_query query_string args query",
    "content_type": "sc_content_type sent_http_content_type downstream_content_type",
    "status": _USUAL["status"] + " code",
    "bytes": _USUAL["bytes"] + " size",
}
# A hit in Pagetrail's own format may have any other fields, and they are ignored.
_OF_HITS = {name: name for name in ("user", "anonymous_id", "ip", "user_agent", "page", "date", "status", "bytes")}
_OF_HITS["time"] = _USUAL["time"]


class _Shape(NamedTuple):
    name: str
    marks: list[set[str]]
    """It has all the keys of any of these."""
    paths: dict[str, str]
    """For each line, the first of a field's paths that has a value."""
    are_requests: bool = False
    in_utc: bool = False


_SHAPES = (
    _Shape(
        "Segment or RudderStack",
        [{"type", "anonymousId"}, {"type", "messageId"}, {"type", "userId", "properties"}, {"type", "previousId"}],
        {
            "event": "type",
            "anonymous_id": "previousId anonymousId",
            "page": "properties.url properties.path context.page.url context.page.path",
            "query": "properties.search",
            "time": "timestamp originalTimestamp sentAt receivedAt",
            "ip": "context.ip request_ip",
            "user_agent": "context.userAgent",
        },
    ),
    _Shape(
        "Snowplow",
        [{"event", "collector_tstamp"}, {"event", "derived_tstamp"}],
        {"event": "event", "page": "page_url page_urlpath", "time": "derived_tstamp collector_tstamp"},
        in_utc=True,
    ),
    _Shape(
        "GA4",
        [{"event_name", "event_params"}],
        {"page": "event_params.page_location.string_value", "time": "event_timestamp"},
    ),
    _Shape(
        "Caddy",
        [{"ts", "request"}, {"ts", "logger", "msg"}],
        {
            "ip": "request.client_ip request.remote_ip request.remote_addr",
            "forwarded_for": "request.headers.X-Forwarded-For",
            "user_agent": "request.headers.User-Agent",
            "method": "request.method",
            "host": "request.host",
            "page": "request.uri request",
            "content_type": "resp_headers.Content-Type",
        },
        are_requests=True,
    ),
)


def plain(name: str) -> str:
    """
    >>> plain("User ID"), plain("cs(User-Agent)"), plain("@timestamp")
    ('userid', 'csuseragent', 'timestamp')
    """
    return re.sub(r"[\W_]+", "", name.lower())


class Layout(NamedTuple):
    name: str
    paths: dict[str, list[Path]]
    are_requests: bool = False
    in_utc: bool = False

    def lacks(self) -> list[str]:
        """What a hit needs, and this does not have."""
        needs = {"user": {"user", "anonymous_id", "ip", "forwarded_for"}, "page": {"page"}, "time": {"time"}}
        return [need for need, fields in needs.items() if not fields & self.paths.keys()]

    @property
    def names(self) -> list[str]:
        """The columns or keys that it takes values from."""
        return list(dict.fromkeys(path[0] for paths in self.paths.values() for path in paths))

    @property
    def time_names(self) -> set[str]:
        return {path[0] for path in self.paths.get("time", ())}

    def table(self, column_named: Callable[[str], Column], rows: Ints, format: str) -> Table:
        def column(paths: list[Path]) -> Column:
            first, *others = (_dug(column_named(name), keys) for name, *keys in paths)
            for other in others:
                first = [later if value is None or value == "" else value for value, later in zip(first, other)]
            return first

        columns = {field: column(paths) for field, paths in self.paths.items()}
        return Table(self.name or format, columns, rows, self.are_requests, self.in_utc)


def _dug(column: Column, keys: list[str]) -> Column:
    for key in keys:
        column = [value.get(key) if type(value) is dict else _in_list(value, key) for value in column]
    # A header can have several values.
    return [value[0] if type(value) is list and value else value for value in column] if keys else column


def _in_list(entries: Any, key: str) -> Any:
    """By position or, as in GA4's parameters, by the entries' own key."""
    if type(entries) is not list:
        return None
    if key.isdecimal():
        return entries[int(key)] if int(key) < len(entries) else None
    return next((each.get("value") for each in entries if type(each) is dict and each.get("key") == key), None)


def mapping_of(settings: Settings) -> dict[str, str]:
    return {field.strip(): path.strip() for field, _, path in (pair.partition("=") for pair in settings.mapping)}


def recognise(names: Iterable[str], mapping: Mapping[str, str], are_requests: bool = False) -> Layout:
    """The mapping goes before a known shape, and that before the usual names.

    >>> recognise(["Visitor ID", "URL", "meta"], {"time": "meta.at"}).paths
    {'anonymous_id': [('Visitor ID',)], 'page': [('URL',)], 'time': [('meta', 'at')]}
    """
    names = list(names)
    by_plain = {plain(name): name for name in reversed(names)}

    def first(usual: str) -> list[Path]:
        return next(([(by_plain[name],)] for name in map(plain, usual.split()) if name in by_plain), [])

    def resolved(path: str) -> list[Path]:
        """A key may have dots of its own."""
        keys = path.split(".")
        for size in range(len(keys), 0, -1):
            head = ".".join(keys[:size])
            if name := head if head in names else by_plain.get(plain(head)):
                return [(name, *keys[size:])]
        return []

    if first("user") and first("page") and not are_requests:
        shape, usual = _Shape("", [], {}), _OF_HITS
    else:
        known = (each for each in _SHAPES if any(mark.issubset(names) for mark in each.marks))
        shape = next(known, _Shape("", [], {}))
        says_request = first(f"{_USUAL['method']} {_REQUEST_PAGES}") or mapping.get("method")
        are_requests |= shape.are_requests or bool(says_request and not (shape.name or first(_USUAL["event"])))
        usual = _OF_REQUESTS if are_requests else _USUAL | {"method": ""}
    paths = {field: first(choices) for field, choices in usual.items()}
    for field, choices in shape.paths.items():
        paths[field] = [path for choice in choices.split() for path in resolved(choice)] or paths.get(field, [])
    if not any(map(paths.get, ("user", "anonymous_id", "ip", "forwarded_for"))):
        # Log shippers that parse a line call the client its host.
        paths |= {"ip": first("host"), "host": []} if are_requests else {"user": first("session_id session")}
    mapped = {field: resolved(path) if path else [] for field, path in mapping.items()}
    taken = [path for each in mapped.values() for path in each]
    paths = {field: [path for path in each if path not in taken] for field, each in paths.items()} | mapped
    if not paths.get("page") and not paths.get("event"):
        paths["event"] = first("type")
    if paths["date"] == paths["time"]:
        del paths["date"]
    return Layout(shape.name, {field: each for field, each in paths.items() if each}, are_requests, shape.in_utc)
