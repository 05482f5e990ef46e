"""How the blend and each method alone did on the newest traffic, which the blend's fit had held out."""

from collections.abc import Sequence
from typing import Any, get_args

import numpy as np

from batch.evaluation.measures import Estimate, Resampling, rank_of
from batch.fitting import Trial
from pagetrail.core.ranking import blend
from pagetrail.core.ranking.model import Model
from pagetrail.core.recommendation import Method

LENGTH, _FEWEST_QUERIES = 10, 20
_OF_THE_PAGE = {"recent views": slice(-3), "all-time popularity": slice(-3, -1), "being new": slice(-1, None)}


def quality_of(trials: Sequence[Trial]) -> dict[str, Any] | None:
    """None if there was too little traffic."""
    if sum(trial.is_held_out.sum() for trial in trials) < _FEWEST_QUERIES:
        return None
    asked = np.concatenate([trial.is_held_out for trial in trials])
    resampling = Resampling(np.concatenate([trial.users for trial in trials])[asked])
    showable, methods = len(trials[0].ranker.public.ids), []
    for method in get_args(Method):
        ranks, listed = [], []
        for ranker, visits, neighbours, _, targets, _ in trials:
            ranked = ranker.rank(visits, neighbours, LENGTH, method)
            ranks.append(rank_of(targets, np.append(ranker.ids, 0)[ranked.page], ranked.length))
            listed.append(ranker.ids[ranked.page[ranked.page >= 0]])
        rank = np.concatenate(ranks)[asked]
        hit_rate = Estimate.of(resampling.ratio(rank < LENGTH, np.ones(len(rank))))
        coverage = len(np.unique(np.concatenate(listed))) / max(showable, 1)
        figures = {"hit_rate": hit_rate.value, "interval": hit_rate.interval, "mrr": float((1 / (rank + 1)).mean())}
        methods.append({"method": method, **figures, "coverage": coverage})
    return {"queries": int(asked.sum()), "lists": len(asked), "showable": showable, "methods": methods}


def weights_of(model: Model) -> list[dict[str, Any]]:
    """Summed for each kind of signal. In the midst of a visit, they are those for its second page."""
    by_stage = blend.stages(np.array([True, False]), np.array([0, 2])) @ model.weights
    of_signals, first = by_stage.reshape(2, -1, blend.SIGNALS).sum(axis=1), blend.LAYOUT.first_signal
    kinds = {
        family.name: of_signals[:, begin:end]
        for family, begin, end in zip(blend.FAMILIES, first, first[1:])
        if family.reason != blend.REVISIT or model.terms.exclude == "session"
    }
    kinds |= {name: of_signals[:, blend.PAGE_SIGNALS][:, part] for name, part in _OF_THE_PAGE.items()}
    return [{"signal": name, "start": own[0].sum(), "midst": own[1].sum()} for name, own in kinds.items() if own.size]
