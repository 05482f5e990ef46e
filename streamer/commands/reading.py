"""The commands that only read."""

from typing import Annotated, Literal

from cyclopts import Parameter, validators

from pagetrail.core.recommendation import Method
from streamer import output
from streamer.commands.options import Given, InFiles, Rejects, settings_of

Kind = Literal[
    "hits",
    "sessions",
    "crawlers",
    "pages",
    "pairs",
    "clusters",
    "sequences",
    "neighbours",
    "rules",
    "related",
    "catalogue",
]


def recommend(
    user: str | None = None,
    /,
    *,
    page: list[str] | None = None,
    n: Annotated[int | None, Parameter(name="-n", validator=validators.Number(gte=1))] = None,
    method: Method = "blend",
    prefix: str = "",
    explain: bool = False,
    file: InFiles = None,
    rejects: Rejects = None,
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
    settings = settings_of(given)
    if file:
        from streamer import offline
        from streamer.intake.files import Files

        items = offline.recommend(Files(file, rejects), settings, user, page or (), n, method, prefix)
    else:
        from pagetrail import Recommender

        with Recommender(**settings.model_dump(exclude_unset=True)) as recommender:
            items = recommender.recommend(user, pages=page or (), n=n, method=method, prefix=prefix, explain=explain)
    if json:
        output.print_json({"items": [item._asdict() for item in items]})
    else:
        output.print_recommendations(items)


def export(
    kind: Kind,
    /,
    *,
    format: Literal["csv", "jsonl"] = "csv",
    file: InFiles = None,
    rejects: Rejects = None,
    json: bool = False,
    given: Given = None,
) -> None:
    """Print one of the site's tables.

    Args:
        kind: Which table.
        format: How to print it.
        json: The same as --format jsonl.
    """
    settings, show = settings_of(given), output.print_json_lines if json or format == "jsonl" else output.print_csv
    if file:
        from streamer import offline
        from streamer.intake.files import Files

        show(*offline.export(kind, Files(file, rejects), settings))
        return
    from batch.exports import EXPORTS
    from pagetrail.store.redis_store import RedisStore
    from pagetrail.store.site import agreed

    store = RedisStore(settings)
    show(EXPORTS[kind].fields, EXPORTS[kind].rows(store, agreed(settings, store.state())))


def status(*, json: bool = False, given: Given = None) -> None:
    """Show what the site holds, its lag, its model, its rejects, and its memory.

    Args:
        json: Print JSON.
    """
    from pagetrail.store.redis_store import RedisStore
    from streamer.operations.status import in_words, site_status

    settings = settings_of(given)
    facts = site_status(RedisStore(settings), settings)
    if json:
        output.print_json(facts)
    else:
        output.print_table(
            ["", ""],
            ([name.removesuffix("_bytes").replace("_", " "), in_words(name, value)] for name, value in facts.items()),
        )
