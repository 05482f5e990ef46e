"""The pages that may be shown, as of a site's live counts and its catalogue."""

from collections.abc import Callable

import numpy as np

from pagetrail.core.arrays import IdIndex, Ints
from pagetrail.core.categories import Categories
from pagetrail.core.counts import Counts
from pagetrail.core.privacy import Privacy
from pagetrail.core.ranking.public import Public, Scopes
from pagetrail.settings import Settings
from pagetrail.store.standings import Standings


class PublicPages:
    """It reads and judges a page's text once."""

    def __init__(self, texts_of: Callable[[Ints], list[str]], settings: Settings) -> None:
        self._texts_of, self.settings = texts_of, settings
        self._privacy = Privacy(settings.private_pages, settings.min_visitors)
        self._scopes = Scopes(settings.scope, texts_of) if settings.scope else None
        self._rules = Categories(settings.categories, {})
        self._known = self._judged(np.empty(0, np.int64))

    def among(self, visitors: Counts, standings: Standings) -> Public:
        return self.with_needs(visitors, standings)[0]

    def with_needs(self, visitors: Counts, standings: Standings) -> tuple[Public, Ints]:
        """And the visitors that each of them needed."""
        by_visitors = (visitors.n >= self.settings.min_visitors) & (not self.settings.only_catalogue)
        by_catalogue = (visitors.n > 0) & standings.declares(visitors.page)
        enough = visitors.take((by_visitors | by_catalogue) & ~standings.closes(visitors.page))
        candidates, had = IdIndex(enough.page), self._known
        kept = np.flatnonzero(candidates.find(had["id"]) >= 0)
        new = self._judged(candidates.ids[IdIndex(had["id"]).find(candidates.ids) < 0])
        both = {name: np.concatenate([column[kept], new[name]]) for name, column in had.items()}
        order = np.argsort(both["text"], kind="stable")
        known = self._known = {name: column[order] for name, column in both.items()}

        # Private pages stay so, since a sitemap or a folder of HTML may well have the cart in it.
        needed = np.where(standings.declares(known["id"]) & np.isfinite(known["needed"]), 1, known["needed"])
        shown = enough.n[candidates.find(known["id"])] >= needed
        ids, texts, scopes, by_rules = (known[name][shown] for name in ("id", "text", "scope", "category"))
        public = Public(ids, texts.tolist(), standings.categories_of(ids, by_rules), self._scopes, scopes)
        return public, needed[shown].astype(np.int64)

    def _judged(self, ids: Ints) -> dict[str, np.ndarray]:
        """Columns, without the pages that have no text any more."""
        texts = np.array(self._texts_of(ids), object)
        ids, texts = ids[texts != ""], texts[texts != ""]
        return {
            "id": ids,
            "text": texts,
            "needed": np.fromiter(map(self._privacy.visitors_needed, texts), float),
            "scope": self._scopes.ids(texts.tolist()) if self._scopes else np.zeros_like(ids),
            "category": np.fromiter(map(self._rules.of, texts), object),
        }
