"""Formats of lines: the usual ones of web servers, any that a user's server is set to, W3C's, and Snowplow's."""

import re
from collections.abc import Mapping, Sequence

from pagetrail.core.arrays import Ints, Mask
from pagetrail.errors import PagetrailError
from pagetrail.readers.columns import Table
from pagetrail.readers.directives import bare_format, steps_of
from pagetrail.readers.names import recognise
from pagetrail.readers.scanner import END, TEXT, TEXT_OR_END, VALUE, Scanner, Step
from pagetrail.readers.spans import Spans

W3C_FIELDS = "#Fields:"

# The last takes a login with no space in it, or else a syslog prefix would pass for one.
_COMMON_STARTS = (
    "$remote_addr - [$forwarded_for] - $remote_user",
    "$remote_addr - $remote_user",
    "$host $remote_addr - $remote_user",
    "$remote_addr $ident $username",
)
# A line may end before each bar, or go on with other values.
_COMMON_REST = ' [$time_local] "$request" $status $bytes| "$http_referer" "$http_user_agent"| "$forwarded_for"|'
_LOAD_BALANCER = '$time $elb $client_and_port $target $_ $_ $_ $status $_ $_ $bytes "$request"| "$user_agent"|'
_CLOUDFRONT_FIELDS = """
    date time x-edge-location sc-bytes c-ip cs-method cs(Host) cs-uri-stem sc-status cs(Referer) cs(User-Agent)
    cs-uri-query cs(Cookie) x-edge-result-type x-edge-request-id x-host-header cs-protocol cs-bytes time-taken
    x-forwarded-for ssl-protocol ssl-cipher x-edge-response-result-type cs-protocol-version fle-status
    fle-encrypted-fields c-port time-to-first-byte x-edge-detailed-result-type sc-content-type sc-content-len
    sc-range-start sc-range-end
"""
_KEY_AND_VALUE = re.compile(r'"([^"]+)"\s*:\s*"?([$%](?:\{[^}]*\}|[^",}])*)')
_SNOWPLOW_CELLS = 131
_SNOWPLOW = {3: "collector_tstamp", 5: "event", 12: "user_id", 13: "user_ipaddress", 15: "domain_userid"}
_SNOWPLOW |= {29: "page_url", 35: "page_urlpath", 77: "useragent", 124: "derived_tstamp"}


class LineFormat:
    def __init__(self, name: str, steps: list[Step], mapping: Mapping[str, str], are_requests: bool = True) -> None:
        self._name, self.layout = name, recognise((step.name for step in steps if step.name), mapping, are_requests)
        self._scanner = Scanner(steps, self.layout.names)

    def read(self, lines: Spans, rows: Ints) -> tuple[Mask, Table]:
        """Which lines fit, and the table of those."""
        fits, values = self._scanner.cut(lines)
        return fits, self.layout.table(values.__getitem__, rows[fits], self._name)


def known_formats(mapping: Mapping[str, str]) -> list[LineFormat]:
    """A line is of the first that it fits."""
    snowplow = _separated([_SNOWPLOW.get(at, "") for at in range(_SNOWPLOW_CELLS)], "\t")
    return [
        *(LineFormat("Common or Combined log", _open_ended(each + _COMMON_REST), mapping) for each in _COMMON_STARTS),
        *(LineFormat("AWS load balancer log", _open_ended(each + _LOAD_BALANCER), mapping) for each in ("$_ ", "")),
        w3c_formats(_CLOUDFRONT_FIELDS, mapping)[0],
        LineFormat("Snowplow", snowplow, mapping, are_requests=False),
    ]


def _open_ended(format: str) -> list[Step]:
    needed, *optional = map(steps_of, format.split("|"))
    for text, *rest in filter(None, optional):
        needed += [Step(TEXT_OR_END, text.text), *rest]
    return [*needed, Step(TEXT_OR_END, "\n")]


def _separated(names: Sequence[str], separator: str) -> list[Step]:
    steps = [step for name in names for step in (Step(VALUE, separator, name), Step(TEXT, separator))]
    return [*steps[:-1], Step(END)]


def w3c_formats(fields: str, mapping: Mapping[str, str]) -> list[LineFormat]:
    names = fields.removeprefix(W3C_FIELDS).split()
    name = "CloudFront log" if "x-edge-location" in names else "W3C log"
    return [LineFormat(name, _separated(names, separator), mapping) for separator in "\t "]


def json_mapping(log_format: str, mapping: Mapping[str, str]) -> dict[str, str]:
    """Which key has which field, if the format spells JSON."""
    text = bare_format(log_format)
    pairs = _KEY_AND_VALUE.findall(text) if text.lstrip().startswith("{") else []
    keys = {
        names[0]: key for key, value in pairs if len(names := [each.name for each in steps_of(value) if each.name]) == 1
    }
    return {field: keys[name] for field, [(name, *_)] in recognise(keys, mapping, are_requests=True).paths.items()}


def given_formats(log_format: str, mapping: Mapping[str, str]) -> list[LineFormat]:
    text = bare_format(log_format)
    if text.startswith(W3C_FIELDS):
        formats = w3c_formats(text, mapping)
    else:
        formats = [LineFormat("log_format", [*steps_of(text), Step(END)], mapping)]
    if lacking := formats[0].layout.lacks():
        raise PagetrailError(
            f"log_format has nothing that gives the {' or the '.join(lacking)}. Give it as the server has it, such as "
            """'%h %l %u %t "%r" %>s %b' or '$remote_addr [$time_local] "$request" $status', or set mapping."""
        )
    return formats
