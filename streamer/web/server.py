"""The life of `pagetrail serve`."""

import asyncio
import logging
from collections.abc import Callable, Coroutine
from typing import Any

import uvloop
from aiohttp import web

from pagetrail.errors import PagetrailError
from pagetrail.settings import Settings
from streamer.monitoring.port import Monitor
from streamer.service.interpreter import stop_on_signal, tune_interpreter
from streamer.web.access import is_loopback
from streamer.web.backend import Backend
from streamer.web.dashboard import shells
from streamer.web.dispatch import Dispatcher
from streamer.writing.pipeline import warm_up

log = logging.getLogger(__name__)

LONGEST_LINE = 16 * 2**10
_IDLE_SECONDS, _SECONDS_TO_STOP = 75, 2

Beside = Callable[[Backend], Coroutine[Any, Any, None]]
"""What runs for as long as the server does."""


def run_server(settings: Settings, host: str, port: int, beside: Beside | None = None) -> None:
    if not is_loopback(host) and not (settings.api_token or settings.admin_token):
        raise PagetrailError(
            f"Other machines can reach {host or 'every address'}, so it needs a token. Set api_token or admin_token."
        )
    monitor = Monitor(settings, needs_kafka=settings.names_kafka)
    warm_up()
    uvloop.run(_serve(settings, host, port, beside, monitor))


async def _serve(settings: Settings, host: str, port: int, beside: Beside | None, monitor: Monitor) -> None:
    backend, stopped, monitor.loop = Backend(settings), stop_on_signal(), asyncio.get_running_loop()
    # aiohttp would log each malformed request with a traceback, and with the client's address.
    silent = logging.Logger("aiohttp.server", logging.CRITICAL)
    server = web.Server(
        Dispatcher(backend, settings),
        access_log=None,
        logger=silent,
        max_line_size=LONGEST_LINE,
        keepalive_timeout=_IDLE_SECONDS,
        auto_decompress=False,
    )
    runner = web.ServerRunner(server, shutdown_timeout=_SECONDS_TO_STOP)
    await runner.setup()
    try:
        await asyncio.gather(backend.start(), asyncio.to_thread(shells))
        await _listen(runner, host, port)
        monitor.is_started = True
        tune_interpreter()
        way = (
            f"to Kafka at {settings.kafka_brokers}"
            if backend.has_kafka
            else "straight to Redis, since kafka_brokers is not set"
        )
        log.info(
            "Serving at http://%s:%d. Hits go %s.", f"[{host}]" if ":" in host else host, runner.addresses[0][1], way
        )
        waits = [asyncio.create_task(backend.run()), asyncio.create_task(stopped.wait())]
        waits += [asyncio.create_task(beside(backend))] if beside else []
        ended, others = await asyncio.wait(waits, return_when=asyncio.FIRST_COMPLETED)
        for task in others:
            task.cancel()
        for task in ended:
            task.result()
    finally:
        monitor.is_started = False
        await runner.cleanup()
        await backend.intake.stop()


async def _listen(runner: web.ServerRunner, host: str, port: int) -> None:
    try:
        await web.TCPSite(runner, host, port, backlog=1024).start()
    except OSError as error:
        raise PagetrailError(f"Cannot listen on {host}:{port}: {error.strerror}.") from None
