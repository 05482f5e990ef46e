"""The same page views, written as each server, tracker and shipper writes them."""

import csv
import io
import json
from datetime import UTC, datetime, timedelta, timezone
from random import Random
from typing import NamedTuple
from urllib.parse import quote

import pyarrow as pa
import pyarrow.parquet

HOST = "www.example.com"
BROWSERS = [
    "Mozilla/5.0 (X11; Linux x86_64; rv:128.0) Gecko/20100101 Firefox/128.0",
    "Mozilla/5.0 (Windows NT 10.0; Win64; x64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/126.0.0.0 Safari/537.36",
    "Mozilla/5.0 (iPhone; CPU iPhone OS 17_5 like Mac OS X) AppleWebKit/605.1.15 Version/17.5 Mobile Safari/604.1",
]
PAGES = ["/", "/docs/install", "/café", "/two words", "/guide.pdf", "/index.php?item=7&lang=de", "/a,b", "/50%25"]
APACHE_FORMAT = r"%{%Y-%m-%d %H:%M:%S}t.%{msec_frac}t %{%z}t|%a|%u|%m %V%U%q|%>s|%D|\"%{User-Agent}i\" %B"
NGINX_FORMAT = (
    """log_format timed '$msec $remote_addr ($remote_user) $request_method $scheme://$host$uri$is_args$args '\n"""
    """    '$status $upstream_addr $body_bytes_sent $http_user_agent';"""
)


class View(NamedTuple):
    user: str | None
    ip: str
    agent: str | None
    page: str
    seconds: int
    status: int = 200
    size: int = 512

    @property
    def target(self):
        return quote(self.page, safe="/?&=,%")

    @property
    def path(self):
        return self.target.partition("?")[0]

    @property
    def query(self):
        return self.target.partition("?")[2]

    @property
    def url(self):
        return f"https://{HOST}{self.target}"

    @property
    def utc(self):
        return datetime.fromtimestamp(self.seconds, UTC)

    @property
    def local(self):
        return self.utc.astimezone(timezone(timedelta(hours=-5, minutes=-30)))

    @property
    def iso(self):
        return f"{self.utc:%Y-%m-%dT%H:%M:%S}.000Z"


def some_views(seed, size, named, statuses=(200,), agents=BROWSERS):
    random = Random(seed)
    visitors = [
        (f"00{at}" if named else None, f"2001:db8::{at + 1:x}" if at % 3 else f"198.51.100.{at}", random.choice(agents))
        for at in range(30)
    ]
    return [
        View(*random.choice(visitors), random.choice(PAGES), 1767225600 + at * 37, random.choice(statuses), at)
        for at in range(size)
    ]


def common(view):
    when = f"{view.local:%d/%b/%Y:%H:%M:%S %z}"
    return f'{view.ip} - {view.user or "-"} [{when}] "GET {view.target} HTTP/1.1" {view.status} {view.size or "-"}'


def combined(view):
    return f'{common(view)} "https://search.example/?q=\\"a\\"" "{view.agent or "-"}"'


def nginx_main(view):
    return f'{combined(view._replace(ip="10.0.0.7"))} "{view.ip}"'


def apache_custom(view):
    target = f"{HOST}{view.path}{'?' * bool(view.query)}{view.query}"
    start = f"{view.local:%Y-%m-%d %H:%M:%S.000 %z}|{view.ip}|{view.user or '-'}"
    return f'{start}|GET {target}|{view.status}|17|"{view.agent or "-"}" {view.size}'


def nginx_custom(view):
    start = f"{view.seconds}.000 {view.ip} ({view.user or '-'}) GET {view.url}"
    return f"{start} {view.status} 10.0.0.8:80, 10.0.0.9:80 {view.size} {view.agent or '-'}"


def load_balancer(view):
    start = f"h2 {view.utc:%Y-%m-%dT%H:%M:%S.%fZ} app/lb/50dc {view.ip}:2817 10.0.0.1:80 0.000 0.001 -1"
    request = f'"GET https://{HOST}:443{view.target} HTTP/2.0" "{view.agent or "-"}"'
    return f'{start} {view.status} - 34 {view.size} {request} ECDHE TLSv1.2 arn:aws "Root=1-58" "-" "-" 0'


def iis(views):
    """The fields change midway."""
    names = ["date", "time", "s-ip", "cs-method", "cs-uri-stem", "cs-uri-query", "cs-username", "c-ip"]
    names += ["cs(User-Agent)", "sc-status", "sc-bytes"]
    for at, view in enumerate(views):
        order = slice(None, None, 1 if at < len(views) // 2 else -1)
        if at in (0, len(views) // 2):
            yield from ("#Software: Internet Information Services", "#Fields: " + " ".join(names[order]))
        cells = [f"{view.utc:%F}", f"{view.utc:%T}", "10.0.0.4", "GET", view.page.partition("?")[0], view.query]
        cells += [view.user, view.ip, view.agent, view.status, str(view.size)]
        yield " ".join(str(cell or "-").replace(" ", "+") for cell in cells[order])


def cloudfront(views):
    yield "#Version: 1.0"
    yield (
        "#Fields: date time x-edge-location sc-bytes c-ip cs-method cs(Host) cs-uri-stem sc-status cs(User-Agent) "
        "cs-uri-query x-host-header x-forwarded-for"
    )
    for view in views:
        cells = [f"{view.utc:%F}", f"{view.utc:%T}", "FRA56", str(view.size), view.ip, "GET", "d1.cloudfront.net"]
        cells += [view.path, view.status, view.agent, view.query, HOST, None]
        yield "\t".join(quote(str(cell or "-"), safe="/:;(),&=") for cell in cells)


def nginx_json(view):
    line = {"time_iso8601": view.local.isoformat(), "remote_addr": view.ip, "remote_user": view.user or ""}
    line |= {"request": f"GET {view.target} HTTP/2.0", "status": str(view.status), "body_bytes_sent": str(view.size)}
    return json.dumps(line | {"http_user_agent": view.agent or ""})


def caddy(view):
    request = {"remote_ip": view.ip, "client_ip": view.ip, "method": "GET", "host": HOST, "uri": view.target}
    request["headers"] = {"User-Agent": [view.agent]} if view.agent else {}
    line = {"level": "info", "ts": view.seconds + 0.0, "logger": "http.log.access", "msg": "handled request"}
    return json.dumps(line | {"request": request, "user_id": view.user or "", "size": view.size, "status": view.status})


def traefik(view):
    line = {"ClientAddr": f"[{view.ip}]:5", "ClientHost": view.ip, "ClientUsername": view.user or "-", "msg": ""}
    line |= {"DownstreamStatus": view.status, "DownstreamContentSize": view.size, "RequestHost": HOST}
    line |= {"RequestMethod": "GET", "RequestPath": view.target, "request_User-Agent": view.agent}
    return json.dumps(line | {"StartUTC": f"{view.utc:%FT%T}.000000000Z", "time": "2030-01-01T00:00:00Z"})


def native(view):
    who = {"user": view.user, "method": "card"} if view.user else {"ip": view.ip, "user_agent": view.agent}
    return json.dumps(who | {"page": view.page, "time": view.seconds, "status": view.status})


def segment(view, **more):
    context = {"ip": view.ip, "userAgent": view.agent, "page": {"url": view.url}}
    call = {"type": "page", "messageId": "m", "userId": view.user, "context": context, "timestamp": view.iso}
    return json.dumps(call | {"properties": {"path": view.path, "search": "?" + view.query}} | more)


def snowplow(view, event="page_view"):
    cells = {3: "2030-01-01 00:00:00.000", 5: event, 12: view.user, 13: view.ip, 29: view.url, 77: view.agent}
    cells[124] = f"{view.utc:%F %T}.000"
    return "\t".join(cells.get(at) or "" for at in range(131))


def snowplow_json(view):
    event = {"event": "page_view", "collector_tstamp": view.iso, "user_id": view.user, "user_ipaddress": view.ip}
    return json.dumps(event | {"page_url": view.url, "useragent": view.agent})


def ga4(view, name="page_view"):
    params = [{"key": "ga_session_id", "value": {"string_value": None, "int_value": 17}}]
    params.append({"key": "page_location", "value": {"string_value": view.url, "int_value": None}})
    event = {"event_date": f"{view.utc:%Y%m%d}", "event_timestamp": view.seconds * 10**6, "event_name": name}
    return event | {"event_params": params, "user_id": None, "user_pseudo_id": view.user}


def filebeat(line):
    shipped = {"@timestamp": "2030-01-01T00:00:00Z", "log": {"offset": 1, "file": {"path": "access.log"}}}
    return json.dumps(shipped | {"message": line, "agent": {"type": "filebeat"}, "host": {"name": "web1"}, "ecs": {}})


def fluent_bit(line):
    return json.dumps({"@timestamp": 1900000000.5, "log": line + "\n", "stream": "stdout"})


def vector(line):
    return json.dumps({"file": "a.log", "host": "web1", "message": line, "source_type": "file", "timestamp": "2030"})


def own_shape(view):
    return json.dumps({"who": {"ids": [view.user]}, "what": {"link": view.url}, "at.ms": view.seconds * 1000})


def usual_table(views, delimiter):
    out = io.StringIO()
    writer = csv.writer(out, delimiter=delimiter)
    writer.writerow(["Timestamp", "URL", "User ID", "Client IP", "User-Agent", "Status Code"])
    writer.writerows([view.iso, view.url, view.user, view.ip, view.agent, view.status] for view in views)
    return out.getvalue().encode()


def parquet(rows, **options):
    out = io.BytesIO()
    pyarrow.parquet.write_table(pa.Table.from_pylist(list(rows)), out, **options)
    return out.getvalue()


def as_file(lines):
    return "".join(f"{line}\n" for line in lines).encode()


class Format(NamedTuple):
    line: object = None
    """From a view to its line, if a line stands by itself and so can be a message."""
    file: object = None
    lacks: str = ""
    """Which of user, ip, agent and status it cannot hold."""
    settings: dict = {}  # noqa: RUF012

    def written(self, views):
        return self.file(views) if self.file else as_file(map(self.line, views))


FORMATS = {
    "common": Format(common, lacks="agent"),
    "common with a host": Format(lambda view: f"{HOST} {common(view)}", lacks="agent"),
    "combined": Format(combined),
    "combined with a host": Format(lambda view: f"{HOST}:443 {combined(view)}"),
    "nginx main": Format(nginx_main),
    "Apache LogFormat": Format(apache_custom, settings={"log_format": APACHE_FORMAT}),
    "nginx log_format": Format(nginx_custom, settings={"log_format": NGINX_FORMAT}),
    "IIS": Format(file=lambda views: as_file(iis(views))),
    "CloudFront": Format(file=lambda views: as_file(cloudfront(views)), lacks="user"),
    "load balancer": Format(load_balancer, lacks="user"),
    "classic load balancer": Format(lambda view: load_balancer(view)[3:], lacks="user"),
    "nginx JSON": Format(nginx_json),
    "Caddy": Format(caddy),
    "Traefik": Format(traefik),
    "native": Format(native),
    "Segment": Format(segment, lacks="status"),
    "Snowplow": Format(snowplow, lacks="status"),
    "Snowplow JSON": Format(snowplow_json, lacks="status"),
    "GA4": Format(lambda view: json.dumps(ga4(view)), lacks="ip agent status"),
    "GA4 Parquet": Format(file=lambda views: parquet(map(ga4, views)), lacks="ip agent status"),
    "Filebeat": Format(lambda view: filebeat(combined(view))),
    "Fluent Bit": Format(lambda view: fluent_bit(caddy(view))),
    "Vector": Format(lambda view: vector(fluent_bit(nginx_main(view)))),
    "mapped": Format(
        own_shape, lacks="ip agent status", settings={"mapping": "user=who.ids.0,page=what.link,time=at.ms"}
    ),
    "CSV": Format(file=lambda views: usual_table(views, ",")),
    "TSV": Format(file=lambda views: usual_table(views, "\t")),
    "Parquet": Format(
        file=lambda views: parquet(
            {"uid": v.user, "ip": v.ip, "ua": v.agent, "url": v.url, "ts": v.local, "status": v.status} for v in views
        )
    ),
}
