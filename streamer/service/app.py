"""The Faust app, which gives a worker its lifecycle, its timers and the catalogue's agent.

Hits go around Faust's agents, which take one record at a time, through a batch consumer that runs as its service.
"""

import asyncio
import logging
import tempfile
from collections.abc import Iterable
from typing import Any

import faust
from faust.app import BootStrategy
from mode import ServiceT

from pagetrail.errors import Unavailable
from pagetrail.settings import Settings
from streamer.monitoring.port import Monitor
from streamer.service.chores import rest
from streamer.service.interpreter import collect_garbage, stop_on_signal, tune_interpreter
from streamer.service.worker import Worker

log = logging.getLogger(__name__)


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
    monitor, interrupted = Monitor(settings, needs_kafka=True), stop_on_signal()
    monitor.loop = asyncio.get_running_loop()
    if settings.metrics_port and not await _wait_for_servers(monitor, interrupted):
        return
    with tempfile.TemporaryDirectory(prefix="pagetrail-") as folder:
        brokers = [f"kafka://{broker.strip()}" for broker in settings.kafka_brokers.split(",")]
        app = App(f"{settings.site}-app", broker=brokers, datadir=folder, web_enabled=False)
        worker = Worker(app, settings, until_idle)
        app.service(worker)  # type: ignore[arg-type]  # It takes an instance too.
        app.timer(1.0)(worker.trigger_job)
        app.timer(2.0)(worker.mirror_offsets)
        app.timer(10.0)(collect_garbage)
        tune_interpreter()
        try:
            await app.start()
            monitor.is_started = True
            waits: list[asyncio.Future[Any]] = [
                worker.done,
                asyncio.ensure_future(interrupted.wait()),
                asyncio.ensure_future(app.wait_until_stopped()),
            ]
            for ended in (await asyncio.wait(waits, return_when=asyncio.FIRST_COMPLETED))[0]:
                ended.result()
        finally:
            monitor.is_started = False
            await worker.stop()
            await app.stop()


async def _wait_for_servers(monitor: Monitor, interrupted: asyncio.Event) -> bool:
    """A worker that is probed says that it is not ready, where any other would exit. False if it was interrupted."""
    said = ""
    while not interrupted.is_set():
        try:
            await asyncio.to_thread(monitor.check_servers)
            return True
        except Unavailable as error:
            if said != (said := str(error)):
                log.warning("%s Waiting to start.", error)
        await rest(1, interrupted)
    return False
