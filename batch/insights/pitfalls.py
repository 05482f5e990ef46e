"""Pitfalls: paths of up to three pages that end in failure far more often than the site's norm."""

import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
from scipy.special import betainc

from batch.insights.failures import Failures, Kind, Trails, failures_in
from batch.insights.naming import FEWEST_VISITORS, may_be_named
from batch.insights.walks import LONG_STAY_SECONDS, Walks
from pagetrail.core.arrays import IdIndex, Ints, Mask, grouped, ranges
from pagetrail.settings import Settings

FEWEST_USERS = 5
TIMES_THE_ODDS, CHANCE = 4, 1e-4
# Going back to a hub, and to and fro between two much-read pages, is how people browse.
LEAST_RATE: dict[Kind, float] = {"error": 0.02, "return": 0.2, "loop": 0.3, "exit": 0.2}
MOST_PITFALLS, _MOST_SUSPECTS, _MOST_PATHS_TO_A_PAGE = 100, 200, 20
_STEPS_AHEAD, _LEAST_AGREEMENT = 10, 0.15
_PROBE = re.compile(r"/(wp-|\.|\w*admin|xmlrpc|cgi-bin|\w*login\.php)", re.IGNORECASE)
"""Scanners ask every site for these. Where they were never there, nobody was let down."""


class Pitfall(NamedTuple):
    path: list[str]
    failure: Kind
    visits: int
    failures: int
    rate: float
    norm: float
    cost: int
    """The failed visits beyond those that the norm would give."""
    came_from: list[str]
    """The pages that most of those were on before the path."""
    looked_for: str | None
    link_on: str
    """Where a link to that page belongs. On an error page, a redirect."""


class Tally(NamedTuple):
    visits: int
    failures: int
    users: int
    """Who failed."""

    def exceeds(self, rate: float) -> bool:
        """Beyond chance, by a binomial test in which one user's failures count as one."""
        if self.users < FEWEST_USERS:
            return False
        others = (self.visits - self.failures) * self.users / self.failures
        return bool(betainc(self.users, others + 1, rate) < CHANCE)


class Finding(NamedTuple):
    path: list[int]
    kind: Kind
    tally: Tally
    norm: float
    hits: Ints
    """At the end of the path."""
    failed: Ints
    """The first that failed of each visit."""

    @property
    def cost(self) -> int:
        return round(self.tally.failures - self.norm * self.tally.visits)


def find_pitfalls(walks: Walks, texts_of: Callable[[Ints], list[str]], settings: Settings) -> list[Pitfall]:
    """The costliest first."""
    trails = Trails(walks)
    texts = texts_of(trails.ids)
    named = may_be_named(texts, np.bincount(trails.users.distinct().values, minlength=len(texts)), settings)
    never_there = np.flatnonzero(named & (np.bincount(trails.page, ~trails.has_failed, len(texts)) == 0))
    named[never_there] = [not _PROBE.search(texts[page]) for page in never_there.tolist()]
    named = np.append(named, False)  # For -1.
    is_before_goal, reaches_goal = trails.goals_ahead(texts, settings.goals) if settings.goals else (None, None)
    findings = [each for failures in failures_in(trails, is_before_goal) for each in _findings(trails, failures, named)]
    usual = np.bincount(trails.visits.distinct().values, minlength=len(texts)) / max(trails.visits.height, 1)

    def pitfall(found: Finding) -> Pitfall:
        path, (visits, failures, _) = [texts[page] for page in found.path], found.tally
        if found.kind == "exit" and reaches_goal is not None:
            target = _favourite(trails, found.hits[reaches_goal[found.hits]], 1, found.path, named, usual)
        else:
            target = _favourite(trails, found.failed, _STEPS_AHEAD, found.path, named, usual)
        sources = trails.before(found.failed, len(found.path))
        sources, times = np.unique(sources[named[sources] & ~np.isin(sources, found.path)], return_counts=True)
        often = np.argsort(-times, kind="stable")[: min(3, np.count_nonzero(times >= max(failures / 10, 2)))]
        return Pitfall(
            *(path, found.kind, visits, failures, failures / visits, found.norm, found.cost),
            came_from=[texts[page] for page in sources[often].tolist()],
            looked_for=None if target is None else texts[target],
            link_on=path[-2:][0] if found.kind == "error" else path[-1],
        )

    return list(map(pitfall, _without_echoes(trails, findings)))


def _far_above(rate: float) -> float:
    return TIMES_THE_ODDS * rate / (1 + (TIMES_THE_ODDS - 1) * rate)


def _findings(trails: Trails, failures: Failures, named: Mask) -> Iterator[Finding]:
    if np.count_nonzero(failures.fails) < FEWEST_USERS:
        return
    # As for a path, a visit counts once for each page.
    failed_on, seen_on = (
        np.bincount(trails.visits.only(each).distinct().values, minlength=len(named))
        for each in (failures.fails, failures.could_fail)
    )
    norm = float(failed_on.sum() / seen_on.sum())
    # The likeliest suspects are the pages that fail most often, beyond half the norm.
    pages = np.flatnonzero(named & (failed_on >= FEWEST_USERS))
    pages = pages[np.argsort(norm / 2 * seen_on[pages] - failed_on[pages], kind="stable")[:_MOST_SUSPECTS]]
    is_suspect = np.zeros(len(named), bool)
    is_suspect[pages] = True
    hits = np.flatnonzero(is_suspect[trails.page] & failures.could_fail)
    by_page = grouped(trails.page[hits], len(named)).through(hits)
    for page in pages.tolist():
        yield from _paths_to(trails, failures, norm, named, by_page.row(page))


def _paths_to(trails: Trails, failures: Failures, norm: float, named: Mask, hits: Ints) -> Iterator[Finding]:
    """For the hits on one page. A longer path is named where it explains the failures better than its end does."""
    bar, fails = max(_far_above(norm), LEAST_RATE[failures.kind]), failures.fails[hits]
    pages = np.stack([trails.before(hits, steps) for steps in (2, 1, 0)])
    step = IdIndex(pages[1]).codes
    numbers = {0: np.zeros_like(step), 1: np.zeros_like(step), 2: step}
    numbers[3] = _numbered(pages[0], step)
    is_open = np.ones(len(hits), bool)

    def tally(which: Mask) -> Tally:
        failed = hits[which & fails]
        return Tally(*map(_different, (trails.visit[hits[which]], trails.visit[failed], trails.user[failed])))

    for length in 3, 2, 1:
        path, may = numbers[length], is_open & named[pages[-length:]].all(axis=0)
        if length == 3:
            may &= pages[0] != pages[2]  # Such a path is half a loop already.
        seen, failed = np.bincount(path, may), np.bincount(path, may & fails)
        # A visit may pass several times, and counts as failed if any of those did.
        likely = np.flatnonzero((failed >= FEWEST_USERS) & (failed >= bar / 2 * seen))
        for number in likely[np.argsort(bar * seen[likely] - failed[likely])[:_MOST_PATHS_TO_A_PAGE]].tolist():
            own = may & (path == number)
            if not (ours := tally(own)).exceeds(bar):
                continue
            first = own.argmax()
            rest = tally(is_open & ~own & (numbers[length - 1] == numbers[length - 1][first]))
            stands_out = (
                ours.exceeds(_far_above((rest.failures + 0.5) / (rest.visits + 1))) and rest.visits >= FEWEST_USERS
            )
            if length == 1 or stands_out or (length == 2 and ours.failures > rest.failures):
                is_open &= ~own
                lost = hits[own & fails]
                lost = lost[np.diff(trails.visit[lost], prepend=-1) > 0]
                yield Finding(pages[-length:, first].tolist(), failures.kind, ours, norm, hits[own], lost)


def _numbered(pages: Ints, paths: Ints) -> Ints:
    """Of the paths with these pages before them."""
    return IdIndex((pages << 32) + (pages * 0x9E3779B1 + paths & 2**32 - 1)).codes


def _different(in_order: np.ndarray) -> int:
    return int(np.count_nonzero(np.diff(in_order, prepend=-1)))


def _without_echoes(trails: Trails, findings: list[Finding]) -> list[Finding]:
    """One trouble can show in several ways, such as each step of a loop. The costliest stands for the others."""
    kept: list[Finding] = []
    for found in sorted(findings, key=lambda each: -each.cost):
        near = [trails.visit[each.failed] for each in kept if set(each.path) & set(found.path)]
        if not near or np.isin(trails.visit[found.failed], np.concatenate(near)).mean() < 0.6:
            kept.append(found)
        if len(kept) == MOST_PITFALLS:
            break
    return kept


def _favourite(trails: Trails, hits: Ints, steps: int, path: list[int], named: Mask, usual: np.ndarray) -> int | None:
    """The page on which most of these visits then stayed, if that is well more than visits usually do."""
    ends = trails.visits.starts[trails.visit[hits] + 1]
    ahead = ranges(hits + 1, np.minimum(hits + 1 + steps, ends))
    pages, came_from = trails.page[ahead.values], trails.before(hits, 1)[ahead.owners]
    ahead = ahead.only(named[pages] & ~np.isin(pages, path) & (pages != came_from) & ~trails.has_failed[ahead.values])
    firsts = ahead.values[ahead.through(trails.page).firsts()]
    stays = np.bincount(trails.page[firsts], trails.stay_seconds[firsts] / LONG_STAY_SECONDS, len(usual))
    users = trails.user[firsts[trails.page[firsts] == (best := int(np.argmax(stays / (1 + usual))))]]
    share = len(users) / max(int(np.count_nonzero(ahead.lengths)), 1)
    is_telling = share >= max(_LEAST_AGREEMENT, min(2 * usual[best], 0.5))
    return best if is_telling and _different(users) >= FEWEST_VISITORS else None
