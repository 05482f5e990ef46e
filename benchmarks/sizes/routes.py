"""Each route of a server with Kafka, one request at a time, each over a new connection."""

import sys
from contextlib import redirect_stdout
from functools import partial
from urllib.parse import urlencode

from benchmarks.peaks import peak_bytes, reset_peak
from benchmarks.sizes.calls import median_seconds
from tests.serving import ADMIN, AS_A_NEW_PROGRAM, TOKENS, serving


def time_routes(site, settings):
    lists, cases = "/v1/recommendations", list(zip(site.users, site.trails))
    plain = "/healthz", "/readyz", "/openapi.json", "/pagetrail.js", "/", "/v1/insights", "/v1/status", "/v1/feedback"
    requests = {f"GET {path}": lambda *_, path=path: (path, None) for path in (*plain, "/v1/users")} | {
        "GET /v1/users/{user}": lambda user, _: (f"/v1/users/{user}", None),
        "GET /v1/pages": lambda _, trail: (f"/v1/pages?{urlencode({'search': trail[0]})}", None),
        f"GET {lists}?user": lambda user, _: (f"{lists}?user={user}", None),
        f"GET {lists}?page=three": lambda _, trail: (f"{lists}?{urlencode({'page': trail}, True)}", None),
        f"POST {lists}": lambda *_: (lists, {"users": site.users}),
        "POST /v1/feedback": lambda user, _: ("/v1/feedback", {"user": user, "clicked": "rules"}),
        "POST /v1/hits": lambda user, trail: ("/v1/hits", {"user": user, "page": trail[0]}),
        "POST /collect": lambda user, trail: ("/collect", {"visitor": f"visitor-{user}", "page": trail[0]}),
        "PUT /v1/pages": lambda user, trail: ("/v1/pages", {"page": trail[0], "title": f"For {user}"}),
        "DELETE /v1/users/{user}": lambda user, _: (f"/v1/users/visitor-{user}", None),
    }
    options = settings.model_dump(exclude_unset=True) | {"trusted_networks": "127.0.0.1"}
    with redirect_stdout(sys.stderr), serving(AS_A_NEW_PROGRAM, **options, **TOKENS) as server:

        def call(method, request, *case):
            reply = server.call(method, *request(*case), ADMIN)
            assert reply.status < 300, reply.body

        for name, request in requests.items():
            reset_peak(server.process.pid)
            seconds = median_seconds(partial(call, name.split()[0], request), cases)
            yield f"`{name}`", seconds, peak_bytes(server.process.pid) / 1e6
