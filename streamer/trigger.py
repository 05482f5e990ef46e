"""When the batch job runs, and where: in a process that a worker starts, or in `pagetrail batch --watch`."""

import logging
import os
import subprocess
import sys
import threading
import time
from contextlib import suppress
from typing import NoReturn

import orjson

from pagetrail.errors import Full, PagetrailError, Unavailable
from pagetrail.settings import Settings
from pagetrail.store.base import Job, SiteState
from pagetrail.store.leases import JOB, LEASE_SECONDS, WATCHER, leased, new_token
from pagetrail.store.redis_store import RedisStore

log = logging.getLogger(__name__)

# By a job's exit status. One that only met a server that was away is soon tried again.
_SECONDS_AFTER = {os.EX_OK: 0, os.EX_TEMPFAIL: 5}
_SECONDS_AFTER_FAILURE = 60
_NICENESS = 10


def is_due(state: SiteState, interval_minutes: float, now: float) -> bool:
    """If hits came or went, once the interval has passed or the hits have doubled. So a new site has a model soon."""
    job = state.job
    if not interval_minutes or (state.hits_added, state.hits_removed) == (job.hits_added, job.hits_removed):
        return False
    return now - job.started >= interval_minutes * 60 or state.hits_added >= max(2 * job.hits_added, 1)


def describe(job: Job) -> str:
    recall = "" if job.neighbour_recall is None else f" ({job.neighbour_recall:.1%} of the exact ones)"
    return (
        f"{job.clusters:,} clusters, {job.rules:,} rules and {job.users_with_neighbours:,} users with neighbours"
        f"{recall}, in {job.finished - job.started:.1f} s"
    )


class Trigger:
    """A worker's side of it."""

    def __init__(self, store: RedisStore, settings: Settings) -> None:
        self._store, self._settings = store, settings
        self._process: subprocess.Popen[bytes] | None = None
        self._token, self._not_before = new_token(), 0.0
        self._lock = threading.Lock()
        self.failed = False

    def poll(self) -> bool:
        """Start a job if one is due. Returns whether one is running or waiting to, here or elsewhere."""
        with self._lock:
            if self._process:
                if self._process.poll() is None:
                    return True
                self.failed = self._process.returncode != 0
                self._not_before = time.monotonic() + _SECONDS_AFTER.get(
                    self._process.returncode, _SECONDS_AFTER_FAILURE
                )
                self._process = None
            state = self._store.state()
            if time.monotonic() < self._not_before or not is_due(
                state, self._settings.batch_interval_minutes, time.time()
            ):
                return False
            if (is_watched := self._store.is_leased(WATCHER)) or not self._settings.batch_in_workers:
                self._store.ask_for_job(after=state.job)
                return is_watched
            if self._store.lease(JOB, self._token, LEASE_SECONDS):
                self._start(after=state.job)
            return True

    def stop(self) -> None:
        with self._lock:
            self._not_before = float("inf")
            if self._process:
                self._process.kill()
                self._process.wait()
                self._process = None
                with suppress(Unavailable):
                    self._store.renew(JOB, self._token, 0)

    def _start(self, after: Job) -> None:
        if self._store.state().job != after:  # Another worker's job ended just before the lease was taken.
            self._store.renew(JOB, self._token, 0)
            return
        # The settings go through a pipe, since a command line would show Redis's password to every user of the machine.
        self._process = subprocess.Popen([sys.executable, "-P", "-m", __name__], stdin=subprocess.PIPE, process_group=0)
        assert self._process.stdin
        with self._process.stdin as pipe:
            pipe.write(orjson.dumps({"token": self._token, "settings": self._settings.model_dump(exclude_unset=True)}))


def watch(store: RedisStore, settings: Settings) -> NoReturn:
    """Run the jobs that workers trigger. For as long as this runs, they start none of their own."""
    if not settings.metrics_port:  # With one, its readiness says that Redis is away.
        store.state()
    while True:
        try:
            with leased(store, WATCHER) as token:
                log.info("Waiting for workers to trigger a batch job.")
                while store.renew(WATCHER, token, LEASE_SECONDS):
                    status = _run(store, settings, None) if store.state().job_wanted else os.EX_OK
                    time.sleep(0.5 + _SECONDS_AFTER.get(status, _SECONDS_AFTER_FAILURE))
        except Unavailable as error:
            log.warning("%s Trying again.", error)
            time.sleep(2)


def _run(store: RedisStore, settings: Settings, token: str | None) -> int:
    from batch.job import run_job

    try:
        log.info("A new model serves: %s.", describe(run_job(store, settings, token)))
    except PagetrailError as error:
        log.error("The batch job failed, and the old model goes on serving. %s", error)
        return os.EX_TEMPFAIL if isinstance(error, Unavailable) and not isinstance(error, Full) else 1
    return os.EX_OK


if __name__ == "__main__":
    from streamer.output import log_as_json, start_logging

    start_logging(__name__)
    os.nice(_NICENESS)
    order = orjson.loads(sys.stdin.buffer.read())
    given = Settings.model_validate(order["settings"])
    if given.log_json:
        log_as_json()
    sys.exit(_run(RedisStore(given), given, order["token"]))
