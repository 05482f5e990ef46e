"""From a URL as it was requested to the page that it stands for."""

import re
from urllib.parse import unquote

_ORIGIN = re.compile(r"(?P<scheme>https?:)?//(?:[^/?#]*@)?(?P<host>[^/?#]*)", re.IGNORECASE)
_RELATIVE_WITH_QUERY = re.compile(r"[^?#]*\?[^=#]*=")
_SESSION_IN_PATH = re.compile(r";jsessionid=[^/]*", re.IGNORECASE)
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
    elif not (page.startswith("/") or _RELATIVE_WITH_QUERY.match(page)):
        return page
    path, _, query = page.partition("#")[0].partition("?")
    if ";" in path:
        path = _SESSION_IN_PATH.sub("", path)
    if not query:
        return path
    kept = sorted(
        part for part in query.split("&") if part and not _DROPPED_PARAMETER.fullmatch(unquote(part.partition("=")[0]))
    )
    return f"{path}?{'&'.join(kept)}" if kept else path


def without_origin(page: str, keep_host: bool) -> str:
    """Drop a URL's scheme and, unless it is to be kept, its host.

    >>> without_origin("https://Example.com", keep_host=False), without_origin("https://Example.com/a", keep_host=True)
    ('/', 'example.com/a')
    """
    origin = _ORIGIN.match(page)
    if not origin:
        return page
    # One slash only: as a link, a path that starts with two would lead to another site.
    return (origin["host"].lower() if keep_host else "") + "/" + page[origin.end() :].lstrip("/")
