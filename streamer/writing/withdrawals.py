"""Bringing the stored lists in line with the catalogue.

No index says which lists hold a page, since every hit would have to pay for it. So a withdrawal

1. raises the fence, after which a list that was ranked without knowing of the change is refused
2. reads every list once, for any number of pages, and marks only those that hold one that may not be shown
3. notes that it is done. After a crash before that, any worker does it again.
"""

from collections.abc import Iterator

from pagetrail.core.hits import page_ids
from pagetrail.store.base import SiteState, Store, by_shard
from pagetrail.store.lists import pages_in
from pagetrail.store.live import LiveRanker
from pagetrail.store.records import id_fields
from pagetrail.store.site import mark_every_user

# From one pass to the next, in milliseconds for each user, so that a busy catalogue takes a bounded share of the time.
_AFTER_HIDING, _AFTER_EXPIRY, _AFTER_OPENING = 0.02, 0.2, 10


def is_withdrawal_due(store: Store, state: SiteState, now_ms: int, paced: bool) -> bool:
    since_ms, users = abs(now_ms - state.catalogue.withdrawn_ms), state.users * paced
    if state.catalogue.withdraw:
        return since_ms >= users * _AFTER_HIDING
    return since_ms >= users * _AFTER_EXPIRY and store.catalogue.any_closes(state.catalogue.withdrawn_ms, now_ms)


def is_reopening_due(state: SiteState, now_ms: int) -> bool:
    return bool(state.catalogue.reopen) and abs(now_ms - state.catalogue.reopened_ms) >= state.users * _AFTER_OPENING


def withdraw(store: Store, live: LiveRanker, now_ms: int) -> Iterator[None]:
    """It yields between steps, and can be left at any of them."""
    state = store.state().catalogue
    fence_ms = max(now_ms, state.fence_ms)
    store.catalogue.raise_fence(fence_ms)
    live.refresh()
    shown = set(live.view.ranker.public.texts)
    for of_users, of_pages in store.scan_list_bodies():
        users = [user for user, body in of_users.items() if not shown.issuperset(pages_in(body))]
        for shard, theirs in by_shard(store, users):
            shard.mark_users("stale", theirs)
        pages = [page for page, body in of_pages.items() if not shown.issuperset([page, *pages_in(body)])]
        store.mark_pages(id_fields(page_ids(pages)))
        yield
    store.catalogue.end_withdrawal(state.withdraw, fence_ms)


def reopen(store: Store, live: LiveRanker, now_ms: int) -> None:
    """A page that may be shown now can belong in any list. Those that may not, which can be most, have no list."""
    token = store.state().catalogue.reopen
    live.refresh()
    store.mark_pages(id_fields(live.view.ranker.public.ids))
    mark_every_user(store)
    store.catalogue.end_reopening(token, now_ms)
