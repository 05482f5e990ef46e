"""Agreeing with a store on a site's settings."""

import orjson

from pagetrail.errors import PagetrailError
from pagetrail.settings import COUNTING, SHOWING, Settings
from pagetrail.store.base import SiteState, Store


def with_recorded(settings: Settings, state: SiteState) -> Settings:
    """The settings, filled in from those that the site recorded."""
    return settings.over(orjson.loads(state.counting or b"{}") | orjson.loads(state.showing or b"{}"))


def agreed(settings: Settings, state: SiteState) -> Settings:
    """Like `with_recorded`, but refuses settings that the stored counts were not made with."""
    settings = with_recorded(settings, state)
    for name, recorded in orjson.loads(state.counting or b"{}").items():
        if getattr(settings, name) != recorded:
            raise PagetrailError(
                f"{name} is {getattr(settings, name)} here, but the counts in Redis were made with {recorded}. "
                "Leave the setting out, or run `pagetrail rebuild` with it."
            )
    return settings


def open_for_writing(store: Store, settings: Settings) -> Settings:
    """Record the settings for the site's other processes. Returns those to work with, which follow later changes."""
    state = store.state()
    wanted = agreed(settings, state)
    if not state.counting or wanted.to_json(SHOWING) != state.showing:
        store.record_settings(wanted.to_json(COUNTING), wanted.to_json(SHOWING))
        # Any list may hold a page that is no longer to be shown.
        store.mark_pages(list(store.page_hits()))
        for users in store.scan_users():
            store.mark_stale(users)
    # Read again, in case another process was first to create the site.
    return agreed(settings.without(SHOWING), store.state())
