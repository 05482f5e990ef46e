"""What each route does."""

import asyncio
import logging
from collections import Counter
from collections.abc import Sequence
from functools import cache, partial
from typing import Any, NamedTuple
from urllib.parse import unquote

from aiohttp import web

from batch.feedback import feedback_report
from pagetrail.client.messages import Message, encode_hit, time_of
from pagetrail.clock import now_ms
from pagetrail.core.catalogue import page_of
from pagetrail.core.feedback import counted, method_for
from pagetrail.core.fields import clean_status, clean_user
from pagetrail.core.recommendation import Recommendation, Request
from pagetrail.errors import BadHit, BadRequest
from pagetrail.readers.catalogue.entries import EntryCleaner, Listing, Patch
from pagetrail.readers.cleaning import Cleaner, is_no_id
from pagetrail.readers.reasons import Reason
from pagetrail.settings import Settings
from pagetrail.store.counters import SKIPPED
from pagetrail.store.feedback import day_of, read_feedback
from pagetrail.store.secrets import accepts
from streamer.operations import catalogue_plans
from streamer.operations.telling import forgets_of
from streamer.web import shapes
from streamer.web.access import Access, Right
from streamer.web.backend import Backend
from streamer.web.exchange import Refused, reply
from streamer.web.script import tracker_script
from streamer.web.vetting import Vetting, hit_in

log = logging.getLogger(__name__)


@cache
def _explain_one_address() -> None:
    """Once."""
    log.info(
        "A view was skipped, since one address counts as one of the visitors that a page needs. To try the tracker "
        "alone, set min_visitors to 1. Where many people share an address, name it in trusted_networks."
    )


class Call(NamedTuple):
    request: web.BaseRequest
    right: Right
    given: Any
    """The query or the body, in the route's shape."""
    network: str | None
    """The caller's, if limits apply to it."""


class Handlers:
    def __init__(self, backend: Backend, access: Access, settings: Settings) -> None:
        self.backend, self._access, self._settings = backend, access, settings
        self._cleaner = Cleaner(settings, partial(accepts, backend.quick_store), publishing=True)
        self._vetting = Vetting(backend.quick_store, settings)

    async def recommend(self, call: Call) -> web.Response:
        query: shapes.ListQuery = call.given
        if query.user:
            self._access.require(Right.API, call.right)
        request = self._request(query, query.user, query.page, query.visitor)
        return reply(items_of(request, await self.backend.recommend(request)))

    async def recommend_many(self, call: Call) -> web.Response:
        requests = [self._request(call.given, user, call.given.pages) for user in call.given.users]
        lists = await self.backend.recommend_many(requests)
        return reply(
            {"results": [{"user": each.user, **items_of(each, items)} for each, items in zip(requests, lists)]}
        )

    def _request(
        self, asked: shapes.Filters, user: str | None, pages: list[str], visitor: str | None = None
    ) -> Request:
        method = asked.method or method_for(self._settings.ab_test if asked.level == "page" else (), user or visitor)
        filters = asked.prefix, asked.level, asked.category, asked.without, asked.include_visited
        return Request(user and clean_user(user), pages, asked.n, method, *filters, asked.explain)

    async def take_hits(self, call: Call) -> web.Response:
        cleaned = await asyncio.to_thread(self._clean_all, call.given)
        return await self._take(cleaned)

    async def collect(self, call: Call) -> web.Response:
        beacon: shapes.Beacon = call.given
        origin, headers = call.request.headers.get("Origin"), call.request.headers
        if origin and not self._access.allows_origin(origin):
            raise Refused(403, "This page's origin is not among the server's origins.")
        if headers.get("Sec-GPC") == "1":
            return await self._take([Reason("privacy_signal")])
        if beacon.page is None:
            return await self._count(beacon.visitor, beacon)
        hit = hit_in(beacon, origin, headers.get("User-Agent", ""), self._access)
        cleaned = await asyncio.to_thread(self._clean, hit)
        self.backend.writing.require()
        network = None if isinstance(cleaned, Reason) else call.network
        if network and not await self._vetting.passes(hit, network, self.backend.view):
            cleaned = Reason("one_address")
            _explain_one_address()
        return await self._take([cleaned])

    async def _take(self, cleaned: Sequence[Message | Reason]) -> web.Response:
        messages = [each for each in cleaned if not isinstance(each, Reason)]
        skipped = Counter(each.kind for each in cleaned if isinstance(each, Reason))
        await self.backend.take(messages)
        self.backend.counters.update({SKIPPED + kind: hits for kind, hits in skipped.items()})
        return reply({"accepted": len(messages), "skipped": skipped}, 202)

    def _clean_all(self, hits: list[shapes.Hit]) -> list[Message | Reason]:
        cleaned: list[Message | Reason] = []
        try:
            cleaned.extend(map(self._clean, hits))
        except BadHit as fault:
            raise BadRequest(f"item {len(cleaned)}: {fault}. No hit was taken.") from None
        return cleaned

    def _clean(self, hit: shapes.Hit) -> Message | Reason:
        cleaner = self._cleaner
        if isinstance(agent := cleaner.agent(hit.user_agent), Reason):
            return agent
        if isinstance(page := cleaner.page(hit.page), Reason):
            return page
        self.backend.spell(page)  # Its rewriting may fail.
        user = cleaner.user(hit.user, hit.anonymous_id, cleaner.address(hit.ip), agent)
        visitor = None if is_no_id(hit.anonymous_id) or str(hit.anonymous_id) == user else clean_user(hit.anonymous_id)
        return encode_hit(user, page, time_of(hit.time, cleaner.zone), clean_status(hit.status), visitor)

    async def take_feedback(self, call: Call) -> web.Response:
        return await self._count(call.given.user, call.given)

    async def _count(self, user: str | None, seen: shapes.Seen) -> web.Response:
        if seen.shown is None and not seen.clicked:
            raise BadRequest("Give shown or clicked" + ", or a page" * isinstance(seen, shapes.Beacon) + ".")
        await self.backend.count(counted(self._settings.ab_test, user, seen.method, seen.shown, seen.clicked))
        return reply({"accepted": 1, "skipped": {}}, 202)

    async def show_feedback(self, call: Call) -> web.Response:
        read = partial(read_feedback, self.backend.store, day_of(now_ms()), call.given.days)
        return reply(await self.backend.administer(lambda: feedback_report(read().values()), writes=False))

    async def put_pages(self, call: Call) -> web.Response:
        def put() -> dict[str, int]:
            cleaner, patches = EntryCleaner(self.backend.view.settings), dict[str, Patch]()
            for number, entry in enumerate(call.given):
                try:
                    page, patch = cleaner.listing(Listing("", entry.model_dump(exclude_unset=True)))
                except BadHit as fault:
                    raise BadRequest(f"item {number}: {fault}. Nothing was changed.") from None
                patches.setdefault(page, {}).update(patch)
            changes = self.backend.intake.change_catalogue(partial(catalogue_plans.loading, patches, False), patches)
            self.backend.follow_catalogue()
            return {"pages": len(patches), "changed": len(set(map(page_of, changes)))}

        return reply(await self.backend.administer(put))

    async def forget(self, call: Call) -> web.Response:
        def forget() -> dict[str, int]:
            events, hits = forgets_of(self.backend.store, [user])
            self.backend.intake.tell(events)
            return {"hits": hits}

        user = user_in(call.request)
        return reply(await self.backend.administer(forget))

    async def script(self, call: Call) -> web.Response:
        headers = {"Cache-Control": "public, max-age=3600", "X-Content-Type-Options": "nosniff"}
        return web.Response(body=tracker_script(), content_type="text/javascript", headers=headers)

    async def alive(self, call: Call) -> web.Response:
        return reply({"status": "ok"})

    async def ready(self, call: Call) -> web.Response:
        self.backend.reading.require()
        self.backend.writing.require()
        return reply({"status": "ok"})


def user_in(request: web.BaseRequest) -> str:
    return clean_user(unquote(request.rel_url.raw_path.split("/", 3)[3], errors="surrogateescape"))


def items_of(request: Request, items: list[Recommendation]) -> dict[str, Any]:
    entries = [
        {"page": page, "score": score, "reason": reason, "because": because, "title": title}
        for page, score, reason, because, title in items
    ]
    return {"items": entries, "method": request.method}
