"""The kinds of value that settings take, each with its check."""

import re
from ipaddress import ip_network
from typing import Annotated, Literal
from zoneinfo import ZoneInfo

from pydantic import AfterValidator, BeforeValidator, Field

from pagetrail.core.categories import ARROW, PAGE_LEVEL, parse_rule
from pagetrail.core.recommendation import Method

FIELDS = (
    *("user", "anonymous_id", "ip", "forwarded_for", "user_agent", "page", "host", "query", "method"),
    *("time", "date", "status", "content_type", "bytes", "event"),
)
"""What a reader can take from a line, and so what `mapping` can name."""


def _split_commas(value: object) -> object:
    texts = [value] if isinstance(value, str) else value
    if not isinstance(texts, list | tuple) or not all(isinstance(text, str) for text in texts):
        return value
    return [part.strip() for text in texts for part in text.split(",") if part.strip()]


def _split_lines(value: object) -> object:
    return list(filter(str.strip, value.splitlines())) if isinstance(value, str) else value


def _as_pairs(value: object) -> object:
    return [f"{field}={path}" for field, path in value.items()] if isinstance(value, dict) else _split_commas(value)


def _check_rewrite(rule: str) -> str:
    pattern, _, replacement = rule.rpartition(ARROW)
    if not pattern.strip():
        raise ValueError(f"expected PATTERN {ARROW} REPLACEMENT")
    try:
        re.sub(pattern.strip(), replacement.strip(), "")
    except (re.error, IndexError) as error:
        raise ValueError(f"{rule}: {error}") from None
    return rule


def _as_rules(value: object) -> object:
    return (
        [f"{path} {ARROW} {name}" for path, name in value.items()] if isinstance(value, dict) else _split_lines(value)
    )


def _check_category(rule: str) -> str:
    parse_rule(rule)
    return rule


def _check_levels(names: tuple[str, ...]) -> tuple[str, ...]:
    if len({PAGE_LEVEL, *map(str.casefold, names)}) <= len(names) or any(name.isdigit() for name in names):
        raise ValueError(f"expected different names, other than {PAGE_LEVEL} or a number")
    return names


def _check_split(methods: tuple[str, ...]) -> tuple[str, ...]:
    if methods and not len(methods) == len(set(methods)) == 2:
        raise ValueError("expected two different methods, such as blend,popular")
    return methods


def _origin(text: str) -> str:
    """As browsers send it."""
    found = re.fullmatch(r"(https?)://([^\s/:*?#@]+|\[[\da-f:]+\])(?::(\d{1,5}))?/?", text.lower())
    if not found:
        raise ValueError("expected a scheme and a host with no path, such as https://example.com")
    port = "" if found[3] in (None, {"http": "80", "https": "443"}[found[1]]) else f":{found[3]}"
    return f"{found[1]}://{found[2].encode('idna').decode()}{port}"


def _network(text: str) -> str:
    return str(ip_network(text, strict=False))


def _check_encoding(name: str) -> str:
    try:
        "".encode(name)
    except LookupError:
        raise ValueError("not an encoding such as cp1252") from None
    return name


def _check_zone(name: str) -> str:
    try:
        ZoneInfo(name)
    except (KeyError, OSError, ValueError):
        raise ValueError("not a zone name such as Europe/Berlin") from None
    return name


def _upper_case(value: object) -> object:
    return value.upper() if isinstance(value, str) else value


def _shaped(pattern: str, expected: str) -> AfterValidator:
    def check(text: str) -> str:
        if not re.fullmatch(pattern, text):
            raise ValueError(f"expected {expected}")
        return text

    return AfterValidator(check)


Name = Annotated[str, _shaped(r"[A-Za-z0-9_.-]{1,200}", "letters, digits, dots, dashes and underscores")]
RedisUrl = Annotated[str, _shaped(r"rediss?(\+sentinel)?://.*|unix://.+", "redis://[user:password@]host[:port][/db]")]
_BROKER = r"\s*([\w.-]+|\[[\w:.%]+\])(:\d{1,5})?\s*"
# Messages name the brokers, so no login may hide among them.
Brokers = Annotated[
    str, _shaped(f"{_BROKER}(,{_BROKER})*", "host:port, separated by commas. A login goes in kafka_username")
]
KafkaProtocol = Annotated[Literal["PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL"], BeforeValidator(_upper_case)]
SaslMechanism = Annotated[Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"], BeforeValidator(_upper_case)]
Texts = Annotated[tuple[str, ...], BeforeValidator(_split_commas)]
MappedField = Annotated[str, _shaped(rf"({'|'.join(FIELDS)})\s*=.*", f"FIELD=NAME, for any of {', '.join(FIELDS)}")]
Token = Annotated[Annotated[str, _shaped(r"[!-~]+", "ASCII letters, digits or signs")] | None, Field(repr=False)]
Share = Annotated[float, Field(ge=0, le=1)]
Count = Annotated[int, Field(ge=1, le=10**9)]
Rewrites = Annotated[tuple[Annotated[str, AfterValidator(_check_rewrite)], ...], BeforeValidator(_split_lines)]
FieldMapping = Annotated[tuple[MappedField, ...], BeforeValidator(_as_pairs)]
Encoding = Annotated[str, AfterValidator(_check_encoding)]
Split = Annotated[tuple[Method, ...], BeforeValidator(_split_commas), AfterValidator(_check_split)]
Origins = Annotated[tuple[Annotated[str, AfterValidator(_origin)], ...], BeforeValidator(_split_commas)]
Networks = Annotated[tuple[Annotated[str, AfterValidator(_network)], ...], BeforeValidator(_split_commas)]
CategoryRules = Annotated[tuple[Annotated[str, AfterValidator(_check_category)], ...], BeforeValidator(_as_rules)]
Levels = Annotated[Texts, Field(max_length=10), AfterValidator(_check_levels)]
Start = Annotated[str, _shaped(r"earliest|latest|\d{4}-.+", "earliest, latest or an ISO 8601 time")]
Zone = Annotated[str, AfterValidator(_check_zone)]
