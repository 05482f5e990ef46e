"""Which of a web server's requests are views of a page."""

import re
from functools import cache
from typing import Any

from pagetrail.core.fields import FAILED, clean_status
from pagetrail.core.urls import is_robots_file, split_origin
from pagetrail.readers.reasons import Reason

_LOG_ESCAPE = re.compile(rb'\\(?:x([0-9A-Fa-f]{2})|(["\\]))')
_ASSET = re.compile(
    r"""\.(
        a?png | jpe?g | jfif | gif | svgz? | ico | cur | webp | avif | bmp | tiff? | heic
      | [cm]?js | css | xslt? | less | scss | map | wasm | swf | htc | axd | json(ld|p)? | (web)?manifest
      | woff2? | [ot]tf | eot
      | mp[34d] | m4[asv] | webm | og[gv] | opus | wav | flac | mov | avi | flv | wmv | m3u8 | ts | vtt
      | zip | [gx]z | t[gb]z | tar | bz2 | zst | 7z | rar | [jw]ar | gem | whl | exe | msi | dmg | deb | rpm | apk | iso
    )\Z
    | ^/(\.well-known|_next|_nuxt|cdn-cgi|wp-json|socket\.io|api/v\d+)/
    | ^/((app-)?ads\.txt|humans\.txt|llms\.txt|graphql|xmlrpc\.php|wp-cron\.php)\Z | /admin-ajax\.php\Z
    """,
    re.IGNORECASE | re.VERBOSE,
)
_FEED = re.compile(r"\.(xml|rss|atom|rdf|ics)\Z|(?<!/tag)(?<!/tags)/(feed|rss2?|atom)(\.\w+|/)?\Z|^/feeds/", re.I)
_FEED_QUERY = re.compile(r"(^|&)(feed(=|&|\Z)|(flav|flavou?r|format|type|output|alt|view)=(rss|atom|feed))", re.I)
_HEALTH_CHECK = re.compile(
    r"/((api|actuator|-)/)?_{0,2}(health([_-]?check|[yz])?|ready|readyz|readiness|livez|liveness|heartbeat|ping)_{0,2}"
    r"(\.(html?|php|txt)|/(live|ready|liveness|readiness)?)?\Z|/(server-status|nginx_status|metrics)\Z",
    re.IGNORECASE,
)
_NEXT_DATA = re.compile(r"(^|&)_rsc=")  # Next.js fetches this for every link in sight.
_DOCUMENT_TYPES = ("text/html", "application/xhtml", "application/pdf")
_FEED_TYPE = re.compile(r"(application|text)/(rss\+|atom\+|rdf\+)?xml|application/feed")
_ASSET_TYPE = re.compile(r"(image|font|audio|video)/|\w+/(x-)?(css|javascript|json|wasm|font)")
_VERSIONS = re.compile(r"(?<=/)\d++(?:\.\d++){2,}+|[\w-]+(?=[\w-]{40})")
_AGENT_CHARACTERS = 512
_NOT_MODIFIED = 304


def given(value: object) -> str:
    """The text of an optional field. Logs write a dash for none."""
    return value if isinstance(value, str) and value != "-" else ""


def unescaped(text: str) -> str:
    r"""Undo what Apache and nginx do to quotes and to bytes beyond ASCII.

    >>> unescaped(r"/caf\xC3\xA9 \"a\"")
    '/café "a"'
    """
    if "\\" not in text:
        return text
    data = text.encode(errors="surrogateescape")
    plain = _LOG_ESCAPE.sub(lambda found: found[2] or bytes.fromhex(found[1].decode()), data)
    return plain.decode(errors="surrogateescape")


def split_request(request: str, method: str) -> tuple[str, str]:
    """The method and the URL. `request` is a URL alone, or a whole line such as GET /a HTTP/1.1."""
    first, space, rest = request.partition(" ")
    if space and first.isalpha() and first.isupper():
        url, space, protocol = rest.rpartition(" ")
        return first, url if protocol.startswith("HTTP/") else rest
    # What a scanner sends may be no request at all.
    return method.upper() or ("GET" if request.startswith(("/", "http")) else "-"), request


def why_no_page(url: str, content_type: str) -> Reason | None:
    """What the server said that it sent goes before what the URL suggests.

    >>> [why_no_page(url, "") is None for url in ("/a.pdf", "/app.js?v=2", "/blog/feed/", "/?flav=rss20", "/healthz")]
    [True, False, False, False, False]
    """
    path, _, query = split_origin(url)[1].partition("#")[0].partition("?")
    path, content_type = path.partition(";")[0], content_type.lower()
    if content_type.startswith(_DOCUMENT_TYPES) or is_robots_file(path):
        return None
    if _FEED.search(path) or (query and _FEED_QUERY.search(query)) or _FEED_TYPE.match(content_type):
        return Reason("feed", url)
    if _HEALTH_CHECK.match(path):
        return Reason("health_check", url)
    is_asset = _ASSET.search(path) or _ASSET_TYPE.match(content_type) or _NEXT_DATA.search(query)
    return Reason("asset", url) if is_asset else None


def request_status(value: object) -> int | Reason:
    """Zero says that the client left before the answer."""
    if value in (0, "0", "000"):
        return FAILED
    status_class, code = clean_status(value), str(value).strip()
    return Reason("redirect", code) if code.startswith(("1", "3")) and float(code) != _NOT_MODIFIED else status_class


@cache
def _crawler_list() -> Any:
    from crawlerdetect import CrawlerDetect

    return CrawlerDetect()


def is_crawler(agent: str) -> bool:
    """The list takes 0.2 ms, and longer for a long word. It remembers its answers, which versions do not change."""
    return bool(agent and _crawler_list().is_crawler(_VERSIONS.sub("1.0.0", agent[:_AGENT_CHARACTERS])))
