import gzip
import re
from pathlib import Path

import pytest

from pagetrail.core.catalogue import HIDDEN, Entry
from pagetrail.errors import BadHit, PagetrailError
from pagetrail.readers.catalogue.entries import EntryCleaner, encode_message
from pagetrail.readers.catalogue.sources import read_sources
from pagetrail.settings import Settings

SITEMAP = """
<?xml version="1.0" encoding="UTF-8"?>
<urlset xmlns="http://www.sitemaps.org/schemas/sitemap/0.9" xmlns:image="urn:i" xmlns:news="urn:n">
  <url><loc> https://example.com/a?b=1&amp;utm_source=x </loc><lastmod>2026-01-01</lastmod>
    <image:image><image:loc>https://example.com/a.png</image:loc><image:title>An image</image:title></image:image></url>
  <url><lastmod>2026-01-01</lastmod></url>
  <url><loc><![CDATA[https://example.com/b/]]></loc><news:news><news:title>Café</news:title></news:news></url>
</urlset>""".encode()
IN_SITEMAP = {"/a?b=1": {}, "/b": {"title": "Café"}}


def write(files):
    for name, content in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())


def read(path, base_url="", **settings):
    return read_sources([path], Settings(**settings), base_url)


def index_of(*urls):
    return f"<sitemapindex>{''.join(f'<sitemap><loc>{url}</loc></sitemap>' for url in urls)}</sitemapindex>"


def test_a_sitemap_gives_only_its_pages_and_names_the_line_of_a_bad_one():
    write({"sitemap": gzip.compress(SITEMAP)})
    assert read("sitemap") == (IN_SITEMAP, ["sitemap:6: skipped, page is missing"], 1)


def test_an_index_names_files_below_its_own_folder_and_no_others():
    write({"site/maps/1.xml.gz": gzip.compress(SITEMAP), "site/2.xml": "<urlset><url><loc>/c</loc></url></urlset>"})
    write({"site/index.xml": index_of("https://example.com/maps/1.xml.gz", "https://example.com/docs/2.xml")})
    assert read("site/index.xml").patches == IN_SITEMAP | {"/c": {}}
    write({"outside.xml": SITEMAP})
    refused = {"../outside.xml": "Nothing is fetched", Path("outside.xml").resolve(): "not a file in site"}
    for url, why in (refused | {"/%2e%2e/outside.xml": "not a file", "/index.xml": "another index"}).items():
        write({"site/index.xml": index_of(url)})
        with pytest.raises(PagetrailError, match=why):
            read("site/index.xml")


@pytest.mark.parametrize(
    ("why", "content"),
    [
        ("f:1: a sitemap has no DOCTYPE", '<!DOCTYPE a [<!ENTITY b "c"><!ENTITY a "&b;&b;">]><urlset>&a;</urlset>'),
        ("For HTML, name its folder", "<!DOCTYPE html><html></html>"),
        ("f:2: not valid XML", "<urlset>\n<url><loc>/a&b</loc></url></urlset>"),
        ("not valid XML", "<urlset><url><loc>/a</loc></url>"),
        ("starts with <urlset>", "<rss></rss>"),
        ("nested more than", "<urlset>" + "<a>" * 100),
        ("more than 50 MiB", gzip.compress(b"<urlset>") + gzip.compress(b" " * 2**20) * 1000),
        ("Cannot read f", gzip.compress(SITEMAP)[:-20]),
        ("Found no page in f", "<urlset/>"),
        ("Found no page in f", ""),
        ("At f:2, page is empty", "page,title\n,A\n"),
        ("no CSV with a column named page", "name,title\n/a,A\n"),
        ("f:1: two columns are named title", "page,title,Title\n/a,A,B\n"),
        ("f:2: a quoted cell does not end", 'page,title\n/a,"A\n/b,B\n'),
    ],
    ids=lambda value: str(value)[:20],
)
def test_what_is_no_catalogue_is_refused(why, content):
    write({"f": content})
    with pytest.raises(PagetrailError, match=re.escape(why)):
        read("f")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_csv_as_a_spreadsheet_saves_it(encoding):
    rows = ["Our pages", "URL;Title;Category;Hidden;Expires at;Notes", '/a;"Café;\r\nbar";News > Sport;;2026-01-01;x']
    write({"f": "\r\n".join([*rows, "", "/b;B;;;;;surplus", "/c;;;Yes"]).encode(encoding)})
    patches, [fault], _ = read("f")
    assert patches == {
        "/a": {"title": "Café; bar", "categories": ("News", "Sport"), "expires_ms": 1767225600000},
        "/c": {"title": "", "categories": (), "hidden": True, "expires_ms": None},
    }
    assert fault.startswith("f:6: skipped, 7 cells under a header of 6")


def test_quoted_cells_that_span_blocks_keep_their_line_numbers():
    rows = [f'/{number},"a' + "\n" * 9 + " " * 5000 + '\nb"\n' for number in range(1000)]
    write({"f": "page,title\n" + "".join(rows) + ",no page"})
    assert read("f") == ({f"/{n}": {"title": "a b"} for n in range(1000)}, ["f:11002: skipped, page is empty"], 1)


def test_json_lines_give_only_their_own_fields_and_the_later_wins():
    lines = ['{"page": 7, "title": "A", "hidden": true}', "", "{", '{"page": "7", "title": null, "categories": ["x"]}']
    write({"f": gzip.compress("\n".join(lines).encode())})
    assert read("f") == (
        {"7": {"title": "", "hidden": True, "categories": ("x",)}},
        ["f:3: skipped, not valid JSON"],
        1,
    )


def test_a_folder_of_html():
    canonical = '<link rel="canonical" href="{}">'.format
    write(
        {
            "site/index.html": "<title>\n Home &amp; more </title><body><svg><title>An icon</title></svg>",
            "site/a/index.html": '<title>A</title><meta property="article:section" content="News">',
            "site/a/z-copy.html": "<title>A copy</title>" + canonical("./"),
            "site/a/print.html": '<meta name="ROBOTS" content="noindex,follow">' + canonical("./"),
            "site/b.html": '<meta name="robots" content="none">' + canonical("https://example.com/docs/b"),
            "site/c #1.html": '<meta charset="koi8-r"><title>Да</title>'.encode("koi8-r"),
            "site/d.html": f'<style>{" " * 50_000}</style><meta property="og:title" content="D">',
            "site/e.html": '<meta name="robots" content="max-image-preview: none"><script>"<title>No</title>"</script>',
            "site/huge.html": "<title>" + "x" * 2**21,
            "site/moved.html": '<meta http-equiv="refresh" content="0; url=/a/">',
            "site/404.html": "<title>Not found</title>",
            "site/.git/x.html": "<title>X</title>",
        }
    )
    patches, faults, _ = read("site", "/docs")
    assert patches == {
        "/docs": {"title": "Home & more"},
        "/docs/a": {"title": "A", "categories": ("News",)},
        "/docs/a/print.html": {"hidden": True},
        "/docs/b": {"hidden": True},
        "/docs/c %231.html": {"title": "Да"},
        "/docs/d.html": {"title": "D"},
        "/docs/e.html": {},
    }
    assert faults == ["site/huge.html: skipped, its <head> is longer than 1 MiB"]
    assert {"/", "/a"} < read("site").patches.keys()
    assert "example.com/a" in read("site", "https://example.com", keep_host=True).patches
    with pytest.raises(PagetrailError, match="--base-url"):
        read("site", keep_host=True)


def test_messages():
    cleaner, entry = EntryCleaner(Settings(timezone="Europe/Berlin")), Entry("A", ("x", "y"), True, 1767225600250)
    assert cleaner.message(b"https://example.com/a/", encode_message(entry)) == ("/a", entry)
    assert cleaner.message(b"17", b'{"url": "/a", "expires": "2026-01-01T01:00"}')[1].expires_ms == 1767225600000
    assert cleaner.message(b"/a/", None) == ("/a", None)
    assert cleaner.message(b"/a/", encode_message(None)) == ("/a/", None)
    assert cleaner.message(b"hide:/a/", encode_message(HIDDEN)) == ("hide:/a", HIDDEN)
    far = cleaner.message(b"/a", b'{"expires": "9999-12-31"}')
    assert cleaner.message(b"/a", encode_message(far[1])) == far
    for key, value, why in [
        (None, b"{}", "the key must be the page"),
        (b"\xff", b"{}", "not valid UTF-8"),
        (b"/a", b'{"title": "%s"}' % (b"x" * 1001), "longer than 1,000"),
        (b"/a", b'{"title": "\\u001b[2J"}', "control character"),
        (b"/a", b'{"categories": [["a"]]}', "must be text"),
        (b"/a", b'{"expires": "soon"}', "expires"),
        (b"/a", b'{"expires": 30}', "since 1990"),
    ]:
        with pytest.raises(BadHit, match=why):
            cleaner.message(key, value)
