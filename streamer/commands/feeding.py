"""The commands that take hits in, and learn from them."""

from typing import Annotated

from cyclopts import Parameter

from streamer import output
from streamer.commands.options import Given, settings_of

Paths = Annotated[str, Parameter(name="FILE", allow_leading_hyphen=False)]


def demo(*files: Paths, json: bool = False, given: Given = None) -> None:
    """Run the whole pipeline on files or on a synthetic site, with no server to set up.

    Args:
        files: CSV or JSON Lines, with user, page and time.
        json: Print JSON.
    """
    from streamer.demo import run_demo

    examples = run_demo(files, settings_of(given))
    if json:
        lists = [{"heading": heading, "items": [item._asdict() for item in items]} for heading, items in examples]
        output.print_json({"examples": lists})
        return
    for heading, items in examples:
        print(f"\n{output.printable(heading)}")
        output.print_recommendations(items)


def publish(*files: Paths, given: Given = None) -> None:
    """Send hits from files to Kafka.

    Args:
        files: CSV or JSON Lines, with user, page and time. - is standard input.
    """
    from pagetrail.readers.columns import Cleaner
    from streamer import loading

    settings, source = settings_of(given), loading.Files(files)
    loading.publish(source.read(Cleaner.for_publishing(settings)), settings)
    output.say(f"Published {source} to {settings.topic}.")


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

    settings, source = settings_of(given), loading.Files(files)
    store = RedisStore(settings)
    store.check_server()
    job = loading.load(source.read(Cleaner.for_storing(agreed(settings, store.state()))), store, settings)
    store.end_chain()
    output.say(f"Imported {source}. The model has {describe(job)}.")


def worker(*, until_idle: bool = False, given: Given = None) -> None:
    """Consume hits from Kafka, keep the lists fresh, and trigger batch jobs.

    Args:
        until_idle: Exit once the backlog is committed and its lists are written.
    """
    import asyncio

    from streamer.service.app import run_worker

    asyncio.run(run_worker(settings_of(given), until_idle))


def batch(*, watch: bool = False, json: bool = False, given: Given = None) -> None:
    """Learn clusters, neighbours and rules now, and bring the lists up to date.

    Args:
        watch: Instead, stay and run the jobs that workers trigger.
        json: Print JSON.
    """
    from pagetrail.store.redis_store import RedisStore
    from streamer import loading, trigger

    settings = settings_of(given)
    if watch:
        trigger.watch(RedisStore(settings), settings)
    job = loading.load([], RedisStore(settings), settings)
    if json:
        output.print_json(job._asdict())
    else:
        print(f"The model has {trigger.describe(job)}.")
