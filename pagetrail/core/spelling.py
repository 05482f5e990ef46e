"""The one page that all spellings of a URL stand for. Spelling a page again changes nothing."""

import re
from posixpath import normpath
from typing import NamedTuple
from urllib.parse import quote, unquote

from pagetrail.core.categories import ARROW
from pagetrail.core.fields import MAX_PAGE_BYTES, clean_address
from pagetrail.core.urls import is_url, split_origin
from pagetrail.errors import BadHit
from pagetrail.settings import Settings

_ROUNDS_OF_REWRITING = 5
_ALREADY_SPELT = re.compile(r"(?:/[a-z0-9_-]++)++")
_ESCAPES = re.compile(r"(?:%[0-9A-Fa-f]{2})+")
_STRAY_PERCENT = re.compile(r"%(?![0-9A-Fa-f]{2})")
_NEEDS_NO_ESCAPE = re.compile(r"[\w .~(),:@!*-]|[^\x00-\x7f]")
_INDEX_FILE = re.compile(r"(?<=/)(?:index|default)\.(?:html?|php|aspx?)\Z", re.IGNORECASE)


class Spelling(NamedTuple):
    keep_host: bool = False
    keep_endings: bool = False
    ignore_case: bool = False
    rewrites: tuple[tuple[re.Pattern[str], str], ...] = ()

    @classmethod
    def of(cls, settings: Settings) -> "Spelling":
        rules = (rule.rpartition(ARROW) for rule in settings.rewrite_pages)
        rewrites = tuple((re.compile(pattern.strip()), replacement.strip()) for pattern, _, replacement in rules)
        return cls(settings.keep_host, settings.keep_endings, settings.ignore_case, rewrites)

    def page(self, value: object) -> str:
        """Raises BadHit. Text that is no URL is an id, which only rewrites change.

        >>> Spelling().page("https://Example.com:443/docs//caf%c3%a9/./index.html?utm_source=x#top")
        '/docs/café'
        """
        page = self._tidied(value)
        for _ in range(_ROUNDS_OF_REWRITING):
            rewritten = page
            for pattern, replacement in self.rewrites:
                rewritten = pattern.sub(replacement, rewritten)
            if rewritten == page or (rewritten := self._tidied(rewritten or "/")) == page:
                return page
            page = rewritten
        raise BadHit("page is changed by rewrite_pages without end. Write rules that leave their own result alone")

    def _tidied(self, value: object) -> str:
        if isinstance(value, str) and len(value) <= MAX_PAGE_BYTES and _ALREADY_SPELT.fullmatch(value):
            return value
        page = clean_address(value)
        if not is_url(page):
            return page
        host, rest = split_origin(page)
        path, _, query = rest.partition("?")
        path, query = _unescaped(path), "&".join(sorted(_unescaped(query).replace(" ", "+").split("&")))
        if path.startswith("/"):
            path = self._tidied_path(path, has_query=bool(query))
        # A space at either end would be stripped the next time.
        path = re.sub(r"\A | \Z", "%20", path) if " " in path else path
        return (host if self.keep_host else "") + path + (f"?{query}" if query else "")

    def _tidied_path(self, path: str, has_query: bool) -> str:
        tidy = normpath(path.lower() if self.ignore_case else path)
        if self.keep_endings:
            return tidy + "/" if path.endswith("/") and tidy != "/" else tidy
        # With a query, index.php is the program that takes it.
        while not has_query and (index := _INDEX_FILE.search(tidy)):
            tidy = normpath(tidy[: index.start()])
        return tidy


def _unescaped(text: str) -> str:
    """Undo the escapes that change no meaning. Beside a stray percent sign, that could make a new one."""
    return _ESCAPES.sub(_plainly, text) if "%" in text and not _STRAY_PERCENT.search(text) else text


def _plainly(escapes: re.Match[str]) -> str:
    return "".join(
        each if each.isprintable() and _NEEDS_NO_ESCAPE.match(each) else quote(each, "", errors="surrogateescape")
        for each in unquote(escapes[0], errors="surrogateescape")
    )
