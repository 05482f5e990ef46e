"""Which field is where, going by the names of a table's columns or of an object's keys."""

import re
from collections.abc import Callable, Iterable, Mapping
from functools import cache
from types import MappingProxyType
from typing import Any, NamedTuple

from pagetrail.core.arrays import Ints
from pagetrail.readers.columns import Column, Table, mended
from pagetrail.readers.vocabulary import IDENTITIES, NO_SHAPE, OF_HITS, OF_REQUESTS, REQUEST_PAGES, SHAPES, USUAL, Shape
from pagetrail.settings import Settings

Path = tuple[str, ...]


def plain(name: str) -> str:
    """
    >>> plain("User ID"), plain("cs(User-Agent)"), plain("@timestamp")
    ('userid', 'csuseragent', '@timestamp')
    """
    return re.sub(r"[^\w@]|_", "", name.lower())


class Layout(NamedTuple):
    name: str
    paths: dict[str, list[Path]]
    are_requests: bool = False
    in_utc: bool = False
    mends: Mapping[str, Callable[[str], str]] = MappingProxyType({})
    """By name, what undoes a format's own way of writing a value."""

    def lacks(self) -> list[str]:
        """What a hit needs, and this does not have."""
        needs = {"user": IDENTITIES, "page": {"page"}, "time": {"time"}}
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
            first, *others = (_dug(mended(column_named(name), self.mends.get(name)), keys) for name, *keys in paths)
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


@cache
def _plain_words(text: str) -> list[str]:
    return list(map(plain, text.split()))


class _Names:
    def __init__(self, names: Iterable[str]) -> None:
        self._names = list(names)
        self._by_plain = {plain(name): name for name in reversed(self._names)}

    def first(self, usual: str) -> list[Path]:
        return next(([(self._by_plain[name],)] for name in _plain_words(usual) if name in self._by_plain), [])

    def resolved(self, path: str) -> list[Path]:
        """A key may have dots of its own."""
        keys = path.split(".")
        for size in range(len(keys), 0, -1):
            head = ".".join(keys[:size])
            if name := head if head in self._names else self._by_plain.get(plain(head)):
                return [(name, *keys[size:])]
        return []

    def shape(self) -> Shape:
        return next((each for each in SHAPES if any(all(map(self.first, mark)) for mark in each.marks)), NO_SHAPE)

    def are_of_requests(self) -> bool:
        has = {field for field, usual in OF_REQUESTS.items() if self.first(usual)}
        if self.first(REQUEST_PAGES) or has >= {"method", "status"}:
            return True
        by_address = has >= {"ip", "status"} and not has & {"user", "anonymous_id"} and not self.first("page")
        return "event" not in has and ("method" in has or by_address)


def recognise(keys: Iterable[str], mapping: Mapping[str, str], are_requests: bool = False) -> Layout:
    """The mapping goes before a known shape, and that before the usual names.

    >>> recognise(["Visitor ID", "URL", "meta"], {"time": "meta.at"}).paths
    {'anonymous_id': [('Visitor ID',)], 'page': [('URL',)], 'time': [('meta', 'at')]}
    """
    names = _Names(keys)
    are_requests |= bool(mapping.get("method"))
    if names.first("user") and names.first("page") and not are_requests:
        shape, usual = NO_SHAPE, OF_HITS
    else:
        shape = names.shape()
        are_requests |= shape.are_requests if shape.name else names.are_of_requests()
        usual = OF_REQUESTS | {"event": ""} if are_requests else USUAL | {"method": ""}
    paths = {field: names.first(choices) for field, choices in usual.items()}
    for field, choices in shape.paths.items():
        paths[field] = [path for choice in choices.split() for path in names.resolved(choice)] or paths.get(field, [])
    paths |= _of_shippers(names, paths) if are_requests else {}
    if not any(map(paths.get, IDENTITIES)):
        paths["user"] = names.first("session_id session")
    mapped = {field: names.resolved(path) if path else [] for field, path in mapping.items()}
    taken = [path for each in mapped.values() for path in each]
    # Beside a page of a usual name, a "type" is more likely that of its content. A mapping does not change that.
    if not paths.get("event") and not (paths.get("page") or (are_requests and mapped.get("page"))):
        paths["event"] = names.first("type")
    paths = {field: [path for path in each if path not in taken] for field, each in paths.items()} | mapped
    if paths["date"] == paths["time"]:
        del paths["date"]
    in_utc = shape.in_utc or bool(names.first("cs_uri_stem cs_uri"))
    return Layout(
        shape.name, {field: each for field, each in paths.items() if each}, are_requests, in_utc, _mends(names)
    )


def _of_shippers(names: _Names, paths: dict[str, list[Path]]) -> dict[str, list[Path]]:
    """Where they parse a line, its "host" is the client. Otherwise, for Vector, it is the machine that ships."""
    is_shipped = bool(names.first("code source_type"))
    if not paths["ip"] and (is_shipped or not any(map(paths.get, IDENTITIES))):
        return {"ip": names.first("host"), "host": []}
    return {"host": []} if names.first("source_type") and paths["host"] == names.first("host") else {}


def _mends(names: _Names) -> dict[str, Callable[[str], str]]:
    """CloudFront escapes a URL's own escapes. IIS undoes them, and then writes a plus for a space."""
    if names.first("x_edge_location x_edge_request_id x_host_header timestamp_ms"):
        return dict.fromkeys(("cs-uri-stem", "cs-uri-query"), _unescaped_once)
    return {"cs-uri-stem": _with_spaces, "uri_is_args_args": _without_dash, "client_and_port": _without_port}


def _unescaped_once(text: str) -> str:
    return text.replace("%25", "%")


def _with_spaces(path: str) -> str:
    return path.replace("+", " ")


def _without_dash(url: str) -> str:
    """nginx writes one where there is no query."""
    return url if "?" in url else url.removesuffix("-")


def _without_port(address: str) -> str:
    return address.rpartition(":")[0]
