"""The port for /metrics, /healthz and /readyz. A thread serves it, so it answers while the process starts or waits."""

import asyncio
import logging
import socket
import sys
import threading
from http.server import ThreadingHTTPServer
from typing import Any

from prometheus_client import REGISTRY, MetricsHandler, disable_created_metrics

from pagetrail.client.kafka import ask_kafka
from pagetrail.errors import PagetrailError, Unavailable
from pagetrail.settings import Settings
from pagetrail.store.connection import Connection
from pagetrail.store.redis_store import RedisStore
from streamer.monitoring.site import SiteMetrics

log = logging.getLogger(__name__)

_SECONDS_FOR_A_SERVER, _SECONDS_FOR_THE_LOOP = 2, 4


class Monitor:
    """It listens only if `metrics_port` is set."""

    def __init__(self, settings: Settings, needs_kafka: bool, is_started: bool = False) -> None:
        self._settings, self._needs_kafka, self.is_started = settings, needs_kafka, is_started
        self.loop: asyncio.AbstractEventLoop | None = None
        """The process is alive while this turns."""
        if settings.metrics_port:
            self._store = RedisStore(settings, waits=False, redis=Connection(settings.redis_url, _SECONDS_FOR_A_SERVER))
            disable_created_metrics()  # type: ignore[no-untyped-call]
            REGISTRY.register(SiteMetrics(self._store, settings, needs_kafka or settings.names_kafka))
            self._listen(settings.metrics_host, settings.metrics_port)

    def check_servers(self) -> None:
        self._store.state()
        if self._needs_kafka:
            ask_kafka(self._settings, lambda admin: asyncio.sleep(0), _SECONDS_FOR_A_SERVER)

    def check_ready(self) -> None:
        self.check_servers()
        if not self.is_started:
            raise Unavailable("The process is starting or stopping.")

    def check_alive(self) -> None:
        if self.loop and not self.loop.is_closed():
            self.loop.call_soon_threadsafe((turned := threading.Event()).set)
            if not turned.wait(_SECONDS_FOR_THE_LOOP):
                raise PagetrailError("The event loop is stuck.")

    def _listen(self, host: str, port: int) -> None:
        checks = {"/healthz": self.check_alive, "/readyz": self.check_ready}

        class Handler(MetricsHandler):
            timeout = 10

            def do_GET(self) -> None:  # noqa: N802
                if (path := self.path.partition("?")[0]) == "/metrics":
                    super().do_GET()
                    return
                try:
                    status, text = (
                        (200, checks[path]() or "ok")
                        if path in checks
                        else (404, "Ask for /metrics, /healthz or /readyz.")
                    )
                except PagetrailError as error:
                    status, text = 503, str(error)
                self.send_response(status)
                self.send_header("Content-Type", "text/plain; charset=utf-8")
                self.end_headers()
                self.wfile.write(f"{text}\n".encode())

        class Server(ThreadingHTTPServer):
            address_family = socket.AF_INET6 if ":" in host else socket.AF_INET

            def handle_error(self, *request: Any) -> None:
                if not isinstance(sys.exception(), OSError):  # A prober that gave up is no news.
                    log.exception("A request for metrics failed.")

        try:
            threading.Thread(target=Server((host, port), Handler).serve_forever, daemon=True).start()
        except OSError as error:
            raise PagetrailError(f"Cannot listen on {host}:{port}: {error.strerror}.") from None
