"""How fast files are read, and in how much memory. Each figure is of a whole process, with its start."""

import gzip
import sys
import tempfile
import time
from pathlib import Path
from random import Random

import numpy as np
import orjson
import pyarrow as pa
import pyarrow.parquet

from benchmarks.processes import COMMAND, measured
from streamer.synthetic.news import synthetic_hits

LINES = 2_000_000
RUNS = 3
READ_ONLY = [sys.executable, "-m", "benchmarks.read_only"]


def print_reading(data, settings):
    hits, to_kafka = synthetic_hits(), ("--kafka-brokers", settings.kafka_brokers)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        logs = {"synthetic Combined log": log_of(hits)}
        if data and (real := data / "semicomplete-access.log.gz").exists():
            logs["semicomplete, repeated"] = repeated(gzip.decompress(real.read_bytes()).decode())
        for title, lines in logs.items():
            log = written(folder / "access.log", lines)
            print(f"\n{title}: {LINES:,} lines, {log.stat().st_size / 1e6:.0f} MB")
            report = ["--log-format=COMBINED", "--no-global-config", "--no-progress", "--process-and-exit"]
            peer = show("GoAccess, writing no report", LINES, ["goaccess", log, *report])
            show("Reading and cleaning", LINES, [*READ_ONLY, log], peer)
            show("export pages --file", LINES, [*COMMAND, "export", "pages", "--file", log], peer)
            show("publish", LINES, [*COMMAND, "publish", log, *to_kafka], peer)
        print(f"\nsynthetic news site: {len(hits):,} rows")
        for title, path in tables_of(hits, folder):
            show(title, len(hits), [*READ_ONLY, path])
        print("\nMemory, by the length of a CSV file")
        for copies in 1, 10:
            rows, path = copies * len(hits), longer(folder / "hits.csv", copies)
            show(f"{rows:,} rows", rows, [*READ_ONLY, path])
            show(f"{rows:,} rows, published", rows, [*COMMAND, "publish", path, *to_kafka], runs=1)


def show(title, lines, command, peer=None, runs=RUNS):
    seconds, megabytes = min(measured(command) for _ in range(runs))
    versus = f"   {lines / seconds / peer:.1f} times GoAccess" if peer else ""
    print(f"  {title:<34}{lines / seconds:>12,.0f} lines/s   peak {megabytes:>4.0f} MB{versus}", flush=True)
    return lines / seconds


def written(path, lines):
    with path.open("w") as file:
        file.writelines(line for line, _ in zip(lines, range(LINES)))
    return path


def log_of(hits):
    """Each view comes with two assets. Every visitor has an address of their own, and one of 3,000 browsers."""
    random = Random(1)
    systems = ["Windows NT 10.0; Win64; x64", "X11; Linux x86_64", *(f"Linux; Android 14; SM-A{n}" for n in range(200))]
    agents = [
        f"Mozilla/5.0 ({random.choice(systems)}) AppleWebKit/537.36 (KHTML, like Gecko) "
        f"Chrome/{random.randrange(90, 130)}.0.{random.randrange(6000)}.{random.randrange(200)} Safari/537.36"
        for _ in range(3000)
    ]
    for user, page, ms in zip(hits.user.tolist(), hits.page.tolist(), hits.time.tolist()):
        when = time.strftime("%d/%b/%Y:%H:%M:%S +0000", time.gmtime(ms // 1000))
        for target in hits.pages[page], f"/images/{page}.jpg", f"/static/app-{user % 20}.js":
            start = f"{20 + user % 70}.{user // 65536}.{user // 256 % 256}.{user % 256} - - [{when}]"
            yield f'{start} "GET {target} HTTP/1.1" 200 {page} "https://example.com/" "{agents[user % 3000]}"\n'


def repeated(log):
    """Each copy is moved to another month and to other addresses."""
    months = "Jan Feb Mar Apr May Jun Jul Aug Sep Oct Nov Dec".split()  # noqa: SIM905
    for copy in range(LINES):
        moved = log.replace("/May/2015:", f"/{months[copy % 12]}/{2000 + copy // 12}:")
        yield from (f"{copy + 11}{line[2:]}" for line in moved.splitlines(keepends=True))


def tables_of(hits, folder):
    users, pages = np.array(hits.users, object)[hits.user], np.array(hits.pages, object)[hits.page]
    iso = np.datetime_as_string(hits.time.astype("datetime64[ms]"))
    spellings = {
        "CSV, ISO times without a zone": iso.tolist(),
        "CSV, ISO times": [f"{each}Z" for each in iso],
        "CSV, Unix times": (hits.time / 1000).tolist(),
    }
    for title, times in spellings.items():
        (folder / "hits.csv").write_text("user,page,time\n" + "".join(map("{},{},{}\n".format, users, pages, times)))
        yield title, folder / "hits.csv"
    rows = ({"user": user, "page": page, "time": ms} for user, page, ms in zip(users, pages, hits.time.tolist()))
    (folder / "hits.jsonl").write_bytes(b"\n".join(map(orjson.dumps, rows)))
    yield "JSON Lines", folder / "hits.jsonl"
    pyarrow.parquet.write_table(pa.table({"user": users, "page": pages, "time": hits.time}), folder / "hits.parquet")
    yield "Parquet", folder / "hits.parquet"


def longer(path, copies):
    """Each copy has other users."""
    header, rows = path.read_text().split("\n", 1)
    with path.with_stem("longer").open("w") as file:
        file.writelines([header, *(f"\n{rows.rstrip()}".replace("\n", f"\n{copy}") for copy in range(copies))])
    return path.with_stem("longer")
