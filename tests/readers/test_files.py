import gzip
import json
import tracemalloc
from datetime import datetime
from pathlib import Path
from random import Random

import cramjam
import pytest

from pagetrail import PagetrailError
from pagetrail.readers import tables, text
from pagetrail.readers.cleaning import Cleaner
from pagetrail.readers.json_lists import is_json_list
from pagetrail.settings import Settings
from streamer.intake.files import Files
from tests.formats import FORMATS, parquet, some_views
from tests.reading import read_files
from tests.slow import Hit

CLEAN = "user,page,time\n007,/café,1769851800\nNA,/b,1769864700\n"
HITS = [Hit("007", "/café", 1769851800000), Hit("NA", "/b", 1769864700000)]
JSON_LINES = '{"user":"007","page":"/café","time":1769851800}\n\n{"User":"NA","PAGE":"/b","time":1769864700000,"x":1}'


def with_times(first, second, separator=","):
    return CLEAN.replace(",", separator).replace("1769851800", first).replace("1769864700", second)


@pytest.fixture(params=[7, text.BLOCK_BYTES])
def any_block_size(request, monkeypatch):
    monkeypatch.setattr(text, "BLOCK_BYTES", request.param)


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        "\0" * 49 + CLEAN,
        CLEAN.replace(",", "\t").encode("utf-16"),
        JSON_LINES.encode("utf-16-be"),
        "sep=;\n" + CLEAN.replace(",", ";"),
        CLEAN.replace(",", " , "),
        "Hits, January\n\n" + CLEAN.replace("\n", "\n,,\n\n"),
        'Time,note,PAGE,"User"\n2026-01-31 09:30:00,"two\nlines",/café,007\n2026-01-31T13:05Z,,/b,NA',
        "Visitor ID,Path,Date,Time\n007,/café,31.01.2026,09:30\nNA,/b,31.01.2026,1:05 pm\n",
        with_times("1/31/26 9:30 AM", "1/31/26 1:05 PM"),
        with_times('"Jan 31, 2026 09:30:00"', '"Sat, 31 Jan 2026 14:05:00 +0100"'),
        with_times("1.769.851.800", "1769864700,0", ";"),
        JSON_LINES,
        JSON_LINES.replace("}\n", "},\n"),
        "Exported today\r\n" + JSON_LINES.replace("\n", "\r\n"),
        parquet(
            {"user": user, "page": page, "time": datetime.utcfromtimestamp(ms // 1000)} for user, page, ms, _ in HITS
        ),
    ],
    ids=lambda content: None,
)
def test_ways_of_saving_the_same_hits(content, any_block_size):
    assert read_files(content)[0] == HITS


@pytest.mark.parametrize("indent", [None, 2])
def test_a_list_of_objects_is_read_as_their_lines(indent, monkeypatch):
    monkeypatch.setattr(text, "BLOCK_BYTES", 30)
    objects = [{"user": user, "page": page, "time": ms} for user, page, ms, _ in HITS]
    saved = json.dumps(objects, indent=indent, ensure_ascii=False)
    assert read_files(saved)[0] == read_files(saved.encode("utf-16"))[0] == HITS
    with pytest.raises(PagetrailError, match="object 2 is too long or not valid JSON"):
        read_files(saved[:-9])


def test_another_encoding_is_named_and_can_be_set():
    saved = CLEAN.encode("cp1252")
    assert "encoding" in read_files(saved)[1].examples["page"].text
    assert read_files(saved, encoding="cp1252")[0] == HITS


def test_dates_with_two_readings_are_settled_by_the_others_or_by_the_option():
    unclear = with_times("01/02/2026 00:00", "02/02/2026 00:00")
    with pytest.raises(PagetrailError, match=r"file:2: .*01/02/2026.*--date-order"):
        read_files(unclear)
    with pytest.raises(PagetrailError, match="--date-order"):
        read_files(unclear + "u,/a,13/02/2026\nu,/a,02/13/2026\n")
    february = 1769904000000
    assert read_files(unclear, date_order="day-first")[0][0].ms == february
    assert read_files(unclear + "u,/a,13/02/2026 00:00\n")[0][0].ms == february
    assert read_files(unclear + "u,/a,02/13/2026 00:00\n")[0][0].ms == february - 30 * 86_400_000


def test_a_bad_line_is_named_and_kept_and_the_rest_are_read():
    bad = [b",/a,1767225600", b"u,/a", b"u,/a,b,1767225600", b"u,/\xe9,1767225600", b"u,/" + b"x" * 70_000]
    bad += [b"u,/a,soon", b"u,/a,1.76723E+09"]
    lines = CLEAN.encode().splitlines()
    hits, summary = read_files(b"\n".join([*lines[:2], *bad, lines[2]]), rejects="rejects")
    assert (hits, summary.lines) == (HITS, 10)
    places, reasons, kept = zip(*(line.split(b"\t") for line in Path("rejects").read_bytes().splitlines()))
    assert (list(places), list(kept)) == ([b"file:%d" % line for line in range(3, 10)], bad)
    causes = ["user is empty", "time is empty", "4 cells", "UTF-8", "longer than 65536", "'soon'", "lost digits"]
    assert all(cause.encode() in reason for cause, reason in zip(causes, reasons))
    assert Path("rejects").stat().st_mode & 0o077 == 0


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "Expected"),
        ("user,page,time\n", "Expected"),
        ("Dear reader,\nhello.\n", "Line 1: fits no known format.*Dear reader.*--log-format"),
        ("user,where,when\na,/b,1767225600", r"columns \(user, where, when\) gives the page or the time.*--mapping"),
        (parquet([{"user": 1, "page": 2}]), "gives the time"),
        ("user,page,time,Page\n", "file:1: two columns are named page"),
        (CLEAN + 'u,"/open,1767225600\nu,/b,1767225600\n', "file:4: .*quotes"),
        (CLEAN + 'u,"/open,1767225600\nu,"/b",1767225600\n', "file:4: .*quotes"),
        (CLEAN + "page,user,time\n/a,u,1767225600\n", "file:4: a second header"),
        (b"Obj\x01\x04", "Avro"),
        (b"PAR1" + bytes(40), "Cannot read file"),
    ],
    ids=range(11),
)
def test_a_file_that_cannot_be_read_says_why(content, cause):
    with pytest.raises(PagetrailError, match=cause):
        read_files(content)


def test_the_hits_before_a_damaged_place_are_given_first():
    rows = "".join(f"u{row},/a,{1767225600 + row}\n" for row in range(20_000))
    Path("cut").write_bytes(gzip.compress(f"user,page,time\n{rows}".encode())[:-2000])
    batches = Files(["cut"]).read(Cleaner(Settings()))
    assert len(next(batches)) > 10_000
    with pytest.raises(PagetrailError, match="Cannot read cut"):
        next(batches)


def repeated(start, piece, megabytes):
    """Compressed files can be joined, so a gigabyte is made without ever being held."""
    return bytes(cramjam.zstd.compress(start)) + bytes(cramjam.zstd.compress(piece * (2**20 // len(piece)))) * megabytes


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (lambda: repeated(b"", b"x", 1024), "file:1: the line does not end"),
        (lambda: repeated(CLEAN.encode(), b"\n", 1024), "none of the last .* lines could be read"),
        (lambda: repeated(b"", b"[" * 60_000 + b"\n", 1024), "compression bomb"),
        (lambda: repeated(CLEAN.encode(), b"u,/" + b"a" * 999 + b",1767225600\n", 1024), "compression bomb"),
        (lambda: parquet([{"user": "u", "page": "x" * 2**25, "time": 1}], compression="zstd"), "compression bomb"),
        (lambda: '{"a":' * 12_000 + "\n", "not valid JSON"),
        (lambda: repeated(b"[", b'{"a":', 1024), "nested too deeply"),
    ],
    ids=range(7),
)
def test_what_has_no_end_is_refused_in_bounded_memory(content, cause):
    content = content()
    tracemalloc.start()
    try:
        with pytest.raises(PagetrailError, match=cause):
            read_files(content)
        assert tracemalloc.get_traced_memory()[1] < 64 * 2**20
    finally:
        tracemalloc.stop()


def outcome(content, **settings):
    try:
        hits, summary = read_files(content, rejects="rejects", **settings)
    except PagetrailError as error:
        return str(error)
    return hits, summary.lines, Path("rejects").read_bytes()


@pytest.mark.parametrize("seed", range(60))
def test_arrow_reads_a_table_just_as_the_csv_module_does(seed, monkeypatch):
    random = Random(seed)
    odd = ["", " ", '"a,b"', '"a""b"', 'a"b', '"a"b', "'=1", "\ufeff", "\0", "NA", "1e9", "-5", "2026-01-31", '"a\nb"']
    times = random.choice(
        [
            ["1767225600", "1767225600.123"],
            ["2026-01-01T00:00:00Z", "2026-01-01 01:00:00.25+01:00"],
            ["2025-10-26 02:30", "2025-03-30T02:30:00.5"],
        ]
    )
    rows = [[f"u{random.randrange(5)}", "/a", random.choice(times)] for _ in range(8)]
    for _ in range(random.randrange(3)):
        random.choice(rows)[random.randrange(3)] = random.choice(odd)
    content = "\n".join(["user,page,time", *map(",".join, rows)])
    at_once = outcome(content, timezone="Europe/Berlin")
    monkeypatch.setattr(tables.TableReader, "_at_once", lambda self, lines: None)
    assert outcome(content, timezone="Europe/Berlin") == at_once


ODD_VALUES = [None, True, 1.5, -1, 10**19, "", "-", [], [[]], [{"key": 1}], {"a": {}}, "\\x", "%", "\ud800", "x" * 3000]
ODD_BYTES = [b'"', b"\\", b"\n", b"\r", b"\t", b" ", b",", b"\0", b"\xff", b"%", b"{", b"]", b"#Fields: ", b"9" * 30]


def with_odd_value(random, value):
    if not value or not isinstance(value, dict | list) or random.random() < 0.1:
        return random.choice(ODD_VALUES)
    key = random.choice(list(value) if isinstance(value, dict) else range(len(value)))
    value[key] = with_odd_value(random, value[key])
    return value


def damaged(random, content):
    lines = content.splitlines(keepends=True)
    if content.startswith(b"{") and random.random() < 0.5:
        return "\n".join(json.dumps(with_odd_value(random, json.loads(line))) for line in lines[1:]).encode()
    data = bytearray(content)
    for _ in range(random.choice([1, 5, 40])):
        at = random.randrange(len(data) + 1)
        data[at : at + random.choice([0, 1, 9])] = random.choice([*ODD_BYTES, b"", random.randbytes(1)])
    return bytes(data)


@pytest.mark.parametrize("name", FORMATS)
def test_a_damaged_file_gives_hits_or_a_message_and_every_line_is_accounted_for(name, request):
    format, random = FORMATS[name], Random(name)
    content = format.written(some_views(5, 12, named="user" not in format.lacks))
    for _ in range(request.config.getoption("--fuzz")):
        data = damaged(random, content)
        result = outcome(data, **format.settings)
        has_lines = "Parquet" not in name and json.detect_encoding(data) == "utf-8" and not is_json_list(data)
        if has_lines and not isinstance(result, str):
            assert result[1] == len(data.splitlines())
