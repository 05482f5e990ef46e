"""Real `pagetrail` processes, watched from outside."""

import os
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, suppress

import psutil

COMMAND = [sys.executable, "-m", "streamer"]


def environment_of(settings=None):
    given = settings.model_dump(exclude_unset=True) if settings else {}
    named = {f"PAGETRAIL_{name.upper()}": str(value) for name, value in given.items()}
    return os.environ | {"PAGETRAIL_ADDRESS_SECRET": "only for a benchmark"} | named


def measured(command, settings=None):
    """Its seconds, and the peak megabytes of it or of a child. GNU time starts it, or it would inherit our peak."""
    with tempfile.NamedTemporaryFile("r") as peak:
        timed, began = ["time", "-f%M", "-o", peak.name, *map(str, command)], time.perf_counter()
        ended = subprocess.run(timed, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, env=environment_of(settings))
        if ended.returncode:
            raise RuntimeError(f"{command} failed:\n{ended.stderr.decode()}")
        return time.perf_counter() - began, int(peak.read()) / 1000


@contextmanager
def running_worker(settings):
    """Yields the process as soon as it says that it is reading."""
    with psutil.Popen([*COMMAND, "worker"], env=environment_of(settings), stderr=subprocess.PIPE, text=True) as worker:
        try:
            said = ""
            while "Reading" not in said:
                line = worker.stderr.readline()
                if not line:
                    raise RuntimeError(f"The worker did not start:\n{said}")
                said += line
            yield worker
        finally:
            with suppress(psutil.NoSuchProcess):
                worker.terminate()
            worker.communicate()
