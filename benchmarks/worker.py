"""A real `pagetrail worker` with default settings, watched from outside."""

import subprocess
import sys
from contextlib import contextmanager

import psutil


@contextmanager
def running_worker(settings):
    """Yields the process as soon as it says that it is reading."""
    options = ["--redis-url", settings.redis_url, "--kafka-brokers", settings.kafka_brokers, "--topic", settings.topic]
    with psutil.Popen(
        [sys.executable, "-m", "streamer", "worker", *options], stderr=subprocess.PIPE, text=True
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
            worker.terminate()
            worker.communicate()
