"""The routes of the dashboard."""

import asyncio
import gzip
from collections.abc import Callable
from functools import cache

from aiohttp import web

from batch.insights.presenting import presented
from pagetrail.core.recommendation import Request
from streamer.dashboard.page import page
from streamer.dashboard.report import dropped_by_workers
from streamer.dashboard.search import find_pages
from streamer.dashboard.users import history_of, some_users
from streamer.operations.status import site_status
from streamer.web.backend import Backend
from streamer.web.exchange import reply
from streamer.web.handlers import Call, Handlers, items_of, user_in

_HEADERS = {
    "Content-Type": "text/html; charset=utf-8",
    "Content-Security-Policy": "frame-ancestors 'none'",
    "Cache-Control": "no-store",
}


@cache
def shells() -> tuple[bytes, bytes]:
    """Plain, and in gzip."""
    plain = page(None)
    return plain, gzip.compress(plain)


async def shell(request: web.BaseRequest, status: int = 200) -> web.Response:
    """It holds no data. So it also goes with a refusal, and then asks for the token."""
    takes_gzip = "gzip" in request.headers.get("Accept-Encoding", "")
    body = (await asyncio.to_thread(shells))[takes_gzip]
    return web.Response(
        body=body, status=status, headers=_HEADERS | ({"Content-Encoding": "gzip"} if takes_gzip else {})
    )


async def dashboard(handlers: Handlers, call: Call) -> web.Response:
    return await shell(call.request)


async def insights(handlers: Handlers, call: Call) -> web.Response:
    def read(backend: Backend) -> object:
        survey, store = backend.view.ranker.model.survey, backend.store
        facts = {"site": backend.settings.site, "dropped": dropped_by_workers(store)}
        return facts | (presented(survey, store.titles) if survey else {})

    return await _reading(handlers, read)


async def status(handlers: Handlers, call: Call) -> web.Response:
    return await _reading(
        handlers, lambda backend: site_status(backend.store, backend.settings, counts_catalogue=False)
    )


async def users(handlers: Handlers, call: Call) -> web.Response:
    return await _reading(handlers, lambda backend: {"users": some_users(backend.store)})


async def user(handlers: Handlers, call: Call) -> web.Response:
    request = Request(id_ := user_in(call.request), explain=True)
    items = items_of(request, await handlers.backend.recommend(request))
    return await _reading(handlers, lambda backend: history_of(backend.store, backend.view, id_) | items)


async def pages(handlers: Handlers, call: Call) -> web.Response:
    return await _reading(
        handlers, lambda backend: {"pages": find_pages(backend.store, backend.view, call.given.search)}
    )


async def _reading(handlers: Handlers, read: Callable[[Backend], object]) -> web.Response:
    return await handlers.backend.administer(lambda: reply(read(handlers.backend)), writes=False)
