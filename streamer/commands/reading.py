"""The commands that only read."""

from collections.abc import Callable, Sequence
from typing import Annotated, Literal, Protocol

from cyclopts import Parameter

from pagetrail.client.requests import Options, requests_of
from pagetrail.core.categories import PAGE_LEVEL, depth_of
from pagetrail.core.recommendation import Cluster, Method, Recommendation, Request
from pagetrail.errors import PagetrailError
from streamer import output
from streamer.commands.options import Catalogues, Given, InFiles, Level, Positive, Rejects, Source, settings_of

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
    "pitfalls",
    "groups",
    "categories",
    "catalogue",
]


class Site(Protocol):
    """In Redis, or made from files."""

    def recommend(self, requests: Sequence[Request]) -> list[list[Recommendation]]: ...

    def clusters(self, request: Request) -> list[Cluster]: ...

    def titles(self, pages: Sequence[str]) -> list[str | None]: ...


def recommend(
    *users: Annotated[str, Parameter(name="USER")],
    page: list[str] | None = None,
    n: Annotated[int | None, Parameter(name="-n"), Positive] = None,
    method: Method | None = None,
    prefix: str = "",
    category: str = "",
    without: list[str] | None = None,
    include_visited: bool = False,
    level: Level = PAGE_LEVEL,
    clusters: bool = False,
    explain: bool = False,
    file: InFiles = None,
    catalogue: Catalogues = None,
    rejects: Rejects = None,
    json: bool = False,
    given: Given = None,
) -> None:
    """Show the list for a user, for pages just visited, for both, or for anyone.

    Args:
        users: A user's id, or those of many.
        page: A page just visited. Repeat it for several, the latest last.
        n: How many pages to show.
        method: Rank by one method alone. The default is blend.
        prefix: Show only pages that start with this.
        category: Show only pages in this category, of any level.
        without: Leave this page out. Repeat it for several.
        include_visited: Also show visited pages, except the latest.
        clusters: Show the clusters that the user's neighbours agree on, or nothing if they are unsure.
        explain: Name the visited page or the cluster behind each entry.
        json: Print JSON.
    """
    settings, source = settings_of(given), Source.of(file, rejects, catalogue)
    if clusters and (level != PAGE_LEVEL or method not in (None, "blend", "neighbours") or users[1:]):
        raise PagetrailError(
            "--clusters is the answer of one user's neighbours, for pages. Leave out --method and --level."
        )
    options = Options(pages=page or (), n=n, method=method, level=level, explain=explain, prefix=prefix)
    options |= Options(category=category, without=without or (), include_visited=include_visited)
    requests = requests_of(users or [None], options, settings.ab_test)
    if file:
        from streamer.offline import OfflineRecommender

        depth_of(level, settings.levels)
        site: Site = OfflineRecommender(source, settings)
    else:
        from pagetrail.client.answering import Answerer
        from pagetrail.store.redis_store import RedisStore

        store = RedisStore(settings)
        site = Answerer(store, settings)
        if not store.state().hits_added:
            output.say(f"Redis at {store.redis.address} has no hits of a site named {settings.site}.")
    if clusters:
        _show_clusters(site.clusters(*requests), site.titles, json)
    else:
        _show_pages(users, site.recommend(requests), json)


def _show_pages(users: Sequence[str], lists: list[list[Recommendation]], json: bool) -> None:
    if json:
        bodies = [{"items": [item._asdict() for item in items]} for items in lists]
        results = [{"user": user, **body} for user, body in zip(users, bodies)]
        output.print_json({"results": results} if users[1:] else bodies[0])
        return
    for row, items in enumerate(lists):
        if users[1:]:
            print("\n" * bool(row) + f"For {output.printable(users[row])}")
        output.print_recommendations(items)


def _show_clusters(clusters: list[Cluster], titles: Callable[[list[str]], list[str | None]], json: bool) -> None:
    """In JSON, a cluster's most visited page stands for it, so that any reader of a list can read this one."""
    if not json:
        output.print_clusters(clusters)
        return
    items = [
        Recommendation(pages[0], share, "neighbours", f"cluster {cluster}", title)._asdict()
        | {"cluster": cluster, "pages": pages}
        for (cluster, share, pages), title in zip(clusters, titles([each.pages[0] for each in clusters]))
    ]
    output.print_json({"items": items})


def export(
    kind: Kind,
    /,
    *,
    format: Literal["csv", "jsonl"] = "csv",
    level: Level = PAGE_LEVEL,
    titles: bool = False,
    file: InFiles = None,
    catalogue: Catalogues = None,
    rejects: Rejects = None,
    json: bool = False,
    given: Given = None,
) -> None:
    """Print one of the site's tables.

    Args:
        kind: Which table.
        format: How to print it.
        titles: For `related`: add the titles of each list's pages.
        json: The same as --format jsonl.
    """
    settings, show = settings_of(given), output.print_json_lines if json or format == "jsonl" else output.print_csv
    if level != PAGE_LEVEL and kind != "rules":
        raise PagetrailError("Only `export rules` takes --level. `export categories` gives each page's.")
    if titles and kind != "related":
        raise PagetrailError("Only `export related` takes --titles. `export catalogue` gives each page's.")
    name = "related with titles" if titles else kind
    if (source := Source.of(file, rejects, catalogue)).files:
        from streamer import offline

        show(*offline.export(name, level, source, settings))
        return
    from batch.exports import EXPORTS, rows_of
    from pagetrail.store.redis_store import RedisStore
    from pagetrail.store.site import agreed

    store = RedisStore(settings)
    show(EXPORTS[name].fields, rows_of(name, level, store, agreed(settings, store.state())))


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
