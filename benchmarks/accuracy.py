"""The three protocols and `tune` on each file of a data folder, through the command, timed as whole processes."""

import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.sites import progressions

SITES = "deskdrop", "oulad-aaa", "oulad-eee", "oulad-fff"


def print_accuracy(data):
    with TemporaryDirectory() as folder:
        hits, course = progressions(), Path(folder, "synthetic-course.csv")
        lines = (
            f"{hits.users[user]},{hits.pages[page]},{ms}\n" for user, page, ms in zip(hits.user, hits.page, hits.time)
        )
        course.write_text("user,page,time\n" + "".join(lines))
        _run(folder, "evaluate", "last-sessions", course)
        if not data:
            return
        train, test = (data.resolve() / f"msweb-{part}.csv.gz" for part in ("train", "test"))
        msweb = "evaluate", "all-but-one", train, "--test", test, "--hide", "each"
        _run(folder, *msweb)
        _run(folder, *msweb, "--method", "rules", "--min-support", "0.02", "--min-confidence", "0.1")
        for path in (data.resolve() / f"{site}.csv.gz" for site in SITES):
            for protocol in "all-but-one", "last-sessions", "next-page":
                _run(folder, "evaluate", protocol, path)
            _run(folder, "tune", "--file", path, "--out", "tuned.toml")


def _run(folder, *arguments):
    print("\n$ pagetrail", *(getattr(each, "name", each) for each in arguments), flush=True)
    began = time.perf_counter()
    subprocess.run([sys.executable, "-m", "streamer", *arguments], cwd=folder, stderr=subprocess.DEVNULL, check=True)
    print(f"It took {time.perf_counter() - began:.1f} s.", flush=True)
