"""The one flat set of settings, and where their values come from."""

import os
import tomllib
from collections.abc import Mapping
from difflib import get_close_matches
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import orjson
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from pagetrail.core.privacy import USUAL_PRIVATE_PAGES
from pagetrail.errors import PagetrailError
from pagetrail.setting_types import (
    Brokers,
    CategoryRules,
    Count,
    Encoding,
    FieldMapping,
    KafkaProtocol,
    Levels,
    Name,
    Networks,
    Origins,
    RedisUrl,
    Rewrites,
    SaslMechanism,
    Share,
    Split,
    Start,
    Texts,
    Token,
    Zone,
)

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
    start_from: Start = "earliest"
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
    mapping: FieldMapping = ()
    """Where fields are, such as user=visitor,page=context.url. Each is a column, a dotted path, or empty for none."""
    page_events: Texts = ("page", "page_view", "page_viewed", "view", "pv")
    """The types of event that are page views."""
    encoding: Encoding | None = None
    """Of files. Unset: UTF-8, or UTF-16 or UTF-32 where the first bytes say so."""
    timezone: Zone = "UTC"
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
    rewrite_pages: Rewrites = ()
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
    ab_test: Split = ()
    """Two methods. Half of the users get each, where a request names none."""

    api_token: Token = None
    """Lets a caller of the HTTP API send hits and read users' lists."""
    admin_token: Token = None
    """Also lets them change the catalogue, forget users and see how the site is doing."""
    origins: Origins = ()
    """The sites whose pages may use the tracker, such as https://example.com. Unset: those on loopback."""
    proxies: Annotated[int, Field(ge=0, le=10)] = 0
    """How many proxies stand before the server, each of which adds an address to X-Forwarded-For."""
    public_rate: Annotated[float, Field(gt=0)] = 20
    """Requests a second that one address may make without a token."""
    trusted_networks: Networks = ()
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
    categories: CategoryRules = ()
    """Rules of the form PATH => THEME > SUBTHEME, of which the first that matches a page applies."""
    levels: Levels = ("theme", "subtheme", "topic")
    """The names of the levels of categories, from general to specific."""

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
