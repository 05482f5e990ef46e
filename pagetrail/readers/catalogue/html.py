"""The pages of a folder of built HTML, from the <head> of each file."""

import codecs
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from html.parser import HTMLParser
from pathlib import Path
from urllib.parse import quote, unquote, urljoin, urlsplit

from pagetrail.errors import PagetrailError
from pagetrail.readers.catalogue.entries import Listing

MAX_HEAD_BYTES = 2**20
_FIRST_BYTES = 2**15
_CHARSET = re.compile(rb"<meta[^>]{1,200}?charset=[\"']?([\w-]+)", re.IGNORECASE)
_ENDING = re.compile(r"(?:/index)?(?:\.html?)?/?\Z", re.IGNORECASE)
_ERROR_PAGE = re.compile(r"/(?:404|500|50x)")
_META_FIELDS = {"og:title": "title", "article:section": "categories", "article:expiration_time": "expires"}


class _EndOfHead(Exception):
    pass


class _Head(HTMLParser):
    def __init__(self, text: str) -> None:
        super().__init__()
        self.fields: dict[str, object] = {}
        self.canonical, self.redirects, self.ended = "", False, False
        self._title: list[str] = []
        self._in_title = False
        try:
            self.feed(text)
        except _EndOfHead:
            self.ended = True
        if title := "".join(self._title).strip():
            self.fields["title"] = title

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        given = {name: (value or "").strip() for name, value in attrs}
        # An <svg> has titles of its own, and shows that a body without a tag has begun.
        if tag in ("body", "svg"):
            raise _EndOfHead
        if tag == "title":
            self._in_title = not self._title
        elif tag == "link" and "canonical" in given.get("rel", "").lower().split():
            self.canonical = self.canonical or given.get("href", "")
        elif tag == "meta":
            name = given.get("name") or given.get("property") or given.get("http-equiv") or ""
            self._take_meta(name.lower(), given.get("content", ""))

    def _take_meta(self, name: str, content: str) -> None:
        if name == "robots" and {"noindex", "none"}.intersection(re.split(r"\s*,\s*|(?<!:)\s+", content.lower())):
            self.fields["hidden"] = True
        elif name == "refresh":
            self.redirects = "url" in content.lower()
        elif name in _META_FIELDS and content:
            self.fields.setdefault(_META_FIELDS[name], content)

    def handle_endtag(self, tag: str) -> None:
        self._in_title &= tag != "title"

    def handle_data(self, data: str) -> None:
        if self._in_title:
            self._title.append(data)


def read_html_folder(folder: str, base_url: str) -> Iterator[Listing]:
    """Copies come first, so that what a page's own file says wins."""
    base, originals = base_url.rstrip("/") + "/", []
    for file in _html_files(folder):
        path = "/" + file.relative_to(folder).as_posix()
        try:
            head, url = _head_of(file), base + quote(os.fsencode(path[1:]))
            canonical = urljoin(url, head.canonical)
            is_original = _bare(unquote(urlsplit(canonical).path)).endswith(_bare(path))
        except (OSError, ValueError, AssertionError) as error:  # The last is how HTMLParser refuses markup.
            yield Listing(str(file), {}, getattr(error, "strerror", None) or str(error))
            continue
        if head.redirects or _ERROR_PAGE.fullmatch(_bare(path)):
            continue
        if is_original:
            originals.append(Listing(str(file), head.fields | {"page": canonical}))
        else:
            # A print view that is not to be indexed says nothing against the page that it is a copy of.
            yield Listing(str(file), head.fields | {"page": url if head.fields.get("hidden") else canonical})
    yield from originals


def _bare(path: str) -> str:
    """
    >>> _bare("/a/index.html"), _bare("/a.html"), _bare("/a/")
    ('/a', '/a', '/a')
    """
    return _ENDING.sub("", path)


def _html_files(folder: str) -> Iterator[Path]:
    def refuse(error: OSError) -> None:
        raise PagetrailError(f"Cannot read {error.filename}: {error.strerror}.")

    for parent, folders, names in os.walk(folder, onerror=refuse):
        folders[:] = sorted(name for name in folders if not name.startswith(".") and name != "node_modules")
        files = (Path(parent, name) for name in sorted(names) if name.lower().endswith((".html", ".htm")))
        yield from filter(Path.is_file, files)


def _head_of(file: Path) -> _Head:
    with file.open("rb") as source:
        start = source.read(_FIRST_BYTES)
        if (head := _Head(_decoded(start))).ended or len(start) < _FIRST_BYTES:
            return head
        start += source.read(MAX_HEAD_BYTES - len(start))
        if (head := _Head(_decoded(start))).ended or not source.read(1):
            return head
    raise ValueError(f"its <head> is longer than {MAX_HEAD_BYTES >> 20} MiB")


def _decoded(start: bytes) -> str:
    if start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return start.decode("utf-16", errors="replace")
    with suppress(UnicodeDecodeError):
        return codecs.getincrementaldecoder("utf-8-sig")().decode(start)
    with suppress(LookupError):
        if declared := _CHARSET.search(start):
            return start.decode(declared[1].decode(), errors="replace")
    return start.decode("cp1252", errors="replace")
