"""Each command once, as a process, from its start to its exit."""

from typing import get_args

from benchmarks.processes import COMMAND, measured
from pagetrail.store.redis_store import RedisStore
from streamer.commands.reading import Kind


def time_commands(site, settings):
    """It leaves the site in Redis."""
    run, hits, backup = _runner(settings), site.folder / "hits.csv", site.folder / "backup"
    wipe = RedisStore(settings).redis.call
    yield run("--help")
    yield run("script")
    yield run("demo", hits, name="demo FILE")
    yield run("import", hits, name="import")
    yield run("backup", backup, name="backup")
    wipe("FLUSHALL")
    yield run("restore", backup, name="restore")
    wipe("FLUSHALL")
    yield run("publish", hits, name="publish")
    yield run("worker", "--dry-run")
    yield run("worker", "--until-idle")
    for command in "batch", "verify", "rebuild", "status", "feedback", "dead-letters":
        yield run(command)
    yield run("dead-letters", "replay")
    yield run("pages", "load", site.folder / "catalogue.csv", name="pages load")
    yield run("recommend", site.busiest_user, name="recommend USER")
    yield run("recommend", site.busiest_user, "--explain", name="recommend USER --explain")
    for kind in get_args(Kind):
        yield run("export", kind)
    yield run("report", "--output", site.folder / "report.html", name="report")
    for protocol in "all-but-one", "last-sessions", "next-page":
        yield run("evaluate", protocol)
    yield run("tune", "--out", site.folder / "tuned.toml", name="tune")


def time_removals(site, settings):
    run = _runner(settings)
    for change in "hide", "show", "remove":
        yield run("pages", change, site.busiest_page, name=f"pages {change}")
    yield run("merge", site.busiest_user, "another", name="merge")
    yield run("forget", "another", name="forget")


def _runner(settings):
    def run(*arguments, name=""):
        return f"`{name or ' '.join(arguments)}`", *measured([*COMMAND, *arguments], settings)

    return run
