"""What forgets and merges have left of an id, and the rules by which they do.

A note only ever grows, and a rule that refuses a merge refuses it for good. So going through the events again, from
any point, changes nothing.
"""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from pagetrail.core.events import Event, Forget, Merge
from pagetrail.core.timelines import DAY_MS

MAX_VISITORS = 1000
"""For one user. More are an account that many people share."""
# Browsers keep a cookie for no longer than this, so an anonymous id is not seen again after it.
_VISITOR_LIFE_MS = 400 * DAY_MS


class Link(NamedTuple):
    user: str
    time_ms: int
    forgotten_ms: int
    """How far the visitor had been forgotten by then, which is no concern of the user's."""


class Note(NamedTuple):
    forgotten_ms: int = 0
    """Hits up to this time are refused."""
    link: Link | None = None
    """To the user who gets this visitor's hits."""
    visitors: Mapping[str, int] = {}
    """Those who were merged into this user, each with the time."""

    def joined(self, other: "Note") -> "Note":
        forgotten_ms = max(self.forgotten_ms, other.forgotten_ms)
        return Note(forgotten_ms, self.link or other.link, {**other.visitors, **self.visitors})

    def above(self, floor_ms: int) -> "Note":
        """Without what retention has made pointless."""
        link = self.link if self.link and self.link.time_ms + _VISITOR_LIFE_MS >= floor_ms else None
        visitors = {visitor: ms for visitor, ms in self.visitors.items() if ms + _VISITOR_LIFE_MS >= floor_ms}
        return Note(self.forgotten_ms if link or self.forgotten_ms >= floor_ms else 0, link, visitors)

    def events(self, user: str) -> list[Event]:
        """Those that give this user's part of the note."""
        forgets: list[Event] = [Forget(user, self.forgotten_ms, alone=True)] if self.forgotten_ms else []
        return forgets + ([Merge(user, self.link.user, self.link.time_ms)] if self.link else [])


NO_NOTE = Note()


def objection(merge: Merge, notes: Mapping[str, Note]) -> str | None:
    """Why a merge is refused. Only anonymous ids merge, and their first link wins."""
    visitor, user = notes[merge.visitor], notes[merge.user]
    if merge.visitor == merge.user:
        return "they are the same"
    if visitor.link and visitor.link.user != merge.user:
        return f"{merge.visitor} was already merged into {visitor.link.user}"
    if visitor.visitors:
        return f"{merge.visitor} is a known user, whom others were merged into"
    if user.link:
        return f"{merge.user} is an anonymous visitor, who was merged into {user.link.user}"
    if len(user.visitors) >= MAX_VISITORS and not visitor.link and merge.visitor not in user.visitors:
        return f"{MAX_VISITORS:,} visitors were already merged into {merge.user}"
    return None


def noted(events: Iterable[Event], notes: Mapping[str, Note]) -> dict[str, Note]:
    """The notes after these events. Those of the ids that they name, and of the users behind those, must be given."""
    after = dict(notes)
    for event in events:
        if isinstance(event, Forget):
            link = after[event.user].link
            behind = [link.user] if link and not event.alone and event.until_ms > link.forgotten_ms else []
            after |= {user: after[user].joined(Note(event.until_ms)) for user in (event.user, *behind)}
        elif not objection(event, after):
            visitor = after[event.visitor]
            after[event.visitor] = visitor.joined(Note(link=Link(event.user, event.time_ms, visitor.forgotten_ms)))
            after[event.user] = after[event.user].joined(Note(visitors={event.visitor: event.time_ms}))
    return after
