"""Pagetrail's workers and commands, as an operator would run them."""

import os
import subprocess
import sys
import time
from contextlib import suppress
from itertools import count

import psutil

from chaos import Broken
from chaos.outages import KAFKA_AWAY, REDIS_AWAY
from chaos.waiting import insist

# No fault takes messages from Kafka, so the last two would be false alarms.
_NEVER_LOGGED = ["Traceback", "no longer has", "not the partition that was read before"]


class Processes:
    def __init__(self, settings, folder, outages):
        self.settings, self.workers = settings, []
        self._folder, self._outages = folder, outages
        self._numbers, self._started = count(1), []

    def close(self):
        for process in [*self.running_jobs(), *self._started]:
            with suppress(psutil.NoSuchProcess):
                process.kill()
        for process in self._started:
            process.wait()

    def run(self, *arguments):
        """A command, to its end."""
        while True:
            process = self._start(*arguments)
            insist(lambda process=process: process.poll() is not None, f"{process.log.stem} to end")
            if process.returncode == 0:
                return
            self._excuse(process)

    def scale_to(self, workers):
        """Returns once the new workers read or wait for room, and the oldest have stopped."""
        while len(self.workers) < workers:
            for process in [self._start("worker") for _ in range(workers - len(self.workers))]:
                insist(lambda process=process: _has_started_or_ended(process), f"{process.log.stem} to start")
                if process.returncode is None:
                    self.workers.append(process)
                else:
                    self._excuse(process)
        leaving, self.workers = self.workers[:-workers], self.workers[-workers:]
        for process in leaving:
            process.terminate()
        insist(lambda: all(process.poll() is not None for process in leaving), "workers to stop", 30)
        for process in leaving:
            if process.returncode:
                raise Broken(f"{process.log.stem} answered SIGTERM with status {process.returncode}.")

    def kill(self, worker):
        self.check()
        self.workers.remove(worker)
        worker.kill()
        worker.wait()

    def running_jobs(self):
        """The workers' batch jobs that have got as far as talking to Redis."""
        jobs = []
        for worker in list(self.workers):
            with suppress(psutil.Error):
                children = psutil.Process(worker.pid).children()
                # Between fork and exec, a child still has the worker's command and sockets.
                jobs += [child for child in children if "worker" not in child.cmdline() and child.net_connections()]
        return jobs

    def check(self):
        for worker in self.workers:
            if worker.poll() is not None:
                raise Broken(f"{worker.log.stem} ended by itself: {_last_line(worker)}")
        for process in self._started:
            for line in process.log.read_text().splitlines():
                if any(words in line for words in _NEVER_LOGGED):
                    raise Broken(f"{process.log.stem} logged: {line}")

    def _start(self, *arguments):
        environment = {name: value for name, value in os.environ.items() if not name.startswith("PAGETRAIL_")}
        environment |= {f"PAGETRAIL_{name.upper()}": str(value) for name, value in self.settings.items()}
        log, began = self._folder / f"{next(self._numbers):03}-{arguments[0]}.log", time.monotonic()
        with log.open("w") as out:
            command = [sys.executable, "-m", "streamer", *arguments]
            process = subprocess.Popen(command, stdout=out, stderr=out, cwd=self._folder, env=environment)
        process.log, process.began = log, began
        self._started.append(process)
        return process

    def _excuse(self, process):
        """A command may give up if it cannot reach a server at its start. Returns when it is worth trying again."""
        if process.returncode != 1 or not self._outages.since(process.began, REDIS_AWAY, KAFKA_AWAY):
            raise Broken(f"{process.log.stem} ended with status {process.returncode}: {_last_line(process)}")
        insist(lambda: not self._outages.since(time.monotonic(), REDIS_AWAY, KAFKA_AWAY), "the outage to end")


def _has_started_or_ended(worker):
    said = worker.log.read_text()
    return worker.poll() is not None or "INFO Reading " in said or " is full. " in said


def _last_line(process):
    return process.log.read_text().strip().rpartition("\n")[2]
