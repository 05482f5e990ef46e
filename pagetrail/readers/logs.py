"""Formats of lines: the usual ones of web servers, any that a user's server is set to, W3C's, and Snowplow's."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

from pagetrail.core.arrays import Ints, Mask
from pagetrail.errors import PagetrailError
from pagetrail.readers.columns import Table
from pagetrail.readers.directives import bare_format, steps_of
from pagetrail.readers.names import recognise
from pagetrail.readers.scanner import END, TEXT, TEXT_OR_END, VALUE, Scanner, Step
from pagetrail.readers.spans import Spans

W3C_FIELDS = "#Fields:"

# The last takes a login with no space in it, or else a syslog prefix would pass for one.
_COMMON_STARTS = ("$remote_addr - $remote_user", "$host $remote_addr - $remote_user", "$remote_addr $ident $username")
# A line may end before each bar, or go on with other values.
_COMMON_REST = ' [$time_local] "$request" $status $bytes| "$http_referer" "$http_user_agent"| "$forwarded_for"|'
_LOAD_BALANCER = '$time $elb $client $target $_ $_ $_ $status $_ $_ $bytes "$request"| "$user_agent"|'
_CLOUDFRONT_FIELDS = """
    date time x-edge-location sc-bytes c-ip cs-method cs(Host) cs-uri-stem sc-status cs(Referer) cs(User-Agent)
    cs-uri-query cs(Cookie) x-edge-result-type x-edge-request-id x-host-header cs-protocol cs-bytes time-taken
    x-forwarded-for ssl-protocol ssl-cipher x-edge-response-result-type cs-protocol-version fle-status
    fle-encrypted-fields c-port time-to-first-byte x-edge-detailed-result-type sc-content-type sc-content-len
    sc-range-start sc-range-end
"""
_SNOWPLOW_CELLS = 131
_SNOWPLOW = {3: "collector_tstamp", 5: "event", 12: "user_id", 13: "user_ipaddress", 15: "domain_userid"}
_SNOWPLOW |= {29: "page_url", 35: "page_urlpath", 77: "useragent", 124: "derived_tstamp"}

Mends = Mapping[str, Callable[[str], str]]


class LineFormat:
    def __init__(
        self,
        name: str,
        steps: list[Step],
        mapping: Mapping[str, str],
        mends: Mends | None = None,
        are_requests: bool = True,
    ) -> None:
        self._name, self._mends = name, mends or {}
        self.layout = recognise((step.name for step in steps if step.name), mapping, are_requests)
        self._scanner = Scanner(steps, self.layout.names)

    def read(self, lines: Spans, rows: Ints) -> tuple[Mask, Table]:
        """Which lines fit, and the table of those."""
        fits, values = self._scanner.cut(lines)
        return fits, self.layout.table(
            lambda name: replace(values[name], mend=self._mends.get(name)), rows[fits], self._name
        )


def known_formats(mapping: Mapping[str, str]) -> list[LineFormat]:
    """A line is of the first that it fits."""
    without_port: Mends = {"client": lambda address: address.rpartition(":")[0]}
    snowplow = _separated([_SNOWPLOW.get(at, "") for at in range(_SNOWPLOW_CELLS)], "\t")
    return [
        *(LineFormat("Common or Combined log", _open_ended(each + _COMMON_REST), mapping) for each in _COMMON_STARTS),
        *(
            LineFormat("AWS load balancer log", _open_ended(start + _LOAD_BALANCER), mapping, without_port)
            for start in ("$protocol ", "")
        ),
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
    # CloudFront escapes a URL's own escapes. IIS undoes them, and then writes a plus for a space.
    mends: Mends = {"cs-uri-stem": lambda path: path.replace("+", " ")}
    if is_cloudfront := "x-edge-location" in names:
        mends = dict.fromkeys(("cs-uri-stem", "cs-uri-query"), lambda text: text.replace("%25", "%"))
    name = "CloudFront log" if is_cloudfront else "W3C log"
    formats = [LineFormat(name, _separated(names, separator), mapping, mends) for separator in "\t "]
    for format in formats:
        format.layout = format.layout._replace(in_utc=True)
    return formats


def given_formats(log_format: str, mapping: Mapping[str, str]) -> list[LineFormat]:
    """None for one that spells JSON, whose keys say what is what."""
    text = bare_format(log_format)
    if "".join(text.split()).startswith('{"'):
        return []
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
