"""The commands that check, mend, erase and save a site."""

import sys
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

from pagetrail.errors import PagetrailError
from pagetrail.settings import COUNTING, Settings
from streamer import output
from streamer.commands.options import Given, settings_of

if TYPE_CHECKING:
    from pagetrail.store.redis_store import RedisStore


def verify(*, json: bool = False, given: Given = None) -> int:
    """Count again from the timelines, and exit with 1 if the stored counts differ. Workers wait meanwhile.

    Args:
        json: Print JSON.
    """
    from pagetrail.store.redis_store import RedisStore
    from streamer.operations import recount

    settings = settings_of(given)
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


def rebuild(*, given: Given = None) -> None:
    """Clean and count again from the timelines, with new settings if any are given. Workers wait meanwhile."""
    from pagetrail.core.addresses import AddressKey
    from pagetrail.store.redis_store import RedisStore
    from pagetrail.store.secrets import add_fingerprints
    from streamer.operations import recount
    from streamer.writing.pipeline import Pipeline

    settings = settings_of(given)
    store = RedisStore(settings)
    if store.state().recorded.counting and not store.state().rebuilding:
        Pipeline(store, settings.without(COUNTING)).expire()
    recount.rebuild(store, settings)
    if settings.address_secret:
        add_fingerprints(store, [AddressKey(settings.address_secret).fingerprint])
    output.say("Rebuilt the counts.")
    _learn(store, settings)


def forget(*users: Annotated[str, Parameter(name="USER")], json: bool = False, given: Given = None) -> None:
    """Erase users' hits and all that was derived from them, and refuse those hits for good.

    Args:
        users: Their ids.
        json: Print JSON.
    """
    from pagetrail.store.redis_store import RedisStore
    from streamer.operations import telling

    if not users:
        raise PagetrailError("Name the user to forget.")
    settings = settings_of(given)
    hits = telling.forget(RedisStore(settings), settings, users)
    if json:
        output.print_json({"users": len(set(users)), "hits": hits})
    else:
        who = output.printable(users[0]) if len(users) == 1 else f"{len(set(users)):,} users"
        print(f"Forgot {who}, who had {f'{hits:,}' if hits else 'no'} stored hits.")


def merge(visitor: str, user: str, /, *, given: Given = None) -> None:
    """Count an anonymous visitor's hits, past and future, as those of a user.

    Args:
        visitor: The anonymous id.
        user: The id that they have logged in with.
    """
    from pagetrail.store.redis_store import RedisStore
    from streamer.operations import telling

    settings = settings_of(given)
    telling.merge(RedisStore(settings), settings, visitor, user)
    output.say(f"Merged {visitor} into {user}.")


def backup(file: str = "-", /, *, given: Given = None) -> None:
    """Save all of the site that cannot be derived. Workers wait meanwhile.

    Args:
        file: Where to. - is standard output.
    """
    from pagetrail.store.redis_store import RedisStore
    from streamer.operations import backups

    if file == "-" and sys.stdout.isatty():
        raise PagetrailError("Name a file for the backup, or pipe it somewhere.")
    settings = settings_of(given)
    hits = backups.backup(RedisStore(settings), settings, file)
    output.say(f"Saved {hits:,} hits of {settings.site}.")


def restore(file: str = "-", /, *, without_kafka: bool = False, given: Given = None) -> None:
    """Add a backup to the site, and end with a model and lists.

    Args:
        file: The backup. - is standard input.
        without_kafka: Do not ask Kafka who was forgotten after the backup was made.
    """
    from pagetrail.store.redis_store import RedisStore
    from streamer.operations import backups

    if file == "-" and sys.stdin.isatty():
        raise PagetrailError("Name the backup to restore, or pipe it in.")
    settings = settings_of(given)
    store = RedisStore(settings)
    store.check_server()
    hits = backups.restore(store, settings, file, without_kafka)
    output.say(f"Restored a backup of {hits:,} hits. The site {settings.site} now has {store.state().hits:,}.")
    _learn(store, settings)


def _learn(store: "RedisStore", settings: Settings) -> None:
    from streamer import trigger
    from streamer.intake import loading

    if store.state().hits_added:
        output.say(f"The model has {trigger.describe(loading.load([], store, settings))}.")
