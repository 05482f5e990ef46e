"""Formats of lines: the usual ones of web servers, any that a user's server is set to, W3C's, and Snowplow's."""

import re
from collections.abc import Callable, Mapping, Sequence
from operator import itemgetter
from typing import Any, NamedTuple

from pagetrail.core.arrays import Ints
from pagetrail.errors import PagetrailError
from pagetrail.readers.columns import Column, Table
from pagetrail.readers.names import Layout, recognise

W3C_FIELDS = "#Fields:"

# Repeats are possessive, so that no line can make a pattern take long.
_QUOTED = r'[^"\\]*+(?:\\.[^"\\]*+)*+'
_COMBINED = (
    r"(?:(?P<host>[^ ,]++) (?!- ))?(?P<remote_addr>[^ ]++(?:(?<=,) [^ ]++)*+) [^ ]++ "
    r"(?P<remote_user>[^ ]++(?: (?!\[)[^ ]++)*+) "
    rf'\[(?P<time_local>[^\]]++)\] "(?P<request>{_QUOTED})" (?P<status>\d\d\d|-) (?P<bytes>\d++|-)'
    rf'(?: "{_QUOTED}" "(?P<user_agent>{_QUOTED})"(?: "(?P<forwarded_for>{_QUOTED})")?(?: |$)| (?!")|$)'
)
_LOAD_BALANCER = (
    r"(?:[a-z2]++ )?(?P<time>\d{4}-[^ ]++) [^ ]++ (?P<ip>[^ ]+):\d++(?: [^ ]++){4} (?P<status>\d++|-)(?: [^ ]++){2} "
    rf'(?P<bytes>\d++) "(?P<request>{_QUOTED})"(?: "(?P<user_agent>{_QUOTED})"|$)'
)
_CLOUDFRONT_FIELDS = """
    date time x-edge-location sc-bytes c-ip cs-method cs(Host) cs-uri-stem sc-status cs(Referer) cs(User-Agent)
    cs-uri-query cs(Cookie) x-edge-result-type x-edge-request-id x-host-header cs-protocol cs-bytes time-taken
    x-forwarded-for ssl-protocol ssl-cipher x-edge-response-result-type cs-protocol-version fle-status
    fle-encrypted-fields c-port time-to-first-byte x-edge-detailed-result-type sc-content-type sc-content-len
    sc-range-start sc-range-end
"""
_SNOWPLOW_CELLS = 131
_SNOWPLOW = {
    "collector_tstamp": 3,
    "event": 5,
    "user_id": 12,
    "user_ipaddress": 13,
    "domain_userid": 15,
    "page_url": 29,
    "page_urlpath": 35,
    "useragent": 77,
    "derived_tstamp": 124,
}

_VARIABLE = re.compile(r"\$\{?(?P<nginx>\w+)\}?|%[<>!\d,]*(?:\{(?P<argument>[^}]*)\})?[<>]?(?P<letter>\^..|[A-Za-z%])")
_STATEMENT = re.compile(
    r"""\s*(?:LogFormat\s+"(?P<apache>.*)"(?:\s+\S+)?|(?:log_format\s[^'"]+)?(?P<nginx>'.*');?)\s*""", re.S
)
# Apache's directives by the names that nginx has for them.
_LETTERS = {
    "h": "remote_addr",
    "a": "client_ip",
    "u": "remote_user",
    "r": "request",
    "m": "method",
    "U": "uri",
    "q": "args",
    "s": "status",
    "b": "bytes",
    "B": "bytes",
    "O": "bytes_sent",
    "v": "server_name",
    "V": "host",
}
_HEADERS = {"i": "http_", "o": "sent_http_", "C": "cookie_"}
_TIMES = {"sec": "msec", "msec": "msec", "usec": "msec", "msec_frac": "fraction", "usec_frac": "fraction"}
_STRFTIME_TEXT = {"%F": "%Y-%m-%d", "%T": "%H:%M:%S", "%R": "%H:%M", "%D": "%m/%d/%y"}
_STRFTIME = dict.fromkeys("dmyHMSI", r"\d\d") | {"Y": r"\d{4}", "e": r"[ \d]\d", "z": r"[+-]\d{4}", "s": r"\d++"}
# Those that the text after them does not end.
_PATTERNS = {
    "time_local": r"\d++/\w++/[\d:]++ [+-]\d{4}",
    "time_iso8601": r"[\dT:+Z-]++",
    "is_args": r"\??+",
    "status": r"\d\d\d|-",
}
_STOPS = {"uri": "?", "document_uri": "?", "host": "/", "http_host": "/", "server_name": "/"}


class LineFormat(NamedTuple):
    name: str
    cut: Callable[[str], Any]
    """A line's cells, or None if it is not of this format."""
    places: Mapping[str, int]
    layout: Layout

    def table(self, cells: Sequence[Any], rows: Ints) -> Table:
        def column(name: str) -> Column:
            return list(map(itemgetter(self.places[name]), cells))

        return self.layout.table(column, rows, self.name)


def known_formats(mapping: Mapping[str, str]) -> list[LineFormat]:
    """No line fits two of them."""

    def snowplow(line: str) -> list[str] | None:
        return cells if len(cells := line.split("\t")) == _SNOWPLOW_CELLS else None

    return [
        _by_pattern("Common or Combined log", _COMBINED, mapping),
        _by_pattern("AWS load balancer log", _LOAD_BALANCER, mapping),
        w3c_format(_CLOUDFRONT_FIELDS, mapping),
        LineFormat("Snowplow", snowplow, _SNOWPLOW, recognise(_SNOWPLOW, mapping)),
    ]


def _by_pattern(name: str, pattern: str, mapping: Mapping[str, str]) -> LineFormat:
    compiled = re.compile(pattern)
    return LineFormat(name, compiled.match, compiled.groupindex, recognise(compiled.groupindex, mapping, True))


def w3c_format(fields: str, mapping: Mapping[str, str]) -> LineFormat:
    names = fields.removeprefix(W3C_FIELDS).split()
    places = {name: place for place, name in enumerate(names)}
    is_cloudfront, path = "x-edge-location" in places, places.get("cs-uri-stem")

    def cut(line: str) -> list[str] | None:
        # CloudFront escapes a URL's own escapes. IIS undoes them, and then writes a plus for a space.
        line = line.replace("%25", "%") if is_cloudfront else line
        cells = line.split("\t") if "\t" in line else line.rstrip().split(" ")
        if len(cells) != len(names) or (is_cloudfront and "\t" not in line):
            return None
        if path is not None and not is_cloudfront:
            cells[path] = cells[path].replace("+", " ")
        return cells

    layout = recognise(names, mapping, are_requests=True)._replace(in_utc=True)
    return LineFormat("CloudFront log" if is_cloudfront else "W3C log", cut, places, layout)


def given_format(log_format: str, mapping: Mapping[str, str]) -> LineFormat:
    """From the format alone, or from its whole statement as the server's configuration has it."""
    text = log_format
    if statement := _STATEMENT.fullmatch(text):
        text = statement["apache"] or "".join(re.findall(r"'([^']*)'", statement["nginx"]))
    text = text.replace(r"\"", '"').replace(r"\t", "\t")
    if text.startswith(W3C_FIELDS):
        format = w3c_format(text, mapping)
    else:
        format = _by_pattern("log_format", _pattern_of(text), mapping)
    if lacking := format.layout.lacks():
        raise PagetrailError(
            f"log_format has nothing that gives the {' or the '.join(lacking)}. Give it as the server has it, such as "
            """'%h %l %u %t "%r" %>s %b' or '$remote_addr [$time_local] "$request" $status', or set mapping."""
        )
    return format


class _Part(NamedTuple):
    name: str
    """Empty for plain text."""
    text: str = ""
    """That text, or a variable's own pattern."""


def _parts(text: str) -> list[_Part]:
    parts, end = [], 0
    for found in _VARIABLE.finditer(text):
        parts.append(_Part("", text[end : found.start()]))
        parts += [_Part(found["nginx"])] if found["nginx"] else _directive(found["letter"], found["argument"])
        end = found.end()
    joined: list[_Part] = []
    for part in filter(any, [*parts, _Part("", text[end:])]):
        joined.append(_Part("", joined.pop().text + part.text) if joined and not part.name + joined[-1].name else part)
    return joined


def _directive(letter: str, argument: str | None) -> list[_Part]:
    if letter == "%":
        return [_Part("", "%")]
    if letter == "t" and not argument:
        return [_Part("", "["), _Part("time_local"), _Part("", "]")]
    if letter == "t" and argument:
        spelling = re.sub("^(begin|end):?", "", argument)
        if spelling in _TIMES:
            return [_Part(_TIMES[spelling], r"\d++")]
        pieces = re.split("%(.)", re.sub("%.", lambda code: _STRFTIME_TEXT.get(code[0], code[0]), spelling))
        patterns = (_STRFTIME.get(each, "[A-Za-z]++") if at % 2 else re.escape(each) for at, each in enumerate(pieces))
        return [_Part("time", "".join(patterns))]
    if argument and letter in _HEADERS:
        return [_Part(_HEADERS[letter] + re.sub(r"\W", "_", argument.lower(), flags=re.ASCII))]
    return [_Part("other" if argument else _LETTERS.get(letter, "other"))]


def _pattern_of(text: str) -> str:
    parts = _parts(text)
    patterns = [_variable(parts, at) if part.name else re.escape(part.text) for at, part in enumerate(parts)]
    names = [part.name if re.fullmatch(r"[A-Za-z]\w*", part.name, re.ASCII) else "" for part in parts]
    # Apache can spell one time with several directives, as in %{%T}t.%{msec_frac}t %{%z}t.
    if pieces := [at for at, name in enumerate(names) if name in ("time", "fraction", "msec")][:4]:
        span = slice(pieces[0], pieces[-1] + 1)
        if not any(name and name not in ("time", "fraction", "msec") for name in names[span]):
            patterns[span], names[span] = ["".join(patterns[span])], ["time" if len(pieces) > 1 else names[span.start]]
    groups = (
        f"(?P<{name}>{pattern})" if name and name not in names[:at] else f"(?:{pattern})"
        for at, (name, pattern) in enumerate(zip(names, patterns))
    )
    return "".join(groups) + r"\s*+$"


def _variable(parts: list[_Part], at: int) -> str:
    """A value goes up to the text that follows it."""
    name, own = parts[at]
    if pattern := own or _PATTERNS.get(name):
        return f"(?:{pattern})"
    after = next((part.text for part in parts[at + 1 :] if not part.name), "")
    is_last = at + 1 == len(parts)
    if not is_last and parts[at + 1].name:
        return f"[^{re.escape(_STOPS.get(name, '') + after[:1])}\\n]*+"
    if is_last:
        return ".*+"
    stop = re.escape(after[0])
    if after[0] == '"':
        return _QUOTED
    if after[0] == " " and name == "request":
        return "[^ ]++(?: [^ ]++ HTTP/[^ ]++)?+"
    # A list of addresses has spaces of its own.
    return f"[^{stop}]*+(?:(?:(?<=,)(?= )|(?!{re.escape(after)})){stop}[^{stop}]*+)*+"
