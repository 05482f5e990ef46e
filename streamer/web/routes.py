"""Every route, with who may call it and what it takes and gives. The OpenAPI description is made from this."""

from collections.abc import Awaitable, Callable
from typing import Any, NamedTuple

from aiohttp import web

from streamer.web import dashboard, shapes
from streamer.web.access import Right
from streamer.web.handlers import Call, Handlers

USERS = "/v1/users/"
PUBLIC_BYTES, MOST_BYTES = 8 * 2**10, 4 * 2**20


class Route(NamedTuple):
    method: str
    path: str
    right: Right
    handle: Callable[[Handlers, Call], Awaitable[web.Response]]
    summary: str
    gives: Any
    """The shape of its JSON, or another media type."""
    query: type[shapes.Shape] | None = None
    body: Any = None
    status: int = 200
    is_limited: bool = True
    """In rate, for callers without a token."""


ROUTES = (
    Route(
        "GET",
        "/v1/recommendations",
        Right.PUBLIC,
        Handlers.recommend,
        "The list for pages just visited, for a user, for both, or for anyone. A user's needs the API token",
        shapes.Items,
        query=shapes.ListQuery,
    ),
    Route(
        "POST",
        "/v1/recommendations",
        Right.API,
        Handlers.recommend_many,
        "The lists of many users",
        shapes.Results,
        body=shapes.ManyUsers,
    ),
    Route(
        "POST",
        "/v1/hits",
        Right.API,
        Handlers.take_hits,
        "Take one hit or a list. If any is bad, none is taken",
        shapes.Taken,
        body=shapes.Hits,
        status=202,
    ),
    Route(
        "POST",
        "/v1/feedback",
        Right.API,
        Handlers.take_feedback,
        "Count a list that was shown, or a click",
        shapes.Taken,
        body=shapes.Feedback,
        status=202,
    ),
    Route(
        "POST",
        "/collect",
        Right.PUBLIC,
        Handlers.collect,
        "Take a page view or feedback from the tracker",
        shapes.Taken,
        body=shapes.Beacon,
        status=202,
    ),
    Route("GET", "/pagetrail.js", Right.PUBLIC, Handlers.script, "The tracker and its element", "text/javascript"),
    Route(
        "PUT",
        "/v1/pages",
        Right.ADMIN,
        Handlers.put_pages,
        "Add pages to the catalogue, or update, hide or show them",
        shapes.Loaded,
        body=shapes.PageEntries,
    ),
    Route("DELETE", USERS + "{user}", Right.ADMIN, Handlers.forget, "Erase a user for good", shapes.Forgotten),
    Route(
        "GET",
        "/v1/feedback",
        Right.ADMIN,
        Handlers.show_feedback,
        "Clicks over showings, and A/B tests",
        shapes.Facts,
        query=shapes.Days,
    ),
    Route("GET", "/", Right.ADMIN, dashboard.dashboard, "The dashboard", "text/html"),
    Route("GET", "/v1/insights", Right.ADMIN, dashboard.insights, "The dashboard's own data", shapes.Facts),
    Route("GET", "/v1/status", Right.ADMIN, dashboard.status, "How the site is doing", shapes.Facts),
    Route("GET", "/v1/users", Right.ADMIN, dashboard.users, "A few users with long histories", shapes.Facts),
    Route("GET", USERS + "{user}", Right.ADMIN, dashboard.user, "A user's hits, neighbours and list", shapes.Facts),
    Route(
        "GET",
        "/v1/pages",
        Right.ADMIN,
        dashboard.pages,
        "Search the pages that may be shown",
        shapes.Facts,
        query=shapes.Search,
    ),
    Route(
        "GET",
        "/healthz",
        Right.PUBLIC,
        Handlers.alive,
        "Whether the process is alive",
        shapes.Healthy,
        is_limited=False,
    ),
    Route(
        "GET",
        "/readyz",
        Right.PUBLIC,
        Handlers.ready,
        "Whether Redis and Kafka answer",
        shapes.Healthy,
        is_limited=False,
    ),
)
