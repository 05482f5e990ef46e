"""The `pagetrail` command."""

import atexit
import gc
import logging
import os
import signal
import sys
from importlib.metadata import version
from io import TextIOWrapper
from typing import cast

from cyclopts import App, CycloptsError, Parameter

from pagetrail.errors import PagetrailError
from streamer import output
from streamer.commands import feeding, operating, reading, reporting, serving
from streamer.commands.usage import complaint

app = App(
    name="pagetrail",
    help="Live what-to-read-next lists from a site's page hits.",
    version=lambda: version("pagetrail"),
    default_parameter=Parameter(negative=()),
)
for command in (
    *(feeding.demo, feeding.publish, feeding.import_, feeding.worker, feeding.batch),
    *(reading.recommend, reading.export, reading.status, reporting.report),
    *(serving.serve, serving.script, serving.feedback),
    *(operating.verify, operating.rebuild, operating.forget, operating.merge, operating.backup, operating.restore),
):
    app.command(command)
app.command(
    "streamer.commands.dead_letters:app",
    name="dead-letters",
    help="Show the messages that workers rejected, or replay them.",
)
app.command("streamer.commands.evaluating:app", name="evaluate", help="Measure the methods on a site's own hits.")
app.command(
    "streamer.commands.tuning:tune", name="tune", help="Find the settings that suit a site, and write them down."
)
app.command("streamer.commands.pages:app", name="pages", help="Load the page catalogue, or hide and show pages.")


def collect_garbage_rarely() -> None:
    """Loading Numba makes many objects, and walking them again and again, and at the end, takes half a second."""
    gc.set_threshold(50_000, 20, 20)
    atexit.register(gc.freeze)


def main() -> None:
    collect_garbage_rarely()
    # The matrices are small, and threads that spin while they wait would take the workers' cores.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    output.start_logging("streamer")
    cast(TextIOWrapper, sys.stdout).reconfigure(errors="backslashreplace")
    # So that leases are given up and private servers end.
    signal.signal(signal.SIGTERM, lambda number, frame: sys.exit(128 + number))
    try:
        app(print_error=False, exit_on_error=False)
    except (CycloptsError, PagetrailError) as error:
        output.say(f"pagetrail: {complaint(error) if isinstance(error, CycloptsError) else error}", logging.ERROR)
        sys.exit(1)
    except BrokenPipeError:
        # The reader, such as `head`, has all that it wants. Python would complain again as it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
