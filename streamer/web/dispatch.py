"""From a request to its route, past the checks that all share, and from any failure to a reply."""

import logging
import time
from functools import cache

from aiohttp import web

from pagetrail.errors import BadRequest, PagetrailError
from pagetrail.settings import Settings
from streamer.monitoring.own import REQUESTS
from streamer.web import shapes
from streamer.web.access import Access, Right
from streamer.web.backend import Backend
from streamer.web.dashboard import shell
from streamer.web.exchange import Refused, read_body, read_query, reply
from streamer.web.handlers import Call, Handlers
from streamer.web.openapi import describe
from streamer.web.rates import Buckets, Clients
from streamer.web.routes import MOST_BYTES, PUBLIC_BYTES, ROUTES, USERS, Route

log = logging.getLogger(__name__)

_BURST_SECONDS = 10
_PREFLIGHT = {"Access-Control-Allow-Headers": "Content-Type", "Access-Control-Max-Age": "86400"}


async def openapi(handlers: Handlers, call: Call) -> web.Response:
    return reply(_description())


_ROUTES = (*ROUTES, Route("GET", "/openapi.json", Right.PUBLIC, openapi, "This description", shapes.Facts))
_description = cache(lambda: describe(_ROUTES))
_timer = cache(REQUESTS.labels)


class Dispatcher:
    def __init__(self, backend: Backend, settings: Settings) -> None:
        self._backend, self._access, self._clients = backend, Access(settings), Clients(settings)
        self._handlers = Handlers(backend, self._access, settings)
        self._burst, self._buckets = max(settings.public_rate * _BURST_SECONDS, 1), Buckets(_BURST_SECONDS)
        self._routes = {
            route.path: {each.method: each for each in _ROUTES if each.path == route.path} for route in _ROUTES
        }

    async def __call__(self, request: web.BaseRequest) -> web.Response:
        right, path = self._access.right_of(request), request.rel_url.raw_path
        path, began = USERS + "{user}" if path.startswith(USERS) else path, time.perf_counter()
        routes = self._routes.get(path, {})
        try:
            response = await self._handle(request, routes, right)
        except Refused as refusal:
            is_browsing = (
                path == "/" and refusal.status in (401, 403) and "text/html" in request.headers.get("Accept", "")
            )
            response = (
                await shell(request, refusal.status) if is_browsing else reply({"error": str(refusal)}, refusal.status)
            )
            response.headers.update(refusal.headers)
        except BadRequest as error:
            response = reply({"error": str(error).encode(errors="replace").decode()}, 400)
        except PagetrailError as error:
            # The message names the servers.
            response = reply({"error": str(error) if right else "Redis or Kafka is away. Try again."}, 503)
            response.headers["Retry-After"] = "1"
        except Exception:
            log.exception("A request to %s failed.", path if routes else "no route")
            response = reply({"error": "The server failed. Its log says why."}, 500)
        # No page is let in on what only a token may see.
        if not right and (origin := request.headers.get("Origin")) and self._access.allows_origin(origin):
            response.headers["Access-Control-Allow-Origin"] = origin
            response.headers["Vary"] = "Origin"
        _timer(path if routes else "other", response.status).observe(time.perf_counter() - began)
        return response

    async def _handle(self, request: web.BaseRequest, routes: dict[str, Route], right: Right) -> web.Response:
        route, network = routes.get("GET" if request.method == "HEAD" else request.method), None
        if not route or (route.is_limited and (not right or route.handle is Handlers.collect)):
            network = self._clients.network(request)
        if network and not self._buckets.take(network, self._burst, time.monotonic()):
            self._backend.counters["requests_past_rate"] += 1
            raise Refused(429, "Too many requests from one address. A service can use a token.", {"Retry-After": "1"})
        if not routes:
            raise Refused(404, "There is no such route. /openapi.json lists them.")
        if request.method == "OPTIONS":
            return web.Response(status=204, headers=_PREFLIGHT | {"Allow": ", ".join(routes)})
        if not route:
            raise Refused(405, f"This route takes {' and '.join(routes)}.", {"Allow": ", ".join(routes)})
        self._access.require(route.right, right)
        if request.headers.get("Expect") == "100-continue" and request.transport:
            request.transport.write(b"HTTP/1.1 100 Continue\r\n\r\n")
        if route.body:
            given = await read_body(request, route.body, MOST_BYTES if route.right else PUBLIC_BYTES)
        else:
            given = route.query and read_query(request, route.query)
        return await route.handle(self._handlers, Call(request, right, given, network))
