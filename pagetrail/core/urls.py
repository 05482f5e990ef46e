"""From a URL as it was requested to the page that it stands for."""

import re
from collections.abc import Iterable
from urllib.parse import unquote

_ORIGIN = re.compile(r"(?:(?P<scheme>https?:)|(?=//[^/?#]*\.))//(?:[^/?#]*@)?(?P<host>[^/?#]*)", re.IGNORECASE)
_AWAY = re.compile(r"[/\\]{2}|(?:javascript|vbscript|data|blob|file|ftp|https?|wss?):|[a-z][\w+.-]*://", re.IGNORECASE)
_IGNORED_IN_LINKS = re.compile(r"\A[\x00-\x20]+|[\t\n\r]")
_USUAL_PORT = re.compile(r"\.?(?::80|:443)?\Z")
_RELATIVE_WITH_QUERY = re.compile(r"[^?#]*\?[^=#]*=")
_PARAMETER_IN_TEXT = re.compile(r'(?<=[?&#;])(?P<name>[^\s"?&#;=]{1,100}=)(?:(?!#[^\s"&=]{1,100}=)[^\s"&]){0,2048}')
_LOGIN_IN_TEXT = re.compile(r'(?<=//)[^\s"/?#]{1,512}@')
_CREDENTIAL_IN_JSON = re.compile(
    r'("[\w-]{0,40}(?:authorization|cookie|(?:api|write)[_-]?key|token|secret|password)'
    r"""\\?"\s*:[\s[]*\\?")(?:\\[^"]|[^"\\])*""",
    re.IGNORECASE,
)
# Some JSON encoders write these signs of a URL as escapes.
_ESCAPED_SIGN = re.compile(r"(?<!\\)\\(?:u00(26|3[dD])|/)")
_SESSION_IN_PATH = re.compile(r";jsessionid=[^/]*|/\((?:[ASFX]\([\w-]+\))+\)", re.IGNORECASE)
_DROPPED_PARAMETER = re.compile(
    r"""
    # tracking
      (utm|mtm|pk|hsa)_.* | (g|d|fb|tt|tw|y)clid | msclkid | [gw]braid | gad_source | srsltid | igshid
    | mc_[ce]id | _ga | _gl | _hs(enc|mi) | li_fat_id
    # credentials
    | .*(token|secret|passw(or)?d|signature|credential|sess(ion)?[_-]?id).* | x-(amz|goog)-.*
    | (.*[_.-])?(auth|authorization|e-?mail|jwt|nonce|otp|pass|pwd|session|sid|sig) | _wpnonce | saml(request|response)
    | ((api|access|activation|auth|confirmation|invite|login|reset|verification)[_-]?)?(key|code)
    """,
    re.IGNORECASE | re.VERBOSE | re.DOTALL,
)


def without_secrets(page: str) -> str:
    """Drop a URL's fragment, login, and tracking and credential parameters, and sort the others.

    Text that is no URL is an id, and stays as it is.

    >>> without_secrets("https://ann:pw@example.com/a?utm_source=x&z=1&b=2&token=s3#top")
    'https://example.com/a?b=2&z=1'
    >>> without_secrets("C#")
    'C#'
    """
    origin = _ORIGIN.match(page)
    if origin:
        page = f"{origin['scheme'] or ''}//{origin['host']}{page[origin.end() :]}"
    elif not is_url(page):
        return page
    path, _, query = page.partition("#")[0].partition("?")
    if path.startswith("//") and not origin:
        path = "/" + path.lstrip("/")
    if ";" in path or "/(" in path:
        path = _SESSION_IN_PATH.sub("", path) or "/"
    if not query:
        return path
    kept = sorted(part for part in query.split("&") if part and not _is_dropped(part))
    return f"{path}?{'&'.join(kept)}" if kept else path


def _is_dropped(parameter: str) -> bool:
    """Also for a name such as user[email], and for a value that is itself a URL with such a parameter."""
    pieces = re.split("[?&;]", unquote(unquote(parameter)))
    names = [pieces[0].partition("=")[0], *(piece.partition("=")[0] for piece in pieces[1:] if "=" in piece)]
    return any(_DROPPED_PARAMETER.fullmatch(word) for name in names for word in re.split(r"[][]", name))


def redacted(text: str) -> str:
    """Any text, without the values of those parameters, of such keys in JSON, or a URL's login.

    >>> redacted('{"page": "/a?b=1&token=s3", "user')
    '{"page": "/a?b=1&token=", "user'
    >>> redacted("https://ann:pw@example.com/cb?a=1#access_token=s3 /r?a=1" + chr(92) + "u0026token=s3")
    'https://example.com/cb?a=1#access_token= /r?a=1&token='
    """
    text = _CREDENTIAL_IN_JSON.sub(r"\1", text)
    text = _LOGIN_IN_TEXT.sub("", _ESCAPED_SIGN.sub(lambda found: chr(int(found[1] or "2f", 16)), text))
    return _PARAMETER_IN_TEXT.sub(lambda found: found["name"] if _is_dropped(found[0]) else found[0], text)


def is_url(page: str) -> bool:
    """Any other text is an id."""
    return page.startswith("/") or bool(_ORIGIN.match(page) or _RELATIVE_WITH_QUERY.match(page))


def split_origin(page: str) -> tuple[str, str]:
    """A URL's host, or "" if it has none, and the rest. By its text alone, example.com/a cannot be told from an id.

    >>> split_origin("https://ann@Example.com:443"), split_origin("//example.com:8080//a"), split_origin("index.php/a")
    (('example.com', '/'), ('example.com:8080', '/a'), ('', 'index.php/a'))
    """
    origin = _ORIGIN.match(page)
    if not origin:
        return "", page
    # One slash only: as a link, a path that starts with two would lead to another site.
    return _USUAL_PORT.sub("", origin["host"].lower()), "/" + page[origin.end() :].lstrip("/")


def leads_away(page: str) -> bool:
    r"""Whether a browser would take it, as a link, for a script or for another site.

    >>> [leads_away(page) for page in ("Java\tScript:x", "/\\example.com", "ftp://a.b", "sku:7", "/a//b")]
    [True, True, True, False, False]
    """
    return bool(_AWAY.match(_IGNORED_IN_LINKS.sub("", page)))


def is_robots_file(page: str) -> bool:
    return page.endswith("/robots.txt") and page.count("/") == 1


def paths_pattern(paths: Iterable[str]) -> str:
    """Matches at the start of each of these paths and of all below them. `*` stands for any text, and is a group."""
    stars = (re.escape(path.rstrip("/")).replace(r"\*", "(.*?)") for path in paths)
    patterns = (re.sub(r"\(\.\*\?\)$", "([^/?&]*)", each) for each in stars)
    return rf"(?:{'|'.join(patterns) or '(?!)'})(?:[/?.;&]|$)"
