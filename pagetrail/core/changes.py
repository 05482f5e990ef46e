"""What it does to the counts when timelines change: everything after, less everything before."""

from typing import NamedTuple

import numpy as np

from pagetrail.core.arrays import IdIndex, Ints, Rows, lean_kernel, ranges
from pagetrail.core.buckets import bucket_of
from pagetrail.core.counts import NO_COUNTS, Counts, Table, counts_of, joined, netted
from pagetrail.core.edits import Edit
from pagetrail.core.fields import NOT_FOUND
from pagetrail.core.sessions import MAX_SESSION_PAGES, Cutting, Sessions, sessionize
from pagetrail.core.timelines import DAY_MS, Timelines


class Changes(NamedTuple):
    tables: dict[Table, Counts]
    hits: Counts
    """Stored hits for each page, bounced and failed ones too."""
    days: dict[int, int]
    """The same for each day."""
    full_sessions: int
    """Those that have reached the limit on pages."""
    last_views: Counts
    """The time of each page's last view in these timelines, if it is later than before."""
    sessions: Sessions
    """As they are afterwards."""


class Stretches(NamedTuple):
    """Ranges of kept hits, one for each session that changed. A session that has no counterpart faces an empty one."""

    begin: Ints
    changed: Ints
    """The first hit that differs from the counterpart."""
    end: Ints

    @property
    def hits(self) -> Ints:
        return ranges(self.changed, self.end).values

    @property
    def arrivals(self) -> Ints:
        """Those of the changed hits that follow another in their session."""
        return ranges(np.clip(self.begin + 1, self.changed, self.end), self.end).values


def changes_of(edit: Edit, cutting: Cutting) -> Changes:
    old, new = sessionize(edit.before, cutting), sessionize(edit.after, cutting)
    was, now = _changed_sessions(old, new)
    left, reached = old.by_session.cut(was.begin, was.end), new.by_session.cut(now.begin, now.end)
    lost, gained = edit.lost(), edit.gained()
    index = IdIndex(np.concatenate([left.values, reached.values, lost.page, gained.page]))
    ids = index.ids

    def numbered(pages: Rows) -> Rows:
        return Rows(pages.starts, index.find(pages.values))

    def by_page(less: Ints, more: Ints) -> Counts:
        difference = np.bincount(more, minlength=len(ids)) - np.bincount(less, minlength=len(ids))
        return counts_of(ids[difference != 0], difference[difference != 0])

    def net(less: Counts, more: Counts) -> Counts:
        return netted(joined([less.negated(), more]))

    old_baskets, new_baskets = (numbered(each).distinct(MAX_SESSION_PAGES) for each in (left, reached))
    tables: dict[Table, Counts] = {
        "sessions": by_page(old_baskets.values, new_baskets.values),
        "visitors": by_page(numbered(old.by_user).distinct().values, numbered(new.by_user).distinct().values),
        "pairs": net(_pairs_only_in(old_baskets, new_baskets, ids), _pairs_only_in(new_baskets, old_baskets, ids)),
        "views": net(views_of(old, was.hits), views_of(new, now.hits)),
        "steps": net(steps_of(old, was.arrivals), steps_of(new, now.arrivals)),
        "missing": net(_missing(edit.before, cutting), _missing(edit.after, cutting)),
    }
    were_full, are_full = (int((each.lengths == MAX_SESSION_PAGES).sum()) for each in (old_baskets, new_baskets))
    lost_pages, gained_pages = index.find(lost.page), index.find(gained.page)
    was_viewed, is_viewed = _last_views(lost, lost_pages, len(ids)), _last_views(gained, gained_pages, len(ids))
    last_views = counts_of(ids[is_viewed > was_viewed], is_viewed[is_viewed > was_viewed])
    days = _by_day(lost.time, gained.time)
    return Changes(tables, by_page(lost_pages, gained_pages), days, are_full - were_full, last_views, new)


def _missing(timelines: Timelines, cutting: Cutting) -> Counts:
    """A row for each visitor and page that they did not find, with the last time."""
    hits = np.flatnonzero(timelines.status_class == NOT_FOUND)[::-1]
    if not len(hits):
        return NO_COUNTS
    user = np.searchsorted(timelines.starts, hits, side="right") - 1
    _, last = np.unique(user * len(hits) + IdIndex(timelines.page[hits]).codes, return_index=True)
    hits = hits[last[cutting.crawler_signs(timelines)[user[last]] == 0]]
    return counts_of(timelines.page[hits], 1, other=timelines.time[hits])


def _last_views(hits: Timelines, page: Ints, pages: int) -> Ints:
    last = np.zeros(pages, np.int64)
    np.maximum.at(last, page, hits.time * hits.is_view)
    return last


def _by_day(less: Ints, more: Ints) -> dict[int, int]:
    change = np.bincount(np.concatenate([less, more]) // DAY_MS, np.repeat([-1, 1], [len(less), len(more)]))
    days = np.flatnonzero(change)
    return dict(zip(days.tolist(), change[days].astype(np.int64).tolist()))


def views_of(sessions: Sessions, hits: Ints) -> Counts:
    return counts_of(sessions.page[hits], 1, bucket=bucket_of(sessions.time[hits]))


def steps_of(sessions: Sessions, arrivals: Ints) -> Counts:
    """Moves from one page to another, dated by their arrival. None of `arrivals` may be the first hit of a session."""
    arrivals = arrivals[sessions.page[arrivals - 1] != sessions.page[arrivals]]
    source, target = sessions.page[arrivals - 1], sessions.page[arrivals]
    return counts_of(source, 1, other=target, bucket=bucket_of(sessions.time[arrivals]))


def _changed_sessions(old: Sessions, new: Sessions) -> tuple[Stretches, Stretches]:
    room = np.empty((6, len(old.starts) + len(new.starts)), np.int64)
    found = _match_sessions(old, new, Stretches(*room[:3]), Stretches(*room[3:]))
    return Stretches(*room[:3, :found]), Stretches(*room[3:, :found])


@lean_kernel
def _match_sessions(old: Sessions, new: Sessions, was: Stretches, now: Stretches) -> int:
    """Face sessions that overlap in time with each other. Any matching gives the same counts; this one saves work."""
    found = 0
    for user in range(len(old.user_starts) - 1):
        left, left_end = old.user_starts[user], old.user_starts[user + 1]
        right, right_end = new.user_starts[user], new.user_starts[user + 1]
        while left < left_end or right < right_end:
            old_begin, new_begin = old.starts[left], new.starts[right]
            old_end = old.starts[left + 1] if left < left_end else old_begin
            new_end = new.starts[right + 1] if right < right_end else new_begin
            if left < left_end and right < right_end:
                if old.time[old_end - 1] < new.time[new_begin]:
                    new_end = new_begin
                elif new.time[new_end - 1] < old.time[old_begin]:
                    old_end = old_begin
            left += old_end > old_begin
            right += new_end > new_begin
            i, j = old_begin, new_begin
            while i < old_end and j < new_end and old.time[i] == new.time[j] and old.page[i] == new.page[j]:
                i += 1
                j += 1
            if i < old_end or j < new_end:
                was.begin[found], was.changed[found], was.end[found] = old_begin, i, old_end
                now.begin[found], now.changed[found], now.end[found] = new_begin, j, new_end
                found += 1
    return found


def _pairs_only_in(baskets: Rows, counterparts: Rows, ids: Ints) -> Counts:
    """The pairs of each basket that its counterpart lacks, smaller id first."""
    sizes = baskets.lengths
    first, second = np.empty((2, (sizes * (sizes - 1) // 2).sum()), np.int64)
    found = _list_pairs(baskets, counterparts, ids, np.full(len(ids), -1), first, second)
    return counts_of(first[:found], 1, other=second[:found])


@lean_kernel
def _list_pairs(baskets: Rows, counterparts: Rows, ids: Ints, shared_in: Ints, first: Ints, second: Ints) -> int:
    found = 0
    for row in range(len(baskets.starts) - 1):
        for position in range(counterparts.starts[row], counterparts.starts[row + 1]):
            shared_in[counterparts.values[position]] = row
        for i in range(baskets.starts[row], baskets.starts[row + 1]):
            a = baskets.values[i]
            if shared_in[a] == row:
                continue
            for j in range(baskets.starts[row], baskets.starts[row + 1]):
                b = baskets.values[j]
                if j < i or shared_in[b] == row:
                    first[found], second[found] = min(ids[a], ids[b]), max(ids[a], ids[b])
                    found += 1
    return found
