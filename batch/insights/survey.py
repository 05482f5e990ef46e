"""All that the dashboard and the report show of a site's history, as one JSON document that names no user."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np
import orjson

from batch.insights.groups import find_groups
from batch.insights.naming import may_be_named, naming_terms
from batch.insights.pitfalls import Pitfall, find_pitfalls
from batch.insights.places import Places, flows_among, laid_out, main_flows, places_of
from batch.insights.quality import weights_of
from batch.insights.strong_rules import strongest_rules
from batch.insights.traffic import traffic_of
from batch.insights.walks import Walker
from batch.log import Log, read_log
from pagetrail.clock import now_ms
from pagetrail.core.arrays import Mask
from pagetrail.core.categories import PAGE_LEVEL
from pagetrail.core.ranking.model import Model
from pagetrail.core.sessions import Cutting
from pagetrail.settings import Settings
from pagetrail.store.base import Store
from pagetrail.store.records import page_texts

_PLACES_MAPPED, _FLOWS, _CLUSTERS_LISTED, _PAGES_OF_A_CLUSTER, _TOP_PAGES = 36, 24, 300, 10, 10


class Survey:
    """It reads the site's log, which the batch job goes on to learn from."""

    def __init__(self, store: Store, settings: Settings) -> None:
        self._settings, walker, self._made_ms = settings, Walker(Cutting.of(settings)), now_ms()
        self.log: Log = read_log(store, settings, walker.add)
        self._uncounted = +walker.uncounted
        self._pitfalls = find_pitfalls(walker.take(), partial(page_texts, store), settings)
        self._numbers: dict[str, int] = {}

    def document(self, model: Model, quality: Mapping[str, Any] | None) -> bytes:
        """It refers to pages and categories by their position in its `pages`."""
        log, settings = self.log, self._settings
        named = may_be_named(log.texts, log.visitors, settings)
        places = places_of(log, model, named)
        flows, groups = flows_among(log, places, min(_PLACES_MAPPED, len(places.sessions))), find_groups(log, places)
        listed = {*range(len(flows)), *np.flatnonzero(places.cluster >= 0)[:_CLUSTERS_LISTED].tolist()}
        listed |= {place for group in groups for place in [*group.order, *(mark.place for mark in group.marks)]}
        top = np.argsort(-log.pages.sessions * named, kind="stable")[: min(_TOP_PAGES, named.sum())].tolist()
        document = {
            "made_ms": self._made_ms,
            "goals": settings.goals,
            "naming": naming_terms(settings),
            "traffic": traffic_of(log),
            "uncounted": self._uncounted,
            "top_pages": [(self._number(log.texts[page]), log.pages.sessions[page]) for page in top],
            "clusters": model.clusters.height,
            "places": {str(place): self._place(model, places, place) for place in sorted(listed)},
            "map": laid_out(flows).round(3).tolist(),
            "flows": main_flows(flows, _FLOWS),
            "basket": model.terms.basket,
            "rules": self._rules(model, named),
            "pitfalls": list(map(self._pitfall, self._pitfalls)),
            "groups": groups,
            "quality": quality,
            "weights": weights_of(model),
        }
        document["pages"] = list(self._numbers)
        return orjson.dumps(document, lambda record: record._asdict(), orjson.OPT_SERIALIZE_NUMPY)

    def _number(self, page: str) -> int:
        return self._numbers.setdefault(page, len(self._numbers))

    def _place(self, model: Model, places: Places, place: int) -> dict[str, Any]:
        pages, cluster = places.pages.row(place)[:_PAGES_OF_A_CLUSTER].tolist(), int(places.cluster[place])
        facts = (
            {"cluster": cluster, "score": model.cluster_scores[cluster], "size": len(model.clusters.row(cluster))}
            if cluster >= 0
            else {}
        )
        listed = [(self._number(self.log.texts[page]), self.log.pages.sessions[page]) for page in pages]
        return {"sessions": places.sessions[place], "pages": listed, **facts}

    def _rules(self, model: Model, named: Mask) -> list[dict[str, Any]]:
        pages = self.log.numbers.find(model.pages)
        levels = [(PAGE_LEVEL, model, np.array([*self.log.texts, ""], object)[pages], np.append(named, False)[pages])]
        for level in model.levels:
            is_named = np.isin(np.arange(len(level.categories)), level.category_of(self.log.numbers.ids[named]))
            levels += [(level.name, level.model, np.array(level.categories, object), is_named)] * bool(level.categories)
        return [
            {
                "level": name,
                "all": len(own.rules.consequent),
                "baskets": own.baskets,
                "rows": [
                    [[self._number(texts[page]) for page in antecedent], self._number(texts[consequent]), *figures]
                    for antecedent, consequent, *figures in strongest_rules(own, may)
                ],
            }
            for name, own, texts, may in levels
        ]

    def _pitfall(self, pitfall: Pitfall) -> dict[str, Any]:
        return pitfall._asdict() | {
            "path": list(map(self._number, pitfall.path)),
            "came_from": list(map(self._number, pitfall.came_from)),
            "looked_for": pitfall.looked_for and self._number(pitfall.looked_for),
            "link_on": self._number(pitfall.link_on),
        }
