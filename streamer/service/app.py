"""The Faust app, which gives a worker its lifecycle, its timers, its health endpoint and the catalogue's agent.

Hits go around Faust's agents, which take one record at a time, through a batch consumer that runs as its service.
"""

import asyncio
import ctypes
import gc
import logging
import platform
import signal
import sys
import tempfile
from collections.abc import Iterable
from typing import Any

import faust
from faust.app import BootStrategy
from mode import ServiceT

from pagetrail.errors import PagetrailError
from pagetrail.settings import Settings
from streamer.service.worker import Worker

_M_ARENA_MAX = -8


class WithoutOwnTopics(BootStrategy):
    """Faust then joins no consumer group and makes no topic, so any number of workers can start."""

    enable_kafka = False

    def producer_only(self) -> Iterable[ServiceT]:
        """Agents run all the same, on channels. Faust holds those shut until a rebalance, which never comes."""
        self.app.flow_control.resume()
        return [*super().producer_only(), *self.agents()]


class App(faust.App):
    BootStrategy = WithoutOwnTopics
    producer_only = True
    logger = logging.getLogger("faust.app")


async def run_worker(settings: Settings, until_idle: bool) -> None:
    """Run until a signal or, with `until_idle`, until there is nothing left to do."""
    with tempfile.TemporaryDirectory(prefix="pagetrail-") as folder:
        app = App(
            f"{settings.site}-app",
            broker=[f"kafka://{broker.strip()}" for broker in settings.kafka_brokers.split(",")],
            datadir=folder,
            web_enabled=settings.health_port is not None,
            web_bind=settings.health_host,
            web_port=settings.health_port,
        )
        worker = Worker(app, settings, until_idle)
        app.service(worker)  # type: ignore[arg-type]  # It takes an instance too.
        app.timer(1.0)(worker.trigger_job)
        app.timer(2.0)(worker.mirror_offsets)
        app.timer(10.0)(_collect_garbage)

        interrupted = asyncio.Event()
        for number in signal.SIGINT, signal.SIGTERM:
            asyncio.get_running_loop().add_signal_handler(number, interrupted.set)
        _tune_interpreter()
        try:
            await _start(app, settings)
            waits: list[asyncio.Future[Any]] = [
                worker.done,
                asyncio.ensure_future(interrupted.wait()),
                asyncio.ensure_future(app.wait_until_stopped()),
            ]
            for ended in (await asyncio.wait(waits, return_when=asyncio.FIRST_COMPLETED))[0]:
                ended.result()
        finally:
            await worker.stop()
            await app.stop()


async def _start(app: App, settings: Settings) -> None:
    try:
        await app.start()
    except OSError as error:
        raise PagetrailError(
            f"Cannot listen on {settings.health_host}:{settings.health_port}: {error.strerror}"
        ) from None


async def _collect_garbage() -> None:
    """The collector goes by the number of objects. aiokafka leaves a few cycles that each hold a whole fetch."""
    gc.collect()


def _tune_interpreter() -> None:
    # A batch is tens of thousands of objects without cycles, which the collector would otherwise walk many times.
    gc.freeze()
    gc.set_threshold(200_000, 20, 20)
    # A thread that returns from a kernel or from Redis gets its turn sooner.
    sys.setswitchinterval(0.0002)
    # glibc gives each thread a heap that keeps its peak size. One for all saves about 100 MB.
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).mallopt(_M_ARENA_MAX, 1)
