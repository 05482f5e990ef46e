"""The names that servers, trackers and people give to the fields of a hit."""

from typing import NamedTuple

IDENTITIES = {"user", "anonymous_id", "ip", "forwarded_for"}
REQUEST_PAGES = "request_uri uri_is_args_args request_path request request_line cs_uri_stem cs_uri"
# Of those that are there, the first is taken.
USUAL = {
    "user": "user user_id uid username remote_user cs_username client_username person_id customer_id member_id"
    " distinct_id",
    "anonymous_id": "anonymous_id anon_id user_pseudo_id domain_userid visitor_id visitor full_visitor_id cookie_id"
    " device_id client_id",
    "ip": "ip ip_address remote_addr client_ip remote_ip c_ip client_host client_addr remote_address remote_host"
    " user_ipaddress remote client client_and_port",
    "forwarded_for": "http_x_forwarded_for x_forwarded_for request_x_forwarded_for cs_x_forwarded_for forwarded_for xff"
    " http_cf_connecting_ip cf_connecting_ip http_x_real_ip x_real_ip",
    "user_agent": "user_agent http_user_agent cs_user_agent request_user_agent agent ua",
    "page": f"page page_url page_location url request_url {REQUEST_PAGES} uri document_uri page_path path page_id"
    " item_id item content_id article_id product_id",
    "method": "method request_method cs_method http_method verb",
    # A server's own names come first, since a shipper adds the time of shipping under a plain one.
    "time": "start_utc msec time_iso8601 time_local time timestamp timestamp_ms ts date_time event_time"
    " event_timestamp derived_tstamp collector_tstamp created_at visited_at viewed_at occurred_at date @timestamp",
    "date": "date",
    "status": "status status_code http_status sc_status downstream_status response_status response_code",
    "bytes": "bytes body_bytes_sent bytes_sent sc_bytes downstream_content_size",
    "event": "event_name event_type event",
}
OF_REQUESTS = USUAL | {
    "host": "x_host_header cs_host http_host request_host host vhost server_name domain",
    "query": "cs_uri_query query_string request_query args query",
    "content_type": "sc_content_type sent_http_content_type downstream_content_type",
    "status": USUAL["status"] + " code",
    "bytes": USUAL["bytes"] + " size",
}
# A hit in Pagetrail's own format may have any other fields, and they are ignored.
OF_HITS = {name: name for name in ("user", "anonymous_id", "ip", "user_agent", "page", "date", "status", "bytes")}
OF_HITS["time"] = "time " + USUAL["time"]


class Shape(NamedTuple):
    name: str
    marks: list[set[str]]
    """It has all the keys of any of these."""
    paths: dict[str, str]
    """For each line, the first of a field's paths that has a value."""
    are_requests: bool = False
    in_utc: bool = False


SHAPES = (
    Shape(
        "Segment or RudderStack",
        [{"type", "anonymousId"}, {"type", "messageId"}, {"type", "userId", "properties"}, {"type", "previousId"}],
        {
            "event": "type",
            "anonymous_id": "previousId anonymousId",
            "page": "properties.url properties.path context.page.url context.page.path",
            "query": "properties.search",
            "time": "timestamp originalTimestamp sentAt receivedAt",
            "ip": "context.ip request_ip",
            "user_agent": "context.userAgent",
        },
    ),
    Shape(
        "Snowplow",
        [{"event", "collector_tstamp"}, {"event", "derived_tstamp"}],
        {"event": "event", "page": "page_url page_urlpath", "time": "derived_tstamp collector_tstamp"},
        in_utc=True,
    ),
    Shape(
        "GA4",
        [{"event_name", "event_params"}],
        {"page": "event_params.page_location.string_value", "time": "event_timestamp"},
    ),
    Shape(
        "Caddy",
        [{"ts", "request"}, {"ts", "logger", "msg"}],
        {
            "ip": "request.client_ip request.remote_ip request.remote_addr",
            "forwarded_for": "request.headers.X-Forwarded-For",
            "user_agent": "request.headers.User-Agent",
            "method": "request.method",
            "host": "request.host",
            "page": "request.uri request",
            "content_type": "resp_headers.Content-Type",
        },
        are_requests=True,
    ),
    Shape(
        "Elastic Common Schema",
        [{"ecs", "url", "http"}],
        {
            "user": "user.name",
            "ip": "source.ip source.address client.ip",
            "user_agent": "user_agent.original",
            "method": "http.request.method",
            "host": "url.domain",
            "page": "url.original url.path",
            "status": "http.response.status_code",
            "bytes": "http.response.body.bytes",
        },
        are_requests=True,
    ),
)
NO_SHAPE = Shape("", [], {})
