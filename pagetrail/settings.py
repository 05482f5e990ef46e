"""The one flat set of settings, and where their values come from."""

import os
import re
import tomllib
from collections.abc import Mapping
from difflib import get_close_matches
from ipaddress import ip_network
from pathlib import Path
from typing import Annotated, Any, Literal, Self
from zoneinfo import ZoneInfo

import orjson
from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, field_validator

from pagetrail.core.categories import ARROW, PAGE_LEVEL, parse_rule
from pagetrail.core.privacy import USUAL_PRIVATE_PAGES
from pagetrail.core.recommendation import Method
from pagetrail.errors import PagetrailError

SETTINGS_FILE = Path("pagetrail.toml")
ENVIRONMENT_PREFIX = "PAGETRAIL_"

# These shape stored counts, so every process of a site must agree on them.
COUNTING = frozenset(
    {"debounce_seconds", "gap_minutes", "keep_crawlers", "trust_user_ids", "shards"}
    | {"keep_host", "keep_endings", "ignore_case", "rewrite_pages"}
)
# These decide what is shown. They are recorded too, so that a reader cannot show what the workers hold back.
SHOWING = frozenset(
    {"list_length", "min_visitors", "only_catalogue", "private_pages"}
    | {"exclude", "max_per_cluster", "new_page_share", "scope", "categories"}
)
KEEPING = frozenset({"retention_days"})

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


class Settings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, hide_input_in_errors=True)

    redis_url: Annotated[RedisUrl, Field(repr=False)] = "redis://localhost:6379"
    """Where Redis is."""
    kafka_brokers: Brokers = "localhost:9092"
    """Kafka's addresses, as host:port, separated by commas."""
    kafka_security_protocol: KafkaProtocol | None = None
    """Unset: SASL_SSL if there is a user name, SSL if there is a CA or certificate file, or else PLAINTEXT."""
    kafka_sasl_mechanism: SaslMechanism = "PLAIN"
    """How to log in to Kafka."""
    kafka_username: str | None = None
    """The name to log in with."""
    # Not a SecretStr, since settings are dumped to pass them on to clients and to the batch job.
    kafka_password: Annotated[str | None, Field(repr=False)] = None
    """Its password. Prefer the environment: other users of the machine can see a command line."""
    kafka_ca_file: str | None = None
    """The authorities that vouch for the brokers, in PEM. Unset: those of the system."""
    kafka_cert_file: str | None = None
    """A client certificate, in PEM."""
    kafka_key_file: str | None = None
    """Its key, in PEM and not encrypted. Unset: it is in the certificate's file."""
    topic: Name = "page-hits"
    """The topic of hits. Dead letters go to this name plus "-dead-letters"."""
    start_from: Annotated[str, _shaped(r"earliest|latest|\d{4}-.+", "earliest, latest or an ISO 8601 time")] = (
        "earliest"
    )
    """Where in the topic a new site begins: earliest, latest, or an ISO 8601 time."""
    site: Name = "pagetrail"
    """The prefix of the Redis keys, and the consumer group."""
    metrics_port: Annotated[int, Field(ge=1, le=65535)] | None = None
    """The port on which worker, serve and batch --watch answer /metrics, /healthz and /readyz."""
    metrics_host: str = "127.0.0.1"
    """The address on which they do so."""
    log_json: bool = False
    """Write logs and messages as JSON, one object a line."""

    log_format: str | None = None
    """An Apache LogFormat, an nginx log_format or a W3C #Fields line. Unset: the usual formats are recognised."""
    mapping: Annotated[tuple[MappedField, ...], BeforeValidator(_as_pairs)] = ()
    """Where fields are, such as user=visitor,page=context.url. Each is a column, a dotted path, or empty for none."""
    page_events: Texts = ("page", "page_view", "page_viewed", "view", "pv")
    """The types of event that are page views."""
    encoding: Annotated[str, AfterValidator(_check_encoding)] | None = None
    """Of files. Unset: UTF-8, or UTF-16 or UTF-32 where the first bytes say so."""
    timezone: str = "UTC"
    """The zone of times that name none."""
    date_order: Literal["day-first", "month-first", "year-first"] | None = None
    """How to read a date such as 01/02/2026. Unset: it must follow from the other dates of the file."""
    visitor_address: Literal["auto", "peer", "forwarded"] = "auto"
    """peer: the address that connected. forwarded: the first of X-Forwarded-For. auto: the last that is no proxy's."""
    address_secret: Annotated[str | None, Field(repr=False, min_length=16)] = None
    """The key with which addresses are hashed. Unset: one that is made once and kept in your home folder."""
    hosts: Texts = ()
    """Take only the pages of these hosts, as one site. `*` stands for any text."""
    include_pages: Texts = ()
    """Take only these paths, and all below them. `*` stands for any text."""
    exclude_pages: Texts = ()
    """Take none of these paths, nor any below them."""
    always_pages: Texts = ()
    """Paths that are pages, even if in a request log they look like assets, feeds or health checks."""

    keep_host: bool = False
    """Keep a URL's host as part of its page."""
    keep_endings: bool = False
    """Keep a slash or an index.html at the end of a path."""
    ignore_case: bool = False
    """Put paths in lower case, for a server that takes either."""
    rewrite_pages: Annotated[
        tuple[Annotated[str, AfterValidator(_check_rewrite)], ...], BeforeValidator(_split_lines)
    ] = ()
    """Rules of the form PATTERN => REPLACEMENT, with regular expressions."""
    keep_crawlers: bool = False
    """Count crawlers as people."""
    trust_user_ids: bool = True
    """Judge only visitors who are known by their address alone by their behaviour, and never one with an id."""
    debounce_seconds: Annotated[float, Field(ge=0, le=3600)] = 3
    """Drop a hit when the user's next comes sooner than this. 0 drops none."""
    gap_minutes: Annotated[float, Field(gt=0, le=1e6)] = 30
    """A longer pause starts a new session."""
    retention_days: Count = 400
    """Keep the hits of this many of the newest days that had any."""
    shards: Annotated[int, Field(ge=1, le=64)] = 1
    """The parts that a new site's users are spread over, for a Redis Cluster."""

    list_length: Annotated[int, Field(ge=1, le=100)] = 10
    """Pages in a stored list."""
    min_visitors: Count = 3
    """Different users that a page needs before it is shown."""
    private_pages: Texts = USUAL_PRIVATE_PAGES
    """Paths that are never shown, nor anything below them. `*` stands for any text."""
    only_catalogue: bool = False
    """Show only pages that are in the catalogue."""
    exclude: Literal["user", "session"] = "user"
    """Leave out every page that the user has visited, or only those of their latest session."""
    max_per_cluster: Annotated[int, Field(ge=0, le=100)] = 0
    """Pages of one cluster in a blended list. 0 is no limit."""
    new_page_share: Annotated[float, Field(ge=0, le=0.5)] = 0
    """The share of a blended list's places that go to pages which are less than a day old."""
    scope: Texts = ()
    """Paths such as /courses/* or /de. A list stays within as much of the latest page as one of them matches."""
    ab_test: Annotated[tuple[Method, ...], BeforeValidator(_split_commas), AfterValidator(_check_split)] = ()
    """Two methods. Half of the users get each, where a request names none."""

    api_token: Token = None
    """Lets a caller of the HTTP API send hits and read users' lists."""
    admin_token: Token = None
    """Also lets them change the catalogue, forget users and see how the site is doing."""
    origins: Annotated[tuple[Annotated[str, AfterValidator(_origin)], ...], BeforeValidator(_split_commas)] = ()
    """The sites whose pages may use the tracker, such as https://example.com. Unset: those on loopback."""
    proxies: Annotated[int, Field(ge=0, le=10)] = 0
    """How many proxies stand before the server, each of which adds an address to X-Forwarded-For."""
    public_rate: Annotated[float, Field(gt=0)] = 20
    """Requests a second that one address may make without a token."""
    trusted_networks: Annotated[
        tuple[Annotated[str, AfterValidator(_network)], ...], BeforeValidator(_split_commas)
    ] = ()
    """Addresses that many real visitors share, such as 192.0.2.0/24. No limit for one address applies to them."""

    goals: Texts = ()
    """Paths such as /checkout/thanks. A visit that ends before it reaches one counts as a failure, for pitfalls."""
    batch_interval_minutes: Annotated[float, Field(ge=0)] = 15
    """How often workers trigger the batch job while hits arrive. 0 turns the trigger off."""
    batch_in_workers: bool = True
    """Whether a worker runs the job itself while no batch --watch is running."""
    min_pair_sessions: Count = 3
    """Sessions that two pages must share to be similar at all."""
    cluster_threshold: Annotated[float, Field(gt=0, le=1)] = 0.1
    """The least mean similarity at which two groups of pages merge."""
    min_clusters: Count = 8
    """Clusters that a user must have visited to have neighbours, or to be one."""
    max_neighbours: Annotated[int, Field(ge=1, le=1000)] = 20
    """Neighbours kept for a user."""
    min_similarity: Share = 0
    """A neighbour must be more similar than this."""
    min_neighbours: Count = 3
    """Neighbours that a user needs before they vote."""
    min_share: Share = 0.3
    """The share of neighbours that must have visited a cluster to recommend it."""
    basket: Literal["session", "user"] = "session"
    """Whose set of pages rules are mined from."""
    max_antecedent: Annotated[int, Field(ge=1, le=6)] = 3
    """Pages on the left side of a rule."""
    min_support: Annotated[float, Field(gt=0, le=1)] | None = None
    """The share of baskets that a rule needs. Unset: the lowest, of at least 5 baskets, that fits max_rules."""
    min_confidence: Share = 0.01
    """The confidence that a rule needs."""
    max_rules: Count = 500_000
    """Rules in a model, at each level."""
    categories: Annotated[tuple[Annotated[str, AfterValidator(_check_category)], ...], BeforeValidator(_as_rules)] = ()
    """Rules of the form PATH => THEME > SUBTHEME, of which the first that matches a page applies."""
    levels: Annotated[Texts, Field(max_length=10), AfterValidator(_check_levels)] = ("theme", "subtheme", "topic")
    """The names of the levels of categories, from general to specific."""

    @field_validator("timezone")
    @classmethod
    def _known_zone(cls, name: str) -> str:
        try:
            ZoneInfo(name)
        except (KeyError, OSError, ValueError):
            raise ValueError("not a zone name such as Europe/Berlin") from None
        return name

    @property
    def names_kafka(self) -> bool:
        """Whether the brokers were given. A process that can do without Kafka does not look for it otherwise."""
        return "kafka_brokers" in self.model_fields_set

    def to_json(self, names: frozenset[str]) -> bytes:
        values = type(self).model_validate(self.model_dump(include=set(names))).model_dump(include=set(names))
        return orjson.dumps(values, option=orjson.OPT_SORT_KEYS)

    def without(self, names: frozenset[str]) -> Self:
        """As if these had not been given."""
        return type(self).model_validate(self.model_dump(include=self.model_fields_set - names))

    def over(self, recorded: Mapping[str, Any]) -> Self:
        """These settings, with the recorded value for each that was not given."""
        unset = {name: value for name, value in recorded.items() if name not in self.model_fields_set}
        checked = type(self).model_validate(unset)
        values = self.model_dump() | {name: getattr(checked, name) for name in unset}
        return type(self).model_construct(self.model_fields_set, **values)


def load_settings(given: Mapping[str, Any]) -> Settings:
    """Combine the settings file, the environment and the given values, the later winning."""
    try:
        in_file = tomllib.loads(SETTINGS_FILE.read_text("utf-8-sig")) if SETTINGS_FILE.exists() else {}
    except ValueError as error:
        raise PagetrailError(f"{SETTINGS_FILE}: {error}") from None
    values = dict(in_file)
    places = {name: f"{name} in {SETTINGS_FILE}" for name in in_file}
    for variable, value in os.environ.items():
        if variable.startswith(ENVIRONMENT_PREFIX):
            name = variable.removeprefix(ENVIRONMENT_PREFIX).lower()
            values[name], places[name] = value, variable
    values |= given
    places |= {name: name for name in given}
    try:
        return Settings.model_validate(values)
    except ValidationError as error:
        raise refusal(error, places) from None


def refusal(error: ValidationError, places: Mapping[str, str]) -> PagetrailError:
    """The first problem in one line. It leaves the value out, which may hold a password."""
    problem = error.errors()[0]
    name = str(problem["loc"][0])
    place = places.get(name, name)
    if problem["type"] != "extra_forbidden":
        return PagetrailError(f"{place}: {problem['msg'].removeprefix('Value error, ')}")
    guesses = get_close_matches(name.lower(), Settings.model_fields, n=1)
    return PagetrailError(f"{place} is not a setting." + (f" Did you mean {guesses[0]}?" if guesses else ""))
