"""The rules that are worth reading, of the many that a model has."""

from typing import NamedTuple

import numpy as np

from pagetrail.core.arrays import Mask
from pagetrail.core.ranking.model import Model

MOST_RULES, _MOST_PAGES = 8000, 4000
_LONGER_SHARE = 0.25


class Rule(NamedTuple):
    antecedent: list[int]
    consequent: int
    baskets: int
    confidence: float
    lift: float


def strongest_rules(model: Model, named: Mask) -> list[Rule]:
    """Those that account for most baskets beyond chance. Longer rules repeat shorter ones, so they get few places."""
    rules, node, parent, lift = model.rules, model.rules.node, model.rules.parent, model.lift
    may, step, named = named[rules.consequent], node, np.append(named, True)
    while step.any():
        may, step = may & named[rules.added_page[step]], parent[step]
    order = np.argsort(rules.baskets * (1 / lift - 1), kind="stable")
    order = order[may[order]]
    is_longer = parent[node[order]] > 0
    order = order[~is_longer | (np.cumsum(is_longer) <= _LONGER_SHARE * MOST_RULES)][:MOST_RULES]

    def antecedent(at: int) -> list[int]:
        return [*antecedent(parent[at]), int(rules.added_page[at])] if at else []

    chosen, pages = [], set[int]()
    for at in order.tolist():
        figures = int(rules.baskets[at]), round(float(rules.confidence[at]), 4), round(float(lift[at]), 2)
        chosen.append(rule := Rule(antecedent(node[at]), int(rules.consequent[at]), *figures))
        pages.update([*rule.antecedent, rule.consequent])
        if len(pages) >= _MOST_PAGES:
            break
    return chosen
