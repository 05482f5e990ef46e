"""Running `pagetrail` commands, each in a process of its own."""

import multiprocessing
import os
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

_PROGRAM = [sys.executable, "-m", "streamer"]
_SECONDS = 150
_FORKS = multiprocessing.get_context("forkserver")
_FORKS.set_forkserver_preload(["tests.preloaded"])


class Forked:
    """Like a Popen, but forked from a process that has loaded the kernels already."""

    def __init__(self, arguments, out, errors):
        self._process = _FORKS.Process(target=_main, args=[arguments, dict(os.environ), out, errors])
        self._process.start()
        self.terminate, self.kill = self._process.terminate, self._process.kill

    def send_signal(self, number):
        os.kill(self._process.pid, number)

    def poll(self):
        return self._process.exitcode

    def wait(self, timeout=_SECONDS):
        self._process.join(timeout)
        if self.poll() is None:
            self.kill()
            raise TimeoutError(f"The command did not end within {timeout} s.")
        return self.poll()


def run(*arguments, **options):
    """With options for `subprocess.run`, it is a new program."""
    arguments = list(map(str, arguments))
    if options:
        return subprocess.run(_PROGRAM + arguments, capture_output=True, encoding="utf-8", timeout=_SECONDS, **options)
    with tempfile.NamedTemporaryFile() as out, tempfile.NamedTemporaryFile() as errors:
        status = Forked(arguments, out.name, errors.name).wait()
        return subprocess.CompletedProcess(
            arguments, status, *(Path(each.name).read_text("utf-8") for each in (out, errors))
        )


def _main(arguments, environment, *outputs):
    from streamer.cli import main

    for number, path in enumerate(outputs, 1):
        os.dup2(os.open(path, os.O_WRONLY), number)
    os.environ.clear()
    os.environ.update(environment)
    sys.argv = ["pagetrail", *arguments]
    main()


@contextmanager
def started(log, *arguments, **environment):
    """A command that goes on running. Its `said()` is its log so far. With an environment, it is a new program."""
    arguments = list(map(str, arguments))
    with log.open("w") as out:
        if environment:
            process = subprocess.Popen(_PROGRAM + arguments, stderr=out, env=os.environ | environment)
        else:
            process = Forked(arguments, os.devnull, str(log))
    process.said = log.read_text
    try:
        yield process
    finally:
        process.terminate()
        process.wait(20)
        print(process.said())
    assert "Traceback" not in process.said()
