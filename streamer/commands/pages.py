"""The commands of the page catalogue."""

from collections.abc import Callable, Collection, Mapping
from functools import partial
from math import isinf
from typing import Annotated

from cyclopts import App, Parameter

from pagetrail.clock import now_ms
from pagetrail.core.catalogue import Changes, Entry, is_hide, page_of
from pagetrail.core.hits import page_ids
from pagetrail.core.privacy import Privacy
from pagetrail.errors import BadHit, PagetrailError
from pagetrail.readers.catalogue.entries import EntryCleaner
from pagetrail.readers.catalogue.sources import read_sources
from pagetrail.settings import Settings
from pagetrail.store.records import page_texts
from pagetrail.store.redis_store import RedisStore
from pagetrail.store.site import agreed
from streamer import output
from streamer.commands.options import Given, settings_of
from streamer.operations import catalogue_plans
from streamer.operations.cataloguing import change_catalogue

app = App(name="pages")
Pages = Annotated[str, Parameter(name="PAGE")]


@app.command
def load(
    *files: Annotated[str, Parameter(name="FILE")],
    base_url: str = "",
    prune: bool = False,
    json: bool = False,
    given: Given = None,
) -> None:
    """Add pages to the catalogue, or update them. What a source does not give stays as it is.

    Args:
        files: CSV, JSON Lines, a sitemap, a sitemap index or a folder of built HTML. - is standard input.
        base_url: Where a folder of HTML is served, such as https://example.com/docs or /docs.
        prune: Remove the entries that these sources lack, unless they are hidden or have an expiry.
        json: Print JSON.
    """
    store, settings = _site(given)
    store.check_server()
    store.check_room()
    with output.progress("Reading"):
        patches, faults, skipped = read_sources(files, settings, base_url)
    for fault in faults:
        output.say(fault)
    if prune and skipped:
        raise PagetrailError("Nothing was loaded, since --prune would remove the entries that were skipped. Mend them.")
    changes = change_catalogue(store, settings, partial(catalogue_plans.loading, patches, prune))
    removed = sum(entry is None and not is_hide(key) for key, entry in changes.items())
    counts = {"pages": len(patches), "changed": len(set(map(page_of, changes))) - removed, "removed": removed}
    counts |= {"skipped": skipped, "private": _warn_of_private(patches, settings)}
    if json:
        output.print_json(counts)
    else:
        details = ", ".join(f"{name} {counts[name]:,}" for name in ("changed", "removed", "skipped"))
        print(f"Loaded {len(patches):,} pages ({details}).")


@app.command
def hide(*pages: Pages, given: Given = None) -> None:
    """Take pages out of every list, and keep them out until `pages show`.

    Args:
        pages: Paths, URLs or ids.
    """
    _change(pages, given, catalogue_plans.hiding, "Hid {}.", "{} was hidden already.")


@app.command
def show(*pages: Pages, given: Given = None) -> None:
    """Let pages that are hidden or have expired into lists again.

    Args:
        pages: Paths, URLs or ids.
    """
    plan = partial(catalogue_plans.showing, now_ms())
    _warn_of_private(*_change(pages, given, plan, "{} is no longer hidden.", "{} was not hidden."))


@app.command
def remove(*pages: Pages, given: Given = None) -> None:
    """Drop all that the catalogue says about pages, so that they are treated as any other. This does not hide them.

    Args:
        pages: Paths, URLs or ids.
    """
    _change(pages, given, catalogue_plans.removing, "Removed the entry of {}.", "{} had no entry.")


def _site(given: Given) -> tuple[RedisStore, Settings]:
    settings = settings_of(given)
    store = RedisStore(settings)
    return store, agreed(settings, store.state())


def _change(
    typed: Collection[str],
    given: Given,
    plan: Callable[[Collection[str], Mapping[str, Entry]], Changes],
    done: str,
    needless: str,
) -> tuple[list[str], Settings]:
    if not typed:
        raise PagetrailError("Name at least one page.")
    store, settings = _site(given)
    try:
        pages = list(dict.fromkeys(map(EntryCleaner(settings).page, typed)))
    except BadHit as fault:
        raise PagetrailError(f"Nothing was changed: a {fault}.") from None
    if not (state := store.state()).recorded.counting and not state.catalogue.version:
        output.say(f"Redis at {store.redis.address} has no site named {settings.site} yet. This applies once it has.")
    changed = set(map(page_of, change_catalogue(store, settings, partial(plan, pages))))
    for page, text in zip(pages, page_texts(store, page_ids(pages))):
        unseen = "" if text else " It has no hits, so check its spelling."
        print(output.printable((done if page in changed else needless).format(page)) + unseen)
    return pages, settings


def _warn_of_private(pages: Collection[str], settings: Settings) -> int:
    privacy = Privacy(settings.private_pages, settings.min_visitors)
    private = [page for page in pages if isinf(privacy.visitors_needed(page))]
    if private:
        which = f"{private[0]} and {len(private) - 1:,} more" if private[1:] else private[0]
        output.say(f"private_pages keeps {which} out of lists, whatever the catalogue says.")
    return len(private)
