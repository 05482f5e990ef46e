"""Expiry by age. The floor is a day of event time that only rises, and a sweep removes what has fallen below it."""

from collections.abc import Iterator

from pagetrail.core.timelines import DAY_MS
from pagetrail.settings import Settings
from pagetrail.store.base import Store
from pagetrail.store.ledger import fold_overgrown
from pagetrail.store.notes import scan_notes
from pagetrail.store.site import with_recorded
from streamer.writing.commits import Committer
from streamer.writing.removals import change_notes, remove_hits

_USERS_BETWEEN_FOLDS = 20_000


def sweep(store: Store) -> Iterator[None]:
    """Raise the floor as far as the site's settings say, and remove what is below it. It yields between steps."""
    state = store.state()
    if not state.recorded.counting:
        return
    settings = with_recorded(Settings(), state)
    days = sorted({day for shard in store.shards for day in shard.days()})
    kept_from = days[-settings.retention_days] if len(days) >= settings.retention_days else 0
    if not (floor_ms := max(state.floor_ms, kept_from * DAY_MS)):
        return
    # From here on no commit adds a hit below the floor, so one pass over the users is enough.
    unswept = [shard for shard in store.shards if shard.raise_floor(floor_ms).swept_ms < floor_ms]
    committer, unfolded = Committer(settings), 0
    for shard in unswept:
        for users in shard.scan_users(before_ms=floor_ms):
            remove_hits(committer, shard, dict.fromkeys(users, floor_ms - 1), "hits_expired")
            if (unfolded := unfolded + len(users)) >= _USERS_BETWEEN_FOLDS:
                fold_overgrown(store)
                unfolded = 0
            yield
        for notes in scan_notes(shard):
            outlived = [user for user, note in notes.items() if note.above(floor_ms) != note]
            change_notes(committer, shard, outlived, lambda _, note: note.above(floor_ms))
            yield
        # Until it is folded, taking a count back takes more room, not less.
        fold_overgrown(store, share=1 / 16)
        shard.end_sweep(floor_ms)
