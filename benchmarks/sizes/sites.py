"""The sites, and what is asked about each."""

from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from pagetrail.core.arrays import grouped
from streamer.synthetic.news import Shape, synthetic_hits

USUAL_HITS, CASES = 300_000, 1000


def news(hits):
    return synthetic_hits(Shape(hits=hits, users=hits // 10, pages=max(hits // 100, 500)))


def one_user():
    """Nine hits in ten are one user's."""
    hits = news(USUAL_HITS)
    return replace(hits, user=hits.user * (np.arange(len(hits)) % 10 == 0)).take(np.arange(len(hits)))


def pages_seen_once():
    """Between the usual hits come a million more, each on a page of its own."""
    hits, more = news(USUAL_HITS), np.arange(1_000_000)
    turn, after = np.divmod(more, len(hits))
    user, page = np.append(hits.user, hits.user[after]), np.append(hits.page, len(hits.pages) + more)
    pages, time = (
        [*hits.pages, *map("/once/{}".format, more)],
        np.append(hits.time, hits.time[after] + 4000 * (turn + 1)),
    )
    return replace(hits, pages=pages, user=user, page=page, time=time, status=0 * time).take(np.argsort(time))


def long_sessions():
    """Each user has three sessions of about 3,000 hits."""
    hits = news(USUAL_HITS)
    step, user = np.divmod(np.arange(len(hits)), len(hits) // 9000 + 1)
    time = hits.time[0] + step * 30_000 + step // 3000 * 3_600_000 + user
    return replace(hits, user=user, time=time).take(np.arange(len(hits)))


SITES = {
    "small": lambda: news(USUAL_HITS // 10),
    "usual": lambda: news(USUAL_HITS),
    "tenfold": lambda: news(USUAL_HITS * 10),
    "one-user": one_user,
    "seen-once": pages_seen_once,
    "long-sessions": long_sessions,
}


class Site(NamedTuple):
    folder: Path
    """With hits.csv and catalogue.csv."""
    users: list[str]
    """Those of random hits, so the more active are asked about more often."""
    trails: list[list[str]]
    """Three hits in a row."""
    busiest_user: str
    busiest_page: str


def written(hits, folder):
    users, pages = np.array(hits.users, object), np.array(hits.pages, object)
    with (folder / "hits.csv").open("w") as file:
        file.write("user,page,time\n")
        file.writelines(map("{},{},{}\n".format, users[hits.user], pages[hits.page], hits.time.tolist()))
    popular = pages[np.argsort(-np.bincount(hits.page))]
    titled = (f"{page},The title of {page}\n" for page in popular[: len(hits) // 100])
    (folder / "catalogue.csv").write_text("".join(["page,title\n", *titled]))
    drawn = np.random.default_rng(0).integers(len(hits) - 2, size=CASES)
    trails = pages[hits.page[grouped(hits.user, len(users)).values[drawn[:, None] + np.arange(3)]]].tolist()
    return Site(folder, users[hits.user[drawn]].tolist(), trails, users[np.bincount(hits.user).argmax()], popular[0])
