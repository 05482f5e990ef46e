"""Slow, obvious implementations, written from the definitions, for the fast ones to be compared with."""

import math
from collections import Counter, defaultdict
from fractions import Fraction
from itertools import combinations, pairwise
from typing import NamedTuple

DAY_MS = 86_400_000


class Hit(NamedTuple):
    user: str
    page: str
    ms: int
    status: int = 200


def forgotten_and_linked(events):
    """Up to which millisecond each id is forgotten, and whom each merged visitor became. Events are in topic order."""
    until, link, until_when_linked = {}, {}, {}
    for event in events:
        if "forget" in event:
            name, ms = event["forget"], round(event["time"] * 1000)
            until[name] = max(until.get(name, -1), ms)
            if name in link and ms > until_when_linked[name] and not event.get("alone"):
                until[link[name]] = max(until.get(link[name], -1), ms)
        else:
            visitor, user = event["merge"], event["into"]
            if visitor != user and visitor not in link and visitor not in link.values() and user not in link:
                link[visitor], until_when_linked[visitor] = user, until.get(visitor, -1)
    return until, link


def surviving(hits, events, retention_days):
    """The hits that forgetting and retention leave, each under its owner. `events` are the control topic's values."""
    until, link = forgotten_and_linked(events)
    days = sorted({hit.ms // DAY_MS for hit in hits})
    floor = days[-retention_days] if len(days) >= retention_days else 0
    return [
        hit._replace(user=owner)
        for hit in hits
        for owner in [link.get(hit.user, hit.user)]
        if hit.ms > until.get(hit.user, -1) and hit.ms > until.get(owner, -1) and hit.ms // DAY_MS >= floor
    ]


def timelines(hits, most=10_000):
    best = {}
    for user, page, ms, status in hits:
        best[user, ms, page] = min(status, best.get((user, ms, page), status))
    by_user = defaultdict(list)
    for (user, ms, page), status in sorted(best.items()):
        by_user[user].append(Hit(user, page, ms, status))
    return {user: timeline[-most:] for user, timeline in by_user.items()}


def is_crawler(timeline):
    moves = [hit.ms for at, hit in enumerate(timeline) if at == 0 or hit.page != timeline[at - 1].page]
    steps = [(b.ms - a.ms, a.page != b.page) for a, b in pairwise(timeline)]
    runs = (steps[first : first + 50] for first in range(len(steps) - 49))
    return timeline[0].user.startswith("ip:") and (
        any(hit.page == "/robots.txt" for hit in timeline)
        or any(last - first <= 600_000 for first, last in zip(moves, moves[99:]))
        or any(last - first <= DAY_MS for first, last in zip(moves, moves[399:]))
        or any(
            all(moved or pause >= 10_000 for pause, moved in run)
            and all(abs(a[0] - b[0]) <= 1000 for a, b in pairwise(run))
            for run in runs
        )
    )


def sessions(hits, debounce_ms=3000, gap_ms=1_800_000, most=10_000):
    found = []
    for timeline in timelines(hits, most).values():
        fine = (
            [] if is_crawler(timeline) else [hit for hit in timeline if hit.status == 200 and hit.page != "/robots.txt"]
        )
        kept = [hit for hit, following in pairwise(fine) if following.ms - hit.ms >= debounce_ms] + fine[-1:]
        for position, hit in enumerate(kept):
            if position == 0 or hit.ms - kept[position - 1].ms > gap_ms:
                found.append([])
            found[-1].append(hit)
    return found


def basket(session):
    return list(dict.fromkeys(hit.page for hit in session))[:100]


def counts(sessions):
    steps = [(a, b) for session in sessions for a, b in pairwise(session) if a.page != b.page]
    return {
        "sessions": Counter(page for session in sessions for page in basket(session)),
        "visitors": Counter(page for _, page in {(hit.user, hit.page) for session in sessions for hit in session}),
        "pairs": Counter(pair for session in sessions for pair in combinations(sorted(basket(session)), 2)),
        "views": Counter((hit.page, hit.ms) for session in sessions for hit in session),
        "steps": Counter((a.page, b.page, b.ms) for a, b in steps),
    }


def bucket(ms, newest_ms):
    """The first ten-minute bucket of the widest span that is old enough, or None if the time is too old to be kept."""
    at, newest = ms // 600_000, newest_ms // 600_000
    if newest // 576 - at // 576 > 16:
        return None
    return next((at - at % width for width in (576, 144, 36, 6) if newest // width - at // width > 3), at)


def clusters(similarity, threshold):
    """`similarity` maps sorted pairs to fractions."""
    groups = [[page] for page in sorted({page for pair in similarity for page in pair})]

    def mean(one, other):
        total = sum(similarity.get((min(a, b), max(a, b)), 0) for a in one for b in other)
        return Fraction(total) / (len(one) * len(other))

    while len(groups) > 1:
        one, other = min(combinations(groups, 2), key=lambda pair: (-mean(*pair), pair[0][0], pair[1][0]))
        if mean(one, other) < threshold:
            break
        groups.remove(other)
        one[:] = sorted(one + other)
    return [group for group in groups if len(group) > 1]


def sequence_similarity(one, other, score, ordered=True):
    ours, theirs = [c for c in one if c in other], [c for c in other if c in one]
    if not ours:
        return 0
    order = sum(score[c] / math.sqrt(abs(ours.index(c) - theirs.index(c)) + 1) for c in ours) / len(ours)
    return (order if ordered else 1) * len(ours) ** 2 / (len(one) * len(other)) * max(0, 1 - 4 / (len(ours) + 1))


def rules(baskets, min_baskets, min_confidence, max_antecedent=3):
    """Maps (antecedent, consequent) to (baskets, confidence)."""
    held = Counter(
        items for each in baskets for size in range(1, max_antecedent + 2) for items in combinations(sorted(each), size)
    )
    found = {}
    for items, together in held.items():
        for consequent in items if len(items) > 1 and together >= min_baskets else ():
            antecedent = tuple(item for item in items if item != consequent)
            if together / held[antecedent] >= min_confidence:
                found[antecedent, consequent] = together, together / held[antecedent]
    return found
