"""What commands print: results to standard output, and all else to standard error."""

import csv
import json
import logging
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any

import orjson

from pagetrail.core.recommendation import Cluster, Recommendation
from pagetrail.readers.cells import guarded

if TYPE_CHECKING:
    from rich.progress import Progress

_PAGES_NAMED = 5


def printable(text: str) -> str:
    """Users' text must not steer the terminal."""
    return text if text.isprintable() else "".join(each if each.isprintable() else repr(each)[1:-1] for each in text)


def say(message: str, level: int = logging.INFO) -> None:
    if any(isinstance(handler.formatter, _AsJson) for handler in logging.root.handlers):
        logging.root.handle(logging.LogRecord("pagetrail", level, "", 0, message, None, None))
    else:
        print(printable(message), file=sys.stderr, flush=True)


class _AsJson(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        time = datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds")
        line = {"time": time, "level": record.levelname.lower(), "logger": record.name, "message": record.getMessage()}
        return json.dumps(line | ({"exception": self.formatException(record.exc_info)} if record.exc_info else {}))


def log_as_json() -> None:
    logging.captureWarnings(True)
    for handler in logging.root.handlers:
        handler.setFormatter(_AsJson())


def start_logging(name: str) -> None:
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s", datefmt="%Y-%m-%d %H:%M:%S")
    for library in "aiokafka", "redis":
        logging.getLogger(library).propagate = False
    logging.getLogger("faust").setLevel(logging.ERROR)
    logging.getLogger(name).setLevel(logging.INFO)


def report_kafka_trouble(log: logging.Logger, brokers: str) -> None:
    """aiokafka tries again by itself and logs each failure, dozens a second. Pass on one every ten seconds."""

    class Summary(logging.Handler):
        quiet_until = 0.0

        def emit(self, record: logging.LogRecord) -> None:
            if record.created >= self.quiet_until:
                self.quiet_until = record.created + 10
                log.warning("Waiting for Kafka at %s: %s", brokers, record.getMessage())

    logging.getLogger("aiokafka").addHandler(Summary(logging.ERROR))


def print_json(result: object) -> None:
    print(orjson.dumps(result).decode())


def print_harmless_json(result: object) -> None:
    """JSON escapes only some of the characters that can steer a terminal."""
    text = orjson.dumps(result).decode()
    print(text if text.isprintable() else json.dumps(result, separators=(",", ":")))


def print_table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    from rich.console import Console
    from rich.table import Column, Table

    table = Table(*(Column(heading, overflow="fold") for heading in headings), box=None, show_header=any(headings))
    for row in rows:
        table.add_row(*map(printable, row))
    Console(markup=False, emoji=False, highlight=False, width=None if sys.stdout.isatty() else 10_000).print(table)


def print_recommendations(items: Sequence[Recommendation]) -> None:
    if not items:
        say("Nothing to recommend. A page is shown once enough different users (min_visitors) have seen it.")
        return
    fields = [field for field in Recommendation._fields if any(getattr(item, field) is not None for item in items)]
    shown = [item._asdict() | {"score": f"{item.score:.3f}"} for item in items]
    print_table(fields, ([item[field] or "" for field in fields] for item in shown))


def print_clusters(clusters: Sequence[Cluster]) -> None:
    if not clusters:
        say(
            "No cluster. The user has too few clusters (min_clusters) or neighbours, or those do not agree (min_share)."
        )
        return
    rows = (
        [str(cluster), f"{share:.3f}", ", ".join(pages[:_PAGES_NAMED]) + (f" and {more:,} more" if more > 0 else "")]
        for cluster, share, pages in clusters
        for more in [len(pages) - _PAGES_NAMED]
    )
    print_table(Cluster._fields, rows)


def json_lines(fields: Sequence[str], rows: Iterable[Sequence[Any]]) -> Iterator[bytes]:
    return (orjson.dumps(dict(zip(fields, row)), option=orjson.OPT_APPEND_NEWLINE) for row in rows)


def print_json_lines(fields: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    sys.stdout.buffer.writelines(json_lines(fields, rows))


def print_csv(fields: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    def cell(value: object) -> object:
        if isinstance(value, str):
            return guarded(value)
        return orjson.dumps(value).decode() if isinstance(value, list) else value

    with open(sys.stdout.fileno(), "w", encoding="utf-8", newline="", closefd=False) as out:
        writer = csv.writer(out)
        writer.writerow(fields)
        writer.writerows(map(cell, row) for row in rows)


@contextmanager
def progress(description: str) -> Iterator["Progress"]:
    """A bar with one task. It shows only on a terminal, and leaves nothing behind."""
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TimeElapsedColumn

    columns = ("{task.description}", BarColumn(), "{task.fields[detail]}", TimeElapsedColumn())
    with Progress(*columns, console=Console(stderr=True), transient=True, disable=not sys.stderr.isatty()) as bar:
        bar.add_task(description, total=None, detail="")
        yield bar
