"""Who a caller is, and what they may do."""

from enum import IntEnum
from hmac import compare_digest
from ipaddress import ip_address
from urllib.parse import urlsplit

from aiohttp import web

from pagetrail.settings import Settings
from streamer.web.exchange import Refused

_PROXY_HEADERS = ("Forwarded", "Via", "X-Forwarded-For", "X-Forwarded-Host", "X-Forwarded-Proto", "X-Real-IP")


class Right(IntEnum):
    PUBLIC = 0
    API = 1
    ADMIN = 2


def is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost" or host.endswith(".localhost")


def is_local_origin(origin: str) -> bool:
    try:
        return is_loopback(urlsplit(origin).hostname or "")
    except ValueError:
        return False


class Access:
    def __init__(self, settings: Settings) -> None:
        self._origins = settings.origins
        self._tokens = {Right.ADMIN: settings.admin_token, Right.API: settings.api_token}
        # Each of these shows that the server is reached from elsewhere, even through a proxy that does not say so.
        is_public = settings.proxies or not all(map(is_local_origin, settings.origins))
        self._is_open_locally = not is_public and not any(self._tokens.values())

    def allows_origin(self, origin: str) -> bool:
        return origin in self._origins if self._origins else is_local_origin(origin)

    def right_of(self, request: web.BaseRequest) -> Right:
        if self._is_open_locally:
            return Right.ADMIN if _is_local(request) else Right.PUBLIC
        scheme, _, given = request.headers.get("Authorization", "").partition(" ")
        if scheme.lower() == "bearer" and given.isascii():
            for right, token in self._tokens.items():
                if token and compare_digest(given.strip(), token):
                    return right
        return Right.PUBLIC

    def require(self, needed: Right, has: Right) -> None:
        if has >= needed:
            return
        setting = f"{needed.name.lower()}_token"
        if not any(token for right, token in self._tokens.items() if right >= needed):
            raise Refused(403, f"This needs a token, and the server has no {setting}.")
        if has:
            raise Refused(403, f"This needs the {setting}.")
        raise Refused(401, f"This needs the {setting}, as Authorization: Bearer.", {"WWW-Authenticate": "Bearer"})


def _is_local(request: web.BaseRequest) -> bool:
    """From a program on this machine, or a page of this server's own.

    Another site's page gives itself away by its Origin or Sec-Fetch-Site or, if its name resolves to here, by the Host.
    """
    headers, own = request.headers, f"http://{request.headers.get('Host', '')}"
    return (
        is_local_origin(own)
        and headers.get("Origin", own) == own
        and headers.get("Sec-Fetch-Site", "none") in ("none", "same-origin")
        and not any(name in headers for name in _PROXY_HEADERS)
    )
