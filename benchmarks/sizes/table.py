"""The order of the runs, and their figures as a Markdown table."""

import json
import subprocess
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

from benchmarks.processes import environment_of
from benchmarks.sizes.commands import time_commands, time_removals
from benchmarks.sizes.routes import time_routes
from benchmarks.sizes.sites import SITES, written
from pagetrail.store.redis_store import RedisStore
from streamer.output import say


def print_sizes(settings, names):
    rows = defaultdict(list)
    for name in names or SITES:
        own = settings.model_copy(update={"topic": f"sizes-{name}", "site": name})
        for what, seconds, megabytes in _figures(SITES[name], own):
            rows[what].append(f"{_in_words(seconds)}, {megabytes:,.0f}")
            say(f"{name}: {what}: {rows[what][-1]}")
    for row in [["Time, and peak MB", *(names or SITES)], ["---"] * (len(names or SITES) + 1)]:
        print("|", " | ".join(row), "|")
    for what, cells in rows.items():
        print("|", " | ".join([what, *cells]), "|")


def _figures(make, settings):
    RedisStore(settings).redis.call("FLUSHALL")
    with tempfile.TemporaryDirectory() as folder:
        site = written(make(), Path(folder))
        yield from time_commands(site, settings)
        calls, given = [sys.executable, "-m", "benchmarks.sizes.calls"], json.dumps([folder, site.users, site.trails])
        yield from json.loads(subprocess.check_output(calls, input=given, text=True, env=environment_of(settings)))
        yield from time_routes(site, settings)
        yield from time_removals(site, settings)


def _in_words(seconds):
    return f"{seconds:.{1 if seconds < 10 else 0}f} s" if seconds >= 1 else f"{float(f'{seconds * 1000:.2g}'):g} ms"
