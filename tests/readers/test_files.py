import gzip
import lzma
from pathlib import Path

import pytest

from pagetrail import PagetrailError
from pagetrail.readers.columns import Cleaner
from pagetrail.readers.files import read_file
from pagetrail.settings import Settings

CLEAN = "user,page,time\n007,/café,1767225600\nNA,/b,1767225660.5\n"
HITS = [("007", "/café", 1767225600000), ("NA", "/b", 1767225660500)]
JSON_LINES = '{"user":"007","page":"/café","time":1767225600}\n\n{"user":"NA","page":"/b","time":1767225660500,"x":1}'


def read(content, rows_a_batch=50_000):
    Path("hits").write_bytes(content.encode() if isinstance(content, str) else content)
    rows, rejected = [], []
    for hits, rejects in read_file("hits", Cleaner.for_storing(Settings()), rows_a_batch):
        rows += [(hits.users[user], hits.pages[page], ms) for user, page, ms in zip(hits.user, hits.page, hits.time)]
        rejected += rejects
    return rows, rejected


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace(",", ";"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", " , "),
        "Hits, January\n\n" + CLEAN.replace("\n", "\n,,\n\n"),
        'Time,note,PAGE,"User"\n2026-01-01 00:00:00,"two\nlines",/café,007\n2026-01-01T00:01:00.5Z,,/b,NA',
        JSON_LINES,
        gzip.compress(CLEAN.encode()),
        lzma.compress(JSON_LINES.encode()),
    ],
)
@pytest.mark.parametrize("rows_a_batch", [1, 100])
def test_ways_of_saving_the_same_hits(content, rows_a_batch):
    assert read(content, rows_a_batch) == (HITS, [])


def test_a_bad_line_is_named_and_the_rest_are_kept():
    bad = [
        b",/a,1767225600",
        b"u,/a",
        b"u,/a,b,1767225600",
        b"u,/\xe9,1767225600",
        b"u,/" + b"x" * 70_000,
        b"u,/a,soon",
    ]
    lines = CLEAN.encode().splitlines()
    rows, rejects = read(b"\n".join([*lines[:2], *bad, lines[2]]))
    assert rows == HITS
    assert [line for line, _ in rejects] == [3, 4, 5, 6, 7, 8]
    causes = ["user is empty", "time is empty", "4 cells", "UTF-8", "longer than 65536", "'soon'"]
    assert all(cause in reason for cause, (_, reason) in zip(causes, rejects))


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "empty"),
        ("visitor,url,when\na,/b,1767225600", "columns user, page and time"),
        (CLEAN.encode("utf-16"), "UTF-8"),
        ("user,page,time,Page\n", "hits:1: two columns are named page"),
        (CLEAN + 'u,"/open,1767225600\nu,/b,1767225600\n', "hits:4: .*quotes"),
        (gzip.compress(CLEAN.encode() * 50)[:-12], "Cannot read hits"),
        (gzip.compress(b"x" * 20_000_000), "hits:1: the line does not end"),
    ],
    ids=range(7),
)
def test_a_file_that_cannot_be_read_says_why(content, cause):
    with pytest.raises(PagetrailError, match=cause):
        read(content)
