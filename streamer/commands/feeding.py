"""The commands that take hits in, and learn from them."""

import sys
from typing import Annotated

from cyclopts import Parameter

from pagetrail.errors import PagetrailError
from streamer import output
from streamer.commands.options import Given, Rejects, settings_of

Paths = Annotated[str, Parameter(name="FILE", allow_leading_hyphen=False)]


def demo(*files: Paths, rejects: Rejects = None, json: bool = False, given: Given = None) -> None:
    """Run the whole pipeline on files or on a synthetic site. On a terminal it ends on the live dashboard.

    Args:
        files: Logs of a web server, or CSV, JSON Lines or Parquet with a user, a page and a time.
        json: Print JSON.
    """
    from streamer.demo.examples import demo_site
    from streamer.intake.files import Files

    stays = sys.stdout.isatty() and not json
    with demo_site(Files(files, rejects) if files else None, settings_of(given), ends_now=stays) as site:
        if json:
            lists = [
                {"heading": heading, "items": [item._asdict() for item in items]} for heading, items in site.examples
            ]
            output.print_json({"examples": lists})
            return
        for heading, items in site.examples:
            print(f"\n{output.printable(heading)}")
            output.print_recommendations(items)
        if stays:
            from streamer.demo.server import serve_demo

            serve_demo(site)


def publish(
    *files: Paths,
    follow: bool = False,
    synthetic: bool = False,
    rejects: Rejects = None,
    json: bool = False,
    given: Given = None,
) -> None:
    """Send hits from files to Kafka.

    Args:
        files: Logs of a web server, or CSV, JSON Lines or Parquet with a user, a page and a time. - is standard input.
        follow: Go on with the lines that are added, also after a file is rotated.
        synthetic: In place of files, send the demo's synthetic site, and then go on with its traffic.
        json: Print the summary as JSON.
    """
    from pagetrail.readers.cleaning import Cleaner
    from streamer.intake import following, loading, reporting
    from streamer.intake.files import Files

    if synthetic:
        from streamer.synthetic.traffic import publish_synthetic

        if files:
            raise PagetrailError("--synthetic takes no files.")
        publish_synthetic(settings_of(given))
    settings, source = settings_of(given), Files(files, rejects)
    cleaner = Cleaner(settings, publishing=True)
    with reporting.reported(source.summary, show=reporting.as_json if json else reporting.as_result):
        if follow:
            loading.publish(following.follow(source, cleaner), settings, waits=True)
        else:
            loading.publish(source.read(cleaner), settings, source.share_done)
    output.say(f"Published {source.summary.hits:,} hits to {settings.topic}.")


def import_(*files: Paths, rejects: Rejects = None, json: bool = False, given: Given = None) -> None:
    """Put hits from files into Redis without Kafka, and end with a model and lists.

    Args:
        files: Logs of a web server, or CSV, JSON Lines or Parquet with a user, a page and a time. - is standard input.
        json: Print the summary as JSON.
    """
    from pagetrail.store.redis_store import RedisStore
    from streamer.intake import loading, reporting
    from streamer.intake.files import Files
    from streamer.intake.site_cleaner import site_cleaner
    from streamer.trigger import describe

    settings, source = settings_of(given), Files(files, rejects)
    store = RedisStore(settings)
    store.check_server()
    with reporting.reported(source.summary, store, reporting.as_json if json else reporting.as_result):
        job = loading.load(source.read(site_cleaner(store, settings)), store, settings, source.share_done)
    store.end_chain()
    output.say(f"Imported {source.summary.hits:,} hits. The model has {describe(job)}.")


def worker(*, until_idle: bool = False, dry_run: bool = False, json: bool = False, given: Given = None) -> None:
    """Consume hits from Kafka, keep the lists fresh, and trigger batch jobs.

    Args:
        until_idle: Exit once the backlog is committed and its lists are written.
        dry_run: Only show how the topic's newest messages would be read. It needs no Redis, and changes nothing.
        json: Print the dry run as JSON.
    """
    if dry_run:
        from streamer.commands import trying

        trying.dry_run(settings_of(given), json)
        return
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
    from streamer import trigger
    from streamer.intake import loading

    settings = settings_of(given)
    if watch:
        from streamer.monitoring.port import Monitor

        Monitor(settings, needs_kafka=False, is_started=True)
        trigger.watch(RedisStore(settings), settings)
    job = loading.load([], RedisStore(settings), settings)
    if json:
        output.print_json(job._asdict())
    else:
        print(f"The model has {trigger.describe(job)}.")
