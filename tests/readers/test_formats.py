import bz2
import gzip
import json
import lzma
from decimal import Decimal
from random import Random
from uuid import UUID

import apachelogs
import cramjam
import numpy as np
import pytest

from pagetrail import PagetrailError
from pagetrail.core.addresses import AddressKey
from pagetrail.readers.logs import given_formats, known_formats
from pagetrail.readers.requests import unescaped
from pagetrail.readers.spans import Spans
from tests import formats
from tests.formats import BROWSERS, FORMATS, View, as_file, some_views
from tests.reading import read_files, read_messages, rows_in
from tests.slow import Hit

SECRET = "a secret of some length"
VIEW = View(None, "192.0.2.1", BROWSERS[0], "/a", 1767225600)


def expected(views):
    key = AddressKey(SECRET)
    return [
        Hit(view.user or key.visitor(view.ip, view.agent or ""), view.page, view.seconds * 1000, view.status)
        for view in views
    ]


def cut(format, *lines):
    return format.read(Spans.of([line.encode() for line in lines]), np.arange(len(lines)))


def views_for(format):
    """Visitors by name and by address, as far as the format can hold them."""
    statuses, agents = (200,) if "status" in format.lacks else (200, 404, 500), [None] * ("agent" in format.lacks)
    kinds = [named for named, need in ((True, "user"), (False, "ip")) if need not in format.lacks]
    return [some_views(7, 80, named, statuses, agents or BROWSERS) for named in kinds]


@pytest.mark.parametrize("name", FORMATS)
def test_every_format_gives_the_same_hits_from_a_file_and_from_kafka(name):
    format = FORMATS[name]
    settings = {"address_secret": SECRET, "timezone": "Asia/Tokyo", **format.settings}
    for views in views_for(format):
        assert read_files(format.written(views), **settings)[0] == expected(views)
        if format.line:
            assert rows_in(read_messages(map(format.line, views), **settings)[0]) == expected(views)


def test_formats_may_be_mixed_in_one_file_or_topic_and_come_from_several_servers():
    random, views = Random(1), some_views(2, 300, named=False)
    writers = [each.line for each in FORMATS.values() if each.line and not each.settings and each.lacks in ("", "user")]
    lines = [random.choice(writers)(view) for view in views]
    assert read_files(as_file(lines[::2]), as_file(lines[1::2]), address_secret=SECRET)[0] == expected(views)
    assert sorted(rows_in(read_messages(lines, address_secret=SECRET)[0])) == sorted(expected(views))


@pytest.mark.parametrize("pack", [gzip.compress, bz2.compress, lzma.compress, cramjam.zstd.compress])
@pytest.mark.parametrize("name", ["combined", "CSV", "Parquet"])
def test_a_compression_is_known_by_content(name, pack):
    views = some_views(3, 50, named=True)
    assert read_files(bytes(pack(FORMATS[name].written(views))))[0] == expected(views)


@pytest.mark.parametrize("seed", range(30))
def test_an_apache_format_is_cut_as_another_parser_cuts_it(seed):
    random = Random(seed)
    agent = "".join(random.choices(["a", " ", r"\"", "\\\\", r"\x41", "]", "|"], k=12))
    values = {"%h": "192.0.2.1", "%t": "[01/Jan/2026:09:30:00 +0100]", '"%r"': '"GET /a?b=c HTTP/1.1"', "%>s": "404"}
    values |= {'"%{User-Agent}i"': f'"{agent}"', "%b": "17", "%D": "1250", "%p": "443", '"%{Referer}i"': r'"a \" b"'}
    directives, separator = random.sample(sorted(values), len(values)), random.choice([" ", "\t", " | ", ";"])
    text, line = separator.join(directives), separator.join(map(values.get, directives))
    theirs, (_, table) = apachelogs.parse(text, line), cut(given_formats(text, {})[0], line)
    ours = {field: value for field, [value] in table.columns.items()}
    assert (ours["ip"], ours["page"]) == (theirs.remote_host, theirs.request_line)
    assert (int(ours["status"]), int(ours["bytes"])) == (theirs.final_status, theirs.bytes_sent)
    assert unescaped(ours["user_agent"]) == theirs.headers_in["User-Agent"]


@pytest.mark.parametrize(
    ("log_format", "line"),
    [
        (r'LogFormat "%h %u %t \"%r\" %{uid}C" tracked', '192.0.2.1 - [01/Jan/2026:00:00:00 +0000] "GET /a" u1'),
        ("%{sec}t 100%% %a %r %{uid}C", "1767225600 100% 192.0.2.1 GET /a HTTP/1.1 u1"),
        ("${time_iso8601}\\t$remote_addr\\t$request_uri\\t$cookie_uid", "2026-01-01T00:00:00+00:00\t::1\t/a\tu1"),
        ("#Fields: date time cs-uri-stem cookie_uid", "2026-01-01 00:00:00 /a u1"),
    ],
)
def test_a_given_format_can_name_the_user(log_format, line):
    hits, _ = read_messages([line], log_format=log_format, mapping="user=cookie_uid")
    assert rows_in(hits) == [Hit("u1", "/a", 1767225600000)]


COMBINED = formats.combined(VIEW)
FIELDS = {"remote_addr": VIEW.ip, "request": "GET /a HTTP/1.1", "http_user_agent": VIEW.agent}
FIELDS["time_local"] = "01/Jan/2026:01:00:00 +0100"
JSON_FORMAT = """log_format j '{"t":"$msec", "a":"$remote_addr",'  '"p":"$uri","b":"$http_user_agent"}';"""


@pytest.mark.parametrize(
    ("line", "log_format"),
    [
        (COMBINED.replace("192.0.2.1 -", "10.0.0.1 - [192.0.2.1] -"), None),
        (COMBINED.replace("192.0.2.1 - -", "10.0.0.1 - 192.0.2.1"), None),
        (FIELDS | {"@timestamp": "2026-02-01", "time": "2026-02-01", "event": {"module": "nginx"}}, None),
        (FIELDS | {"ecs": {}, "log": {"offset": 0}, "host": {"name": "web1"}}, None),
        ({"date": 1, "log": "cut short", "log_processed": FIELDS}, None),
        (
            {
                "@timestamp": VIEW.seconds,
                "host": VIEW.ip,
                "user": "-",
                "method": "GET",
                "path": "/a",
                "code": "200",
                "agent": VIEW.agent,
            },
            None,
        ),
        (
            {
                "@timestamp": VIEW.iso,
                "ecs": {},
                "url": {"original": "/a"},
                "http": {"request": {"method": "GET"}},
                "source": {"ip": VIEW.ip},
                "user_agent": {"original": VIEW.agent},
            },
            None,
        ),
        (
            {
                "date": "2026-01-01",
                "time": "00:00:00",
                "c-ip": VIEW.ip,
                "cs-uri-stem": "/%2561",
                "cs(User-Agent)": VIEW.agent,
                "x-edge-location": "FRA",
            },
            None,
        ),
        (f'{{"t":"{VIEW.seconds}.000","a":"{VIEW.ip}","p":"/\\x61","b":"{VIEW.agent}"}}', JSON_FORMAT),
        (
            f"{VIEW.ip}\t{VIEW.seconds}\t/a-\t{VIEW.agent}",
            r'log_format t "$remote_addr\t$msec\t$uri$is_args$args\t$http_user_agent";',
        ),
        (COMBINED, 'LogFormat "%h %l %u %t \\"%r\\" %>s %b \\\n\\"%{Referer}i\\" \\"%{User-agent}i\\"" long'),
    ],
    ids=range(11),
)
def test_what_servers_and_shippers_make_of_one_view(line, log_format):
    message = line if isinstance(line, str) else json.dumps(line)
    hits, _ = read_messages([message], log_format=log_format, address_secret=SECRET, timezone="Asia/Tokyo")
    assert rows_in(hits) == expected([VIEW])


def test_a_torn_line_gives_no_user():
    assert not read_messages([COMBINED[:50] + COMBINED, f"{COMBINED}\n{COMBINED}"])[0].users


def test_a_placeholder_beside_an_anonymous_id_is_no_user():
    calls = [formats.segment(VIEW, userId=user, anonymousId="a1") for user in ("null", "undefined", 0, "NA")]
    nobody = formats.segment(VIEW._replace(ip=None), userId="null", anonymousId="null")
    hits, _ = read_messages([*calls, formats.segment(VIEW, userId="NA"), nobody])
    assert (sorted(hits.users), hits.links) == (["NA", "a1"], [])


def test_parquet_ids_of_any_type_are_their_text():
    for value, text in (UUID(int=1), str(UUID(int=1))), (Decimal("17.00"), "17"), (17.0, "17"), (b"007", "007"):
        assert read_files(formats.parquet([{"user": value, "page": "/a", "time": VIEW.seconds}]))[0][0].user == text


def test_a_format_that_cannot_give_hits_is_refused():
    with pytest.raises(PagetrailError, match="log_format has nothing that gives the page or the time"):
        read_files("192.0.2.1 200\n", log_format="%h %>s")


def test_a_line_that_is_cut_short_or_has_a_prefix_fits_no_format():
    whole = formats.combined(VIEW)
    lines = [whole[:end] for end in range(len(formats.common(VIEW)) + 2, len(whole))]
    lines += [
        prefix + whole for prefix in ("Jan  1 00:00:00 web nginx: ", "web_1 | ", "2026-01-01T00:00:00Z stdout F ")
    ]
    assert not any(cut(format, *lines)[0].any() for format in known_formats({}))


def test_other_events_are_skipped_and_still_link_ids():
    named, later = VIEW._replace(user="u1"), VIEW._replace(user="u2", seconds=VIEW.seconds + 9)
    messages = [
        formats.segment(later, anonymousId="a1"),
        formats.segment(named, anonymousId="a1", type="identify"),
        formats.segment(VIEW, anonymousId="a1"),
        formats.segment(named, type="track", event="Page Viewed"),
        formats.snowplow(named, "page_ping"),
        '{"type": "heartbeat"}',
        '{"event_type": "purchase", "user_id": 1, "item_id": 2, "ts": 1767225600}',
    ]
    hits, dropped = read_messages(messages)
    assert [hit.user for hit in rows_in(hits)] == ["u2", "a1"]
    assert {row: reason.kind for row, reason in dropped.items()} == dict.fromkeys([1, 3, 4, 5, 6], "other_event")
    assert [link[:2] for link in hits.links] == [("a1", "u1"), ("a1", "u2")]


def test_binary_formats_are_named():
    framed = b"\0\0\0\0\x07"
    messages = [
        framed + b"\x06u17\x04/a",
        b"\n\x03u17\x12\x02/a",
        b"Obj\x01\x04",
        framed + formats.native(VIEW).encode(),
    ]
    hits, dropped = read_messages(messages)
    assert len(hits) == 1
    assert [(reason.kind, "Avro" in reason.text) for reason in dropped.values()] == [("binary", True)] * 3
    assert all("Protobuf" in dropped[row].text for row in (0, 1))
