"""Applying forgets and merges. Every step can be done again, so a crash anywhere loses and doubles nothing.

1. store the notes            from here on a forgotten user's old hits are refused, and a visitor's go to their user
2. copy visitors' hits        to their users, with a parked copy if that is another shard
3. remove hits                the visitors' own, and those that are forgotten
4. name the departed          for `drop_departed`, which takes them out of the model
"""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
import orjson

from pagetrail.core.arrays import NO_LIMIT
from pagetrail.core.events import Event, Forget, Merge
from pagetrail.core.hits import Hits
from pagetrail.core.notes import Note, noted, objection
from pagetrail.settings import Settings
from pagetrail.store.base import Shard, Store, by_shard, shard_of
from pagetrail.store.leases import TELLING, leased
from pagetrail.store.notes import read_notes
from pagetrail.store.records import page_texts, read_in_groups, unpack
from pagetrail.store.site import with_recorded
from streamer.writing.additions import Adder
from streamer.writing.commits import Committer
from streamer.writing.removals import change_notes, remove_hits

EVENTS_AT_ONCE = 1000


def unsettled(store: Store, links: Sequence[Merge]) -> list[Merge]:
    """Those that are neither made yet nor refused. Every view of a user who is logged in repeats their link."""
    notes = read_notes(store, {id_ for link in links for id_ in (link.visitor, link.user)})
    return [link for link in links if not notes[link.visitor].link and not objection(link, notes)]


def apply_directly(store: Store, events: Sequence[Event]) -> None:
    """What this changes is published by the next worker or command that reaches the control topic."""
    writer = store.overfilling()
    # Without the topic's order, two merges at once could each take the other's user for a visitor.
    with leased(store, TELLING):
        for first in range(0, len(events), EVENTS_AT_ONCE):
            apply_events(writer, events[first : first + EVENTS_AT_ONCE], unannounced=True, check=writer.check_chain)


def apply_events(store: Store, events: Sequence[Event], unannounced: bool, check: Callable[[], None]) -> None:
    """`check` raises if the store has lost writes, since a merge judged by notes that were set back could be wrong."""
    committer = Committer(with_recorded(Settings(), store.state()))
    notes = read_notes(store, {id_ for event in events for id_ in event if isinstance(id_, str)})
    notes |= read_notes(store, {note.link.user for note in notes.values() if note.link} - notes.keys())
    check()
    notes = noted(events, notes)
    for shard, users in by_shard(store, list(notes)):
        change_notes(committer, shard, users, lambda user, stored: stored.joined(notes[user]), unannounced)

    forgotten = {event.user for event in events if isinstance(event, Forget)}
    forgotten |= {link.user for user in forgotten if (link := notes[user].link)}
    their_visitors = {visitor for user in forgotten for visitor in notes[user].visitors}
    notes |= read_notes(store, their_visitors - notes.keys())
    # A visitor's link can be missing for a while, if only their shard has lost writes.
    visitors = [user for user, note in notes.items() if note.link and note.link.user in notes]
    for shard, theirs in by_shard(store, visitors):
        _move_hits(store, committer, shard, theirs, notes)
    for shard, users in by_shard(store, list(forgotten)):
        remove_hits(committer, shard, {user: notes[user].forgotten_ms for user in users}, "hits_forgotten")
    store.add_departed(list(forgotten | their_visitors))


def _move_hits(store: Store, committer: Committer, shard: Shard, visitors: list[str], notes: dict[str, Note]) -> None:
    adder, texts_of = Adder(store, committer), partial(page_texts, store)
    owners = {visitor: link.user for visitor in visitors if (link := notes[visitor].link)}
    until_ms = {visitor: max(notes[visitor].forgotten_ms, notes[owners[visitor]].forgotten_ms) for visitor in visitors}
    for some, records in read_in_groups(shard, visitors):
        stored = unpack(records)
        stored = stored.only(stored.is_after(np.array([until_ms[visitor] for visitor in some])))
        hits = Hits.of(some, stored, texts_of)
        adder.add(hits.renamed(owners), is_forwarded=True)
        far = [visitor for visitor in some if shard_of(store, owners[visitor]) is not shard]
        for visitor, parked in zip(far, shard.parked(far)):
            # The first copy was made before any hit was removed.
            copy = Hits.from_fields(orjson.loads(parked)) if parked else hits.of_user(visitor)
            copy = copy.take(np.flatnonzero(copy.time > until_ms[visitor]))
            if parked:
                adder.add(copy.renamed(owners), is_forwarded=True)
            if parked or len(copy):
                shard.park(visitor, copy.to_json() if len(copy) else b"")
    remove_hits(committer, shard, dict.fromkeys(visitors, NO_LIMIT), "hits_merged")
    # A forget that another worker applied meanwhile may have missed a copy that was parked after it.
    since = read_notes(store, {*owners, *owners.values()})
    if any(note.forgotten_ms > notes[user].forgotten_ms for user, note in since.items()):
        _move_hits(store, committer, shard, visitors, {user: notes[user].joined(note) for user, note in since.items()})
