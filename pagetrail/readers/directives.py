"""From an Apache LogFormat or an nginx log_format to the scanner's steps. Values have nginx's names."""

import re
from datetime import UTC, datetime
from itertools import groupby
from typing import NamedTuple

from pagetrail.readers.scanner import LIST, NUMBER, QUOTED, TEXT, VALUE, Step

_APACHE_STATEMENT = re.compile(r'\s*LogFormat\s+"(.*)"(?:\s+\S+)?\s*', re.DOTALL)
_NGINX_STATEMENT = re.compile(r"""\s*(?:log_format\s[^'"]+|(?='))(['"].*['"])\s*;?\s*""", re.DOTALL)
_NGINX_STRING = re.compile(r"""(['"])((?:\\.|(?!\1).)*)\1""", re.DOTALL)
_VARIABLE = re.compile(r"\$\{?(?P<nginx>\w+)\}?|%[<>!\d,]*(?:\{(?P<argument>[^}]*)\})?[<>]?(?P<letter>\^..|[A-Za-z%])")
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
_EXAMPLES = {"time_local": "31/Jan/2026:09:30:00 +0000", "time_iso8601": "2026-01-31T09:30:00+00:00"}
_EXAMPLES |= {"request": "GET / HTTP/1.1", "msec": "1769851800.000"}
_NUMBERS = {"status", "bytes", "bytes_sent", "body_bytes_sent"}
_LISTS = re.compile("remote_addr|client_ip|upstream_.*|.*forwarded_for")
_MAY_HAVE_SPACES = re.compile("remote_user|(sent_)?http_(user_agent|cookie|content_type|accept.*)")
_STOPS = {"uri": "?", "document_uri": "?", "host": "/", "http_host": "/", "server_name": "/"}


class _Part(NamedTuple):
    name: str
    """Empty for plain text."""
    text: str = ""
    """That text, or an example of the value."""


def bare_format(log_format: str) -> str:
    """The format in a whole statement, as the server's configuration has it."""
    if statement := _APACHE_STATEMENT.fullmatch(log_format := log_format.replace("\\\n", "")):
        log_format = statement[1]
    elif statement := _NGINX_STATEMENT.fullmatch(log_format):
        log_format = "".join(text for _, text in _NGINX_STRING.findall(statement[1]))
    return log_format.replace(r"\"", '"').replace(r"\t", "\t")


def steps_of(format: str) -> list[Step]:
    parts = _with_one_time(_parts(format.replace("$uri$is_args$args", "$uri_is_args_args")))
    return [_value(parts, at) if part.name else Step(TEXT, part.text) for at, part in enumerate(parts)]


def _parts(format: str) -> list[_Part]:
    parts, end = [], 0
    for found in _VARIABLE.finditer(format):
        parts.append(_Part("", format[end : found.start()]))
        if found["nginx"] != "is_args":  # A question mark, which the query may start with.
            parts += [_variable(found["nginx"])] if found["nginx"] else _directive(found["letter"], found["argument"])
        end = found.end()
    joined = []
    for is_value, group in groupby(filter(any, [*parts, _Part("", format[end:])]), lambda part: bool(part.name)):
        run = list(group)
        joined += run if is_value else [_Part("", "".join(part.text for part in run))]
    return joined


def _variable(name: str) -> _Part:
    return _Part(name, _EXAMPLES.get(name, ""))


def _directive(letter: str, argument: str | None) -> list[_Part]:
    if letter == "%":
        return [_Part("", "%")]
    if letter == "t":
        spelling = re.sub("^(begin|end):?", "", argument or "")
        if not spelling:
            return [_Part("", "["), _variable("time_local"), _Part("", "]")]
        return [_Part("time", datetime(2026, 1, 31, 19, 30, tzinfo=UTC).strftime(spelling) if "%" in spelling else "0")]
    if argument and letter in _HEADERS:
        return [_Part(_HEADERS[letter] + argument.lower().replace("-", "_"))]
    return [_variable("other" if argument and letter not in "ah" else _LETTERS.get(letter, "other"))]


def _with_one_time(parts: list[_Part]) -> list[_Part]:
    """Apache can spell one time with several directives, as in %{%T}t.%{msec_frac}t %{%z}t."""
    names = [part.name for part in parts]
    if "time" not in names:
        return parts
    first = names.index("time")
    beyond = next((at for at in range(first, len(parts)) if names[at] not in ("", "time")), len(parts))
    end = max(at for at in range(first, beyond) if names[at]) + 1
    return [*parts[:first], _Part("time", "".join(part.text for part in parts[first:end])), *parts[end:]]


def _value(parts: list[_Part], at: int) -> Step:
    name, example = parts[at]
    after = next((part.text for part in parts[at + 1 :] if not part.name), "")
    if name in _NUMBERS:
        return Step(NUMBER, name=name)
    if after.startswith('"'):
        return Step(QUOTED, '"', name)
    end = after if _MAY_HAVE_SPACES.fullmatch(name) else after[:1]
    stop = _STOPS.get(name, "") if at + 1 < len(parts) and parts[at + 1].name else ""
    return Step(LIST if _LISTS.fullmatch(name) else VALUE, end, name, example.count(end) if end else 0, stop)
