"""How long the dashboard's views take to load in Chromium, and how large the report is."""

import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from playwright.sync_api import sync_playwright

from tests.serving import AS_A_NEW_PROGRAM, serving

_IS_DRAWN = """() => document.querySelector("main").childElementCount > 1
  && !document.body.innerText.includes("Loading")
  && [...document.querySelectorAll(".chart, .columns, .stack, .card > div")].every(each => each.childElementCount)"""
VIEWS = "overview", "clusters", "rules", "pitfalls", "groups", "quality"


def print_views(settings):
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        browser.new_page().goto("data:text/html,<b>So that the browser's own start is not timed.")
        report, began = Path(folder, "report.html"), time.perf_counter()
        subprocess.run(
            [sys.executable, "-m", "streamer", "report", report, "--redis-url", settings.redis_url], check=True
        )
        print(f"  The report: {report.stat().st_size / 1e6:.1f} MB, written in {time.perf_counter() - began:.1f} s")
        _print_times("    From the file", browser, report.as_uri(), VIEWS)
        # With a broker named, the server leaves the lists that wait to the workers, as on any large site.
        with serving(AS_A_NEW_PROGRAM, redis_url=settings.redis_url, kafka_brokers=settings.kafka_brokers) as server:
            user = server.call("GET", "/v1/users").body["users"][0]
            _print_times("    Live", browser, server.url, [*VIEWS, f"user/{user}", "playground"])


def _print_times(heading, browser, address, views):
    """Each in a new tab, with nothing cached."""
    times = []
    for view in views:
        with browser.new_page() as tab:
            began = time.perf_counter()
            tab.goto(f"{address}#{view}")
            tab.wait_for_function(_IS_DRAWN)
            times.append(f"{view.partition('/')[0]} {time.perf_counter() - began:.2f}")
    print(f"{heading}, in seconds: {', '.join(times)}", flush=True)
