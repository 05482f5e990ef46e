"""A real `pagetrail serve`, and calls to it."""

import http.client
import json
import re
import tempfile
from contextlib import closing, contextmanager
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlencode

from tests.commands import started
from tests.sites import wait_for

API, ADMIN = "api-token", "admin-token"
TOKENS = {"api_token": API, "admin_token": ADMIN}
AS_A_NEW_PROGRAM = {"OPENBLAS_NUM_THREADS": "1"}
BROWSER = "Mozilla/5.0 (X11; Linux x86_64; rv:128.0) Gecko/20100101 Firefox/128.0"


class Reply(NamedTuple):
    status: int
    body: object
    headers: object

    @property
    def pages(self):
        assert self.status == 200, self.body
        return [item["page"] for item in self.body["items"]]


class Server(NamedTuple):
    port: int
    process: object

    @property
    def url(self):
        return f"http://127.0.0.1:{self.port}"

    def call(self, method, path, body=None, token=None, headers=None):
        headers = {"User-Agent": BROWSER, **({"Authorization": f"Bearer {token}"} if token else {}), **(headers or {})}
        with closing(http.client.HTTPConnection("127.0.0.1", self.port, timeout=30)) as connection:
            connection.request(method, path, body if isinstance(body, bytes | None) else json.dumps(body), headers)
            reply = connection.getresponse()
            text, is_json = reply.read(), reply.headers["Content-Type"] == "application/json"
        return Reply(reply.status, json.loads(text) if is_json else text, reply.headers)

    def list(self, token=API, headers=None, **query):
        return self.call("GET", f"/v1/recommendations?{urlencode(query, doseq=True)}", None, token, headers)

    def collect(self, address, headers=None, **beacon):
        return self.call("POST", "/collect", beacon, None, {"X-Forwarded-For": address, **(headers or {})})


@contextmanager
def serving(environment=(), **settings):
    options = [f"--{name.replace('_', '-')}={value}" for name, value in settings.items()]
    with (
        tempfile.TemporaryDirectory() as folder,
        started(Path(folder, "log"), "serve", "--port=0", *options, **dict(environment)) as process,
    ):
        wait_for(lambda: "Serving at" in process.said() or process.poll() is not None)
        found = re.search(r"Serving at http://[\d.]+:(\d+)", process.said())
        assert found, process.said()
        yield Server(int(found[1]), process)
