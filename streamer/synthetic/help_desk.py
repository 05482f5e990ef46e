"""A help desk and a subscription for the synthetic site, with or without one pitfall of each kind."""

import numpy as np

from pagetrail.core.hits import Hits

GOAL = "/subscribe/thanks"
_MISSING = "/subscribe/student-offer"
_VISITS_A_HIT = 1 / 60

# Each page with the seconds spent on it, and how often the visit is made. Zero seconds ends the visit.
Visit = tuple[tuple[tuple[str, int], ...], int]
_SMOOTH: tuple[Visit, ...] = (
    ((("/subscribe", 20), ("/subscribe/plans", 40), ("/subscribe/card", 60), (GOAL, 80)), 24),
    ((("/subscribe", 20), ("/subscribe/gift", 50), ("/subscribe/card", 60), (GOAL, 80)), 1),
    ((("/subscribe", 15), ("/help/student-prices", 45), ("/subscribe/card", 60), (GOAL, 80)), 2),
    ((("/help", 15), ("/help/billing", 70), ("/help/invoices", 80)), 4),
    ((("/help", 15), ("/help/cancel", 80)), 4),
    ((("/help", 15), ("/help/app", 50), ("/help/offline-reading", 80)), 10),
    ((("/newsletters", 30), ("/newsletters/choose", 40), ("/newsletters/morning", 80)), 3),
)
_PITFALLS: tuple[Visit, ...] = (
    ((("/subscribe", 15), (_MISSING, 5), ("/help", 12), ("/help/student-prices", 80)), 4),
    ((("/help", 15), ("/help/billing", 4), ("/help", 12), ("/help/cancel", 80)), 9),
    (((*[("/newsletters", 20), ("/newsletters/choose", 15)] * 2, ("/help/email-settings", 80))), 7),
    ((("/subscribe", 20), ("/subscribe/gift", 0)), 14),
)


def with_help_desk(hits: Hits, pitfalls: bool, seed: int = 0) -> Hits:
    """More visits, each by a new user. Most go on to a few pages that others read just then."""
    random, kinds = np.random.default_rng(seed), _SMOOTH + _PITFALLS * pitfalls
    pages = list(dict.fromkeys([*hits.pages, *(page for steps, _ in kinds for page, _ in steps)]))
    number, odds = {page: at for at, page in enumerate(pages)}, np.array([often for _, often in kinds])
    chosen, rows = random.choice(len(kinds), round(_VISITS_A_HIT * len(hits)), p=odds / odds.sum()), []
    for user, (kind, at) in enumerate(zip(chosen, random.integers(len(hits), size=len(chosen))), len(hits.users)):
        steps, time = kinds[kind][0], hits.time[at]
        more = hits.page[at : at + (random.geometric(0.35) - 1) * bool(steps[-1][1])]
        for page, seconds in [*steps, *((hits.pages[each], 40) for each in more)]:
            rows.append((user, number[page], time, int(page == _MISSING)))
            time += round(seconds * random.uniform(800, 1600))
    users = [*hits.users, *(f"u{len(hits.users) + each}" for each in range(len(chosen)))]
    who, where, when, status = np.hstack([[hits.user, hits.page, hits.time, hits.status], np.array(rows).T])
    joined = Hits(users, pages, who, where, when, status)
    return joined.take(np.argsort(joined.time, kind="stable"))
