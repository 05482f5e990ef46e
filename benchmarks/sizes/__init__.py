"""Every command, client call and route, on synthetic sites of three sizes and of three awkward shapes."""

import tempfile
from collections import defaultdict
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

from benchmarks.sizes.calls import time_calls
from benchmarks.sizes.commands import time_commands, time_removals
from benchmarks.sizes.routes import time_routes
from benchmarks.sizes.sites import SITES, written
from pagetrail.store.redis_store import RedisStore
from streamer.output import say


def print_sizes(settings, names):
    """As a Markdown table."""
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
        with ProcessPoolExecutor(1, get_context("spawn")) as fresh:
            yield from fresh.submit(time_calls, site, settings).result()
        yield from time_routes(site, settings)
        yield from time_removals(site, settings)


def _in_words(seconds):
    return f"{seconds:.{1 if seconds < 10 else 0}f} s" if seconds >= 1 else f"{float(f'{seconds * 1000:.2g}'):g} ms"
