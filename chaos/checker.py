"""What a site must hold, worked out from its events alone, and where a store differs from that."""

import json
import time
from collections import Counter, defaultdict
from typing import NamedTuple

from tests import slow
from tests.sites import exported, stored_counts
from tests.slow import Hit

_EXAMPLES = 3


class Expected(NamedTuple):
    timelines: dict[str, list[Hit]]
    sessions: list[list[Hit]]
    counts: dict[str, Counter]
    absent_users: set[str]
    """Those who were once named, but are forgotten, merged into another or expired."""
    absent_pages: set[str]
    wholly_forgotten: set[str]


def hits_in(values):
    """The valid hits among messages of the traffic, whose times are in milliseconds."""
    hits, now_ms = [], time.time() * 1000
    for value in values:
        try:
            fields = json.loads(value)
            hit = Hit(fields["user"], fields["page"], fields["time"], fields.get("status", 200))
        except (KeyError, TypeError, ValueError):
            continue
        if hit.ms <= now_ms:
            hits.append(hit)
    return hits


def expected_of(hits, events, retention_days):
    kept = slow.surviving(hits, events, retention_days)
    timelines, sessions = slow.timelines(kept), slow.sessions(kept)
    counts, newest_ms = slow.counts(sessions), max(hit.ms for hit in hits if hit.status == 200)
    for table in "views", "steps":
        keys = [(*pages, slow.bucket(ms, newest_ms)) for *pages, ms in counts[table].elements()]
        counts[table] = Counter(key for key in keys if key[-1] is not None)
    users = {hit.user for hit in hits} | {event.get("forget") or event["into"] for event in events}
    pages = {hit.page for hit in hits} - {hit.page for timeline in timelines.values() for hit in timeline}
    return Expected(timelines, sessions, counts, users - timelines.keys(), pages, _wholly_forgotten(hits, events))


def _wholly_forgotten(hits, events):
    until, link = slow.forgotten_and_linked(events)
    names = ((name, hit.ms) for hit in hits for name in (hit.user, link.get(hit.user)))
    return until.keys() - {name for name, ms in names if ms > until.get(name, -1)}


def differences(store, expected):
    """In words, each starting with the name of its table. Empty if the store is right."""
    return [*_tables(store, expected), *_lists(store, expected), *_neighbours(store, expected)]


def list_problem(body):
    """What keeps this from being a list that a reader can show, if anything."""
    try:
        fields = json.loads(body)
        pages, scores, reasons = fields["pages"], fields["scores"], fields["reasons"]
    except (KeyError, TypeError, ValueError):
        return f"is not a list: {body!r}"
    return entries_problem(pages, scores, reasons)


def entries_problem(pages, scores, reasons):
    if not pages:
        return "is empty"
    if not len(set(pages)) == len(pages) == len(scores) == len(reasons) or not all(pages + reasons):
        return f"is malformed: {pages}, {scores}, {reasons}"
    return None if scores == sorted(scores, reverse=True) else f"is not best first: {scores}"


def _tables(store, expected):
    hits = Counter(hit for timeline in expected.timelines.values() for hit in timeline)
    stored = Counter(Hit(user, page, round(at * 1000), status) for user, page, at, status in exported(store, "hits"))
    yield from _compared("hits", stored, hits)
    yield from _compared("totals", {"hits": store.state().hits}, {"hits": hits.total()})
    sessions = Counter(
        (each[0].user, each[0].ms / 1000, each[-1].ms / 1000, len(each), len({hit.page for hit in each}))
        for each in expected.sessions
    )
    yield from _compared("sessions", Counter(row[:5] for row in exported(store, "sessions")), sessions)
    counts = stored_counts(store)
    for table, wanted in expected.counts.items():
        yield from _compared(f"count of {table}", counts[table], wanted)


def _compared(name, stored, wanted):
    wrong = sorted(key for key in stored.keys() | wanted.keys() if stored.get(key) != wanted.get(key))
    yield from _first(name, [f"{key} is {stored.get(key)}, not {wanted.get(key)}" for key in wrong])


def _lists(store, expected):
    def get(key):
        return store.redis.call("GET", key)

    keys, visited = store.keys, defaultdict(set)
    for session in expected.sessions:
        visited[session[0].user].update(hit.page for hit in session)
    problems = {
        user: _user_list_problem(get(keys.user_list + user), timeline[-1].ms, visited[user])
        for user, timeline in expected.timelines.items()
    }
    problems |= {user: "outlives their hits" for user in sorted(expected.absent_users) if get(keys.user_list + user)}
    yield from _first("user lists", [f"that of {user} {problem}" for user, problem in problems.items() if problem])
    pages = [page for page in sorted(expected.absent_pages) if get(keys.page_list + page)]
    yield from _first("page lists", [f"that of {page} outlives its hits" for page in pages])
    if problem := list_problem(get(keys.trending)):
        yield f"trending: it {problem}"


def _user_list_problem(body, last_ms, visited):
    if problem := list_problem(body):
        return problem
    fields = json.loads(body)
    if fields.get("time") != last_ms / 1000:
        return f"has the time {fields.get('time')}, not {last_ms / 1000}"
    seen = visited.intersection(fields["pages"])
    return f"has the visited {sorted(seen)}" if seen else None


def _neighbours(store, expected):
    named = {user for row in exported(store, "neighbours") for user in row[:2]} if store.state().model else set()
    yield from _first("neighbours", [f"{user} is forgotten" for user in sorted(named & expected.wholly_forgotten)])


def _first(name, problems):
    yield from (f"{name}: {problem}" for problem in problems[:_EXAMPLES])
    if len(problems) > _EXAMPLES:
        yield f"{name}: and {len(problems) - _EXAMPLES:,} more"
