"""A real `pagetrail worker`, watched from outside."""

import os
import subprocess
import sys
from contextlib import contextmanager, suppress

import psutil


@contextmanager
def running_worker(settings):
    """Yields the process as soon as it says that it is reading."""
    given = {f"PAGETRAIL_{name.upper()}": str(value) for name, value in settings.model_dump(exclude_unset=True).items()}
    with psutil.Popen(
        [sys.executable, "-m", "streamer", "worker"], env=os.environ | given, stderr=subprocess.PIPE, text=True
    ) as worker:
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
