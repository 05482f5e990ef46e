"""The end of the demo: its dashboard, on loopback, with synthetic traffic flowing."""

import asyncio
import logging
import socket
from contextlib import suppress
from functools import partial

from pagetrail.core.hits import Hits
from pagetrail.errors import Unavailable
from pagetrail.settings import Settings
from streamer.demo.examples import Demo
from streamer.output import say
from streamer.synthetic.traffic import SECONDS_BETWEEN_SENDS, Traffic
from streamer.web.backend import Backend
from streamer.web.server import run_server

_HOST, _USUAL_PORT = "127.0.0.1", 8080
_OF_A_REAL_SERVER = {"kafka_brokers", "api_token", "admin_token", "origins", "proxies", "metrics_port"}


def serve_demo(site: Demo) -> None:
    if not site.settings:
        say("\nThe live dashboard needs Redis. `pagetrail report --file FILE` writes its views with no server.")
        return
    given = site.settings.model_dump(exclude_unset=True, exclude=_OF_A_REAL_SERVER)
    logging.getLogger("streamer.web.server").setLevel(logging.WARNING)
    port = _free_port()
    run_server(
        Settings.model_validate({"batch_interval_minutes": 2} | given), _HOST, port, partial(_run, site.synthetic, port)
    )


def _free_port() -> int:
    with suppress(OSError), socket.create_server((_HOST, _USUAL_PORT)):
        return _USUAL_PORT
    with socket.create_server((_HOST, 0)) as listener:
        return int(listener.getsockname()[1])


async def _run(hits: Hits | None, port: int, backend: Backend) -> None:
    flowing = ", with synthetic traffic flowing" if hits else ""
    print(
        f"\nThe dashboard is at http://{_HOST}:{port}/{flowing}. Ctrl-C ends the demo, and keeps nothing.", flush=True
    )
    await (_keep_visiting(Traffic(hits), backend) if hits else asyncio.Event().wait())


async def _keep_visiting(traffic: Traffic, backend: Backend) -> None:
    while True:
        await asyncio.sleep(SECONDS_BETWEEN_SENDS)
        with suppress(Unavailable):
            await backend.take(traffic.due())
