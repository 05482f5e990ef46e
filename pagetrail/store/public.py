"""The pages that may be shown, as of a site's live counts and its catalogue."""

import numpy as np

from pagetrail.core.arrays import IdIndex
from pagetrail.core.counts import Counts
from pagetrail.core.privacy import Privacy
from pagetrail.core.ranking import Public
from pagetrail.settings import Settings
from pagetrail.store.base import Store
from pagetrail.store.records import page_texts
from pagetrail.store.standings import Standings


class PublicPages:
    """It reads and judges a page's text once."""

    def __init__(self, store: Store, settings: Settings) -> None:
        self._store, self.settings = store, settings
        self._privacy = Privacy(settings.private_pages, settings.min_visitors)
        self._ids, self._texts, self._needed = np.empty(0, np.int64), np.empty(0, object), np.empty(0)

    def among(self, visitors: Counts, sessions: Counts, standings: Standings) -> Public:
        by_visitors = (visitors.n >= self.settings.min_visitors) & (not self.settings.only_catalogue)
        by_catalogue = (visitors.n > 0) & standings.declares(visitors.page)
        enough = visitors.take((by_visitors | by_catalogue) & ~standings.closes(visitors.page))
        candidates = IdIndex(enough.page)
        known = candidates.find(self._ids) >= 0
        new = candidates.ids[IdIndex(self._ids).find(candidates.ids) < 0]
        new_texts = np.array(page_texts(self._store, new), object)
        new, new_texts = new[new_texts != ""], new_texts[new_texts != ""]
        texts = np.concatenate([self._texts[known], new_texts])
        needed = np.concatenate([self._needed[known], list(map(self._privacy.visitors_needed, new_texts))])
        order = np.argsort(texts, kind="stable")
        self._ids, self._texts, self._needed = (
            np.concatenate([self._ids[known], new])[order],
            texts[order],
            needed[order],
        )

        shown = enough.n[candidates.find(self._ids)] >= self._needed
        # Private pages stay so, since a sitemap or a folder of HTML may well have the cart in it.
        shown |= standings.declares(self._ids) & np.isfinite(self._needed)
        ids = self._ids[shown]
        return Public(ids, self._texts[shown].tolist(), sessions.of_pages(ids))
