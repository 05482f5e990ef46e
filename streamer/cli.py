"""The `pagetrail` command. Each command imports what it needs itself, so that the light ones start fast."""

import os
import signal
import sys
from importlib.metadata import version
from io import TextIOWrapper
from typing import TYPE_CHECKING, Annotated, Literal, cast

from cyclopts import App, CycloptsError, Parameter

from pagetrail.core.recommendation import Method
from pagetrail.errors import PagetrailError
from pagetrail.settings import COUNTING, Settings, load_settings
from streamer import output
from streamer.usage import complaint

if TYPE_CHECKING:
    from pagetrail.store.redis_store import RedisStore

app = App(
    name="pagetrail",
    help="Live what-to-read-next lists from a site's page hits.",
    version=lambda: version("pagetrail"),
    default_parameter=Parameter(negative=()),
)

Given = Annotated[Settings | None, Parameter(name="*", group="Settings")]
Paths = Annotated[str, Parameter(name="FILE", allow_leading_hyphen=False)]
Kind = Literal["hits", "sessions", "pages", "pairs", "clusters", "sequences", "neighbours", "rules", "related"]


def _settings(given: Settings | None) -> Settings:
    return load_settings(given.model_dump(exclude_unset=True) if given else {})


@app.command
def demo(*files: Paths, json: bool = False, given: Given = None) -> None:
    """Run the whole pipeline on files or on a synthetic site, with no server to set up.

    Args:
        files: CSV or JSON Lines, with user, page and time.
        json: Print JSON.
    """
    from streamer.demo import run_demo

    examples = run_demo(files, _settings(given))
    if json:
        lists = [{"heading": heading, "items": [item._asdict() for item in items]} for heading, items in examples]
        output.print_json({"examples": lists})
        return
    for heading, items in examples:
        print(f"\n{output.printable(heading)}")
        output.print_recommendations(items)


@app.command
def publish(*files: Paths, given: Given = None) -> None:
    """Send hits from files to Kafka.

    Args:
        files: CSV or JSON Lines, with user, page and time. - is standard input.
    """
    from pagetrail.readers.columns import Cleaner
    from streamer import loading

    settings, source = _settings(given), loading.Files(files)
    loading.publish(source.read(Cleaner.for_publishing(settings)), settings)
    output.say(f"Published {source} to {settings.topic}.")


@app.command(name="import")
def import_(*files: Paths, given: Given = None) -> None:
    """Put hits from files into Redis without Kafka, and end with a model and lists.

    Args:
        files: CSV or JSON Lines, with user, page and time. - is standard input.
    """
    from pagetrail.readers.columns import Cleaner
    from pagetrail.store.redis_store import RedisStore
    from pagetrail.store.site import agreed
    from streamer import loading
    from streamer.trigger import describe

    settings, source = _settings(given), loading.Files(files)
    store = RedisStore(settings)
    store.check_server()
    job = loading.load(source.read(Cleaner.for_storing(agreed(settings, store.state()))), store, settings)
    store.end_chain()
    output.say(f"Imported {source}. The model has {describe(job)}.")


@app.command
def worker(*, until_idle: bool = False, given: Given = None) -> None:
    """Consume hits from Kafka, keep the lists fresh, and trigger batch jobs.

    Args:
        until_idle: Exit once the backlog is committed and its lists are written.
    """
    import asyncio

    from streamer.app import run_worker

    asyncio.run(run_worker(_settings(given), until_idle))


@app.command
def batch(*, watch: bool = False, json: bool = False, given: Given = None) -> None:
    """Learn clusters, neighbours and rules now, and bring the lists up to date.

    Args:
        watch: Instead, stay and run the jobs that workers trigger.
        json: Print JSON.
    """
    from pagetrail.store.redis_store import RedisStore
    from streamer import loading, trigger

    settings = _settings(given)
    if watch:
        trigger.watch(RedisStore(settings), settings)
    job = loading.load([], RedisStore(settings), settings)
    if json:
        output.print_json(job._asdict())
    else:
        print(f"The model has {trigger.describe(job)}.")


@app.command
def recommend(
    user: str | None = None,
    /,
    *,
    page: list[str] | None = None,
    n: Annotated[int | None, Parameter(name="-n")] = None,
    method: Method = "blend",
    prefix: str = "",
    explain: bool = False,
    json: bool = False,
    given: Given = None,
) -> None:
    """Show the list for a user, for pages just visited, for both, or for anyone.

    Args:
        user: A user's id.
        page: A page just visited. Repeat it for several, the latest last.
        n: How many pages to show.
        method: Rank by one method alone.
        prefix: Show only pages that start with this.
        explain: Name the visited page or the cluster behind each entry.
        json: Print JSON.
    """
    from pagetrail import Recommender

    with Recommender(**_settings(given).model_dump(exclude_unset=True)) as recommender:
        items = recommender.recommend(user, pages=page or (), n=n, method=method, prefix=prefix, explain=explain)
    if json:
        output.print_json({"items": [item._asdict() for item in items]})
    else:
        output.print_recommendations(items)


@app.command
def export(kind: Kind, /, *, format: Literal["csv", "jsonl"] = "csv", json: bool = False, given: Given = None) -> None:
    """Print one of the site's tables.

    Args:
        kind: Which table.
        format: How to print it.
        json: The same as --format jsonl.
    """
    from batch.exports import EXPORTS
    from pagetrail.store.redis_store import RedisStore
    from pagetrail.store.site import agreed

    settings, table = _settings(given), EXPORTS[kind]
    store = RedisStore(settings)
    rows = table.rows(store, agreed(settings, store.state()))
    (output.print_json_lines if json or format == "jsonl" else output.print_csv)(table.fields, rows)


@app.command
def status(*, json: bool = False, given: Given = None) -> None:
    """Show what the site holds, its lag, its model, its rejects, and its memory.

    Args:
        json: Print JSON.
    """
    from pagetrail.store.redis_store import RedisStore
    from streamer.status import in_words, site_status

    settings = _settings(given)
    facts = site_status(RedisStore(settings), settings)
    if json:
        output.print_json(facts)
    else:
        output.print_table(
            ["", ""],
            ([name.removesuffix("_bytes").replace("_", " "), in_words(name, value)] for name, value in facts.items()),
        )


@app.command
def verify(*, json: bool = False, given: Given = None) -> int:
    """Count again from the timelines, and exit with 1 if the stored counts differ. Workers wait meanwhile.

    Args:
        json: Print JSON.
    """
    from pagetrail.store.redis_store import RedisStore
    from streamer import recount

    settings = _settings(given)
    verdict = recount.verify(RedisStore(settings), settings)
    if json:
        output.print_json({"ok": not verdict.problems, **verdict._asdict()})
    elif verdict.problems:
        print(
            *map(output.printable, verdict.problems), "`pagetrail rebuild` counts again from the timelines.", sep="\n"
        )
    else:
        print(f"The counts agree with the {verdict.hits:,} hits of {verdict.users:,} users.")
    return 1 if verdict.problems else 0


@app.command
def rebuild(*, given: Given = None) -> None:
    """Clean and count again from the timelines, with new settings if any are given. Workers wait meanwhile."""
    from pagetrail.store.redis_store import RedisStore
    from streamer import recount
    from streamer.pipeline import Pipeline

    settings = _settings(given)
    store = RedisStore(settings)
    if store.state().recorded.counting and not store.state().rebuilding:
        Pipeline(store, settings.without(COUNTING)).expire()
    recount.rebuild(store, settings)
    output.say("Rebuilt the counts.")
    _learn(store, settings)


@app.command
def forget(*users: Annotated[str, Parameter(name="USER")], json: bool = False, given: Given = None) -> None:
    """Erase users' hits and all that was derived from them, and refuse those hits for good.

    Args:
        users: Their ids.
        json: Print JSON.
    """
    from pagetrail.store.redis_store import RedisStore
    from streamer import telling

    if not users:
        raise PagetrailError("Name the user to forget.")
    settings = _settings(given)
    hits = telling.forget(RedisStore(settings), settings, users)
    if json:
        output.print_json({"users": len(set(users)), "hits": hits})
    else:
        who = output.printable(users[0]) if len(users) == 1 else f"{len(set(users)):,} users"
        print(f"Forgot {who}, who had {f'{hits:,}' if hits else 'no'} stored hits.")


@app.command
def merge(visitor: str, user: str, /, *, given: Given = None) -> None:
    """Count an anonymous visitor's hits, past and future, as those of a user.

    Args:
        visitor: The anonymous id.
        user: The id that they have logged in with.
    """
    from pagetrail.store.redis_store import RedisStore
    from streamer import telling

    settings = _settings(given)
    telling.merge(RedisStore(settings), settings, visitor, user)
    output.say(f"Merged {visitor} into {user}.")


@app.command
def backup(file: str = "-", /, *, given: Given = None) -> None:
    """Save all of the site that cannot be derived. Workers wait meanwhile.

    Args:
        file: Where to. - is standard output.
    """
    from pagetrail.store.redis_store import RedisStore
    from streamer import backups

    if file == "-" and sys.stdout.isatty():
        raise PagetrailError("Name a file for the backup, or pipe it somewhere.")
    settings = _settings(given)
    hits = backups.backup(RedisStore(settings), settings, file)
    output.say(f"Saved {hits:,} hits of {settings.site}.")


@app.command
def restore(file: str = "-", /, *, without_kafka: bool = False, given: Given = None) -> None:
    """Add a backup to the site, and end with a model and lists.

    Args:
        file: The backup. - is standard input.
        without_kafka: Do not ask Kafka who was forgotten after the backup was made.
    """
    from pagetrail.store.redis_store import RedisStore
    from streamer import backups

    if file == "-" and sys.stdin.isatty():
        raise PagetrailError("Name the backup to restore, or pipe it in.")
    settings = _settings(given)
    store = RedisStore(settings)
    store.check_server()
    output.say(f"Restored a backup of {backups.restore(store, settings, file, without_kafka):,} hits.")
    _learn(store, settings)


def _learn(store: "RedisStore", settings: Settings) -> None:
    from streamer import loading, trigger

    if store.state().hits_added:
        output.say(f"The model has {trigger.describe(loading.load([], store, settings))}.")


app.command(
    "streamer.dead_letter_commands:app",
    name="dead-letters",
    help="Show the messages that workers rejected, or replay them.",
)


def main() -> None:
    output.start_logging("streamer")
    cast(TextIOWrapper, sys.stdout).reconfigure(errors="backslashreplace")
    # So that leases are given up and private servers end.
    signal.signal(signal.SIGTERM, lambda number, frame: sys.exit(128 + number))
    try:
        app(print_error=False, exit_on_error=False)
    except (CycloptsError, PagetrailError) as error:
        output.say(f"pagetrail: {complaint(error) if isinstance(error, CycloptsError) else error}")
        sys.exit(1)
    except BrokenPipeError:
        # The reader, such as `head`, has all that it wants. Python would complain again as it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
