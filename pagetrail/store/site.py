"""Agreeing with a store on a site's settings."""

import orjson

from pagetrail import clock
from pagetrail.errors import PagetrailError
from pagetrail.settings import COUNTING, KEEPING, SHOWING, Settings
from pagetrail.store.base import Recorded, SiteState, Store


def values_of(recorded: Recorded) -> dict[str, object]:
    groups = recorded.counting, recorded.showing, recorded.keeping
    return {name: value for group in groups for name, value in orjson.loads(group or b"{}").items()}


def record(store: Store, settings: Settings, changed_ms: int) -> None:
    counting, showing, keeping = map(settings.to_json, (COUNTING, SHOWING, KEEPING))
    store.record_settings(Recorded(counting, showing, keeping, changed_ms))


def with_recorded(settings: Settings, state: SiteState) -> Settings:
    """The settings, filled in from those that the site recorded."""
    return settings.over(values_of(state.recorded))


def agreed(settings: Settings, state: SiteState, names: frozenset[str] = COUNTING) -> Settings:
    """Like `with_recorded`, but refuses settings that the stored counts were not made with."""
    settings = with_recorded(settings, state)
    for name, recorded in values_of(state.recorded).items():
        if name in names and (given := settings.model_dump(mode="json", include={name})[name]) != recorded:
            way = "restore a backup into an empty site" if name == "shards" else "run `pagetrail rebuild`"
            raise PagetrailError(
                f"{name} is {given} here, but the counts in Redis were made with {recorded}. "
                f"Leave the setting out, or {way} with it."
            )
    return settings


def open_for_writing(store: Store, settings: Settings) -> Settings:
    """Record the settings for the site's other processes. Returns those to work with, which follow later changes."""
    state = store.state()
    wanted, unchanged = agreed(settings, state), with_recorded(Settings(), state)
    # Mere defaults count as older than any choice, so that they do not displace one after Redis has lost it.
    changed_ms = max(state.recorded.changed_ms, 1)
    if wanted.to_json(SHOWING | KEEPING) != unchanged.to_json(SHOWING | KEEPING):
        changed_ms = max(changed_ms + 1, clock.now_ms())
    record(store, wanted, changed_ms)
    # Read again, in case another process was first to create the site.
    return agreed(settings.without(SHOWING | KEEPING), store.state())


def mark_every_list(store: Store) -> None:
    for shard in store.shards:
        store.mark_pages(list(shard.page_hits()))
    mark_every_user(store)


def mark_every_user(store: Store) -> None:
    for shard in store.shards:
        for users in shard.scan_users():
            shard.mark_users("stale", users)
