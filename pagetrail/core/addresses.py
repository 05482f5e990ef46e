"""Visitors who are known only by their address and user agent. Their id is a keyed hash of the two."""

import re
from hashlib import blake2b
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network
from string import hexdigits

ID_PREFIX = "ip:"
_ID = re.compile(ID_PREFIX + r"([0-9a-f]{6})[0-9a-f]{16}")
_WITH_PORT = re.compile(r"\[(.*)\](?::\d+)?|([\d.]+):\d+")
_IN_TEXT = re.compile(
    # Not a version, as in Chrome/120.0.0.0, nor a time, as in 2026:09:30:00.
    r"(?:(?<![\d.])|(?<=%20))(?<![A-Za-z]/)\d{1,3}(?:\.\d{1,3}){3}(?!\d)"
    r"|(?:(?<![\w:])|(?<=\\[tn])|(?<=%20))"
    r"(?:(?:[0-9a-f]{1,4}:){7}|(?:[0-9a-f]{1,4}:){1,6}:(?:[0-9a-f]{1,4}:){0,6}|::)[0-9a-f]{1,4}(?:\.[\d.]+)?"
    r'|(?<="ip":")[^"]+|(?<="ip": ")[^"]+',
    re.IGNORECASE,
)
_INSIDE = "10.0.0.0/8 172.16.0.0/12 192.168.0.0/16 127.0.0.0/8 169.254.0.0/16 100.64.0.0/10 ::1/128 fc00::/7 fe80::/10"
_CLOUDFLARE = """
    103.21.244.0/22 103.22.200.0/22 103.31.4.0/22 104.16.0.0/13 104.24.0.0/14 108.162.192.0/18 131.0.72.0/22
    141.101.64.0/18 162.158.0.0/15 172.64.0.0/13 173.245.48.0/20 188.114.96.0/20 190.93.240.0/20 197.234.240.0/22
    198.41.128.0/17 2400:cb00::/32 2405:8100::/32 2405:b500::/32 2606:4700::/32 2803:f800::/32 2a06:98c0::/29
    2c0f:f248::/32
"""
_INNER_NETWORKS, _CDN_NETWORKS = (list(map(ip_network, text.split())) for text in (_INSIDE, _CLOUDFLARE))


class AddressKey:
    """Each id carries the secret's fingerprint, so that ids made with another secret are noticed wherever they arrive.

    >>> key = AddressKey("sixteen letters.")
    >>> fingerprint_in(key.visitor("192.0.2.1", "Firefox")) == key.fingerprint
    True
    """

    def __init__(self, secret: str) -> None:
        key = blake2b(secret.encode(errors="surrogateescape")).digest()
        self.fingerprint, self._keyed = blake2b(key=key, digest_size=3).hexdigest(), blake2b(key=key, digest_size=8)

    def visitor(self, address: str, agent: str) -> str:
        digest = self._keyed.copy()
        digest.update(f"{address}\n{agent}".encode("utf-8", "backslashreplace"))
        return ID_PREFIX + self.fingerprint + digest.hexdigest()


def fingerprint_in(user: str) -> str | None:
    """None unless the id is the hash of an address."""
    return found[1] if user.startswith(ID_PREFIX) and (found := _ID.fullmatch(user)) else None


def _parsed(text: str) -> IPv4Address | IPv6Address | None:
    try:
        address = ip_address(text)
    except ValueError:
        return None
    return getattr(address, "ipv4_mapped", None) or address


def plain_address(text: str) -> str:
    """One spelling, without a port. What is no IP address, such as a host name, stays as it is.

    >>> plain_address("[::FFFF:192.0.2.1]:443"), plain_address("2001:DB8:0::1"), plain_address("-")
    ('192.0.2.1', '2001:db8::1', '')
    """
    text = text.strip()
    if ":" not in text:
        return "" if text == "-" else text
    if found := _WITH_PORT.fullmatch(text):
        text = found[1] or found[2] or ""
    return str(_parsed(text) or text)


def is_address(text: str) -> bool:
    return text[-1:] in hexdigits and _parsed(plain_address(text)) is not None


def is_inside(address: str) -> bool:
    """Whether it is on a private network, as a site's own proxies are."""
    return (parsed := _parsed(address)) is not None and any(parsed in network for network in _INNER_NETWORKS)


def is_cdn(address: str) -> bool:
    return (parsed := _parsed(address)) is not None and any(parsed in network for network in _CDN_NETWORKS)


def visitor_address(peer: str, forwarded: str, choice: str) -> str:
    """By default the last hop that is no known proxy, since a visitor can make up those before it.

    >>> visitor_address("10.0.0.1", "1.1.1.1, 192.0.2.1, 10.0.0.2", "auto"), visitor_address("192.0.2.1", "::2", "auto")
    ('192.0.2.1', '192.0.2.1')
    """
    if not forwarded and "," not in peer:
        return plain_address(peer)
    before = [hop for hop in map(plain_address, re.split(r"[,+ ]+|%20", forwarded)) if hop and _parsed(hop)]
    hops = [*before, *filter(None, map(plain_address, peer.split(",")))]
    if len(hops) < 2 or choice == "peer":
        return hops[-1] if hops else ""
    if choice == "forwarded":
        return hops[0]
    return next((hop for hop in reversed(hops) if not is_inside(hop) and not is_cdn(hop)), hops[0])


def without_addresses(text: str) -> str:
    """A quoted one is left empty, so that a replay does not take all such visitors for one.

    >>> without_addresses('192.0.2.1:80 2001:db8::1 [01/Jan/2026:09:30:00] "Chrome/120.0.0.0"')
    '-:80 - [01/Jan/2026:09:30:00] "Chrome/120.0.0.0"'
    """
    return _IN_TEXT.sub(lambda found: "" if text.endswith('"', 0, found.start()) else "-", text)
