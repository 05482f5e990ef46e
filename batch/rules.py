"""Mining association rules: for each frequent antecedent, count the other pages of the baskets that hold it."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pagetrail.core.arrays import Floats, Ints, Rows, grouped, kernel, starts_of
from pagetrail.core.rules import Rules
from pagetrail.errors import PagetrailError
from pagetrail.settings import Settings

LEAST_AUTOMATIC_BASKETS = 5
_NO_PAGE = 2**31


class Mined(NamedTuple):
    antecedent: Ints
    """A row for each rule, filled up with -1."""
    consequent: Ints
    baskets: Ints
    confidence: Floats


class Limits(NamedTuple):
    min_baskets: int
    min_confidence: float
    max_rules: int
    may_raise_support: bool


def mine_rules(baskets: Rows, settings: Settings) -> Mined:
    """Every rule that reaches the support and the confidence. Rows of `baskets` hold different pages."""
    support = settings.min_support
    least = LEAST_AUTOMATIC_BASKETS if support is None else max(math.ceil(support * baskets.height - 1e-9), 1)
    # Items are the frequent pages, the most frequent first. Their rules come first and raise the support early.
    frequency = np.bincount(baskets.values)
    page_of = np.argsort(-frequency, kind="stable")[: np.count_nonzero(frequency >= least)]
    item_of = np.full(len(frequency), -1)
    item_of[page_of] = np.arange(len(page_of))
    items = baskets.through(item_of).distinct()

    room, depth = 2 * settings.max_rules + 1, settings.max_antecedent
    mined = Mined(np.empty((room, depth), np.int64), np.empty(room, np.int64), np.empty(room, np.int64), np.empty(room))
    holders = np.empty(items.height + depth * len(items.values), np.int32)
    holders[: items.height] = np.arange(items.height)
    limits = Limits(least, float(settings.min_confidence), settings.max_rules, support is None)
    found = _mine(items.starts, items.values.astype(np.int32), len(page_of), holders, limits, mined)
    if found < 0:
        raise PagetrailError(
            f"min_support {support} gives more than {settings.max_rules:,} rules. Raise it, or leave it out."
        )
    page_of = np.append(page_of, -1)
    antecedent, consequent = page_of[mined.antecedent[:found]], page_of[mined.consequent[:found]]
    return Mined(antecedent, consequent, mined.baskets[:found], mined.confidence[:found])


@kernel
def _mine(
    starts: Ints, items: NDArray[np.int32], width: int, holders: NDArray[np.int32], limits: Limits, out: Mined
) -> int:
    """Depth first through antecedents whose items descend. Returns the number of rules, or -1 for too many.

    An antecedent's baskets are a range of `holders`, which has a region for each depth.
    """
    deepest, all_baskets, least = out.antecedent.shape[1], len(starts) - 1, limits.min_baskets
    antecedent, rules_with = np.zeros(deepest, np.int64), np.zeros(all_baskets + 2, np.int64)
    count, met, next_free = np.zeros(width, np.int64), np.zeros(width + 1, np.int64), np.zeros(width, np.int64)
    stack = np.zeros((deepest * width + 1, 4), np.int64)
    stack[0, 1], stack[0, 3] = width, all_baskets
    waiting, size, within_limit = 1, 0, 0
    while waiting:
        waiting -= 1
        depth, last, begin, end = stack[waiting, 0], stack[waiting, 1], stack[waiting, 2], stack[waiting, 3]
        if end - begin < least:
            continue
        found = 0
        for basket in holders[begin:end]:
            for position in range(starts[basket], starts[basket + 1]):
                met[found] = items[position]
                found += count[items[position]] == 0
                count[items[position]] += 1
        if depth:
            antecedent[depth - 1] = last
            for place in range(depth):
                count[antecedent[place]] = 0
        else:
            for item in range(width):
                met[item] = width - 1 - item

        free = all_baskets + depth * len(items)
        for item in met[:found]:
            together, confidence = count[item], count[item] / (end - begin)
            if together < least:
                continue
            if depth < deepest and item < last:
                stack[waiting, 0], stack[waiting, 1] = depth + 1, item
                stack[waiting, 2], stack[waiting, 3] = free, free + together
                next_free[item] = free
                free += together
                waiting += 1
            if depth and confidence >= limits.min_confidence:
                if size == len(out.baskets):
                    size = _drop_rarer(out, size, least)
                for place in range(deepest):
                    out.antecedent[size, place] = antecedent[place] if place < depth else -1
                out.consequent[size], out.baskets[size], out.confidence[size] = item, together, confidence
                size += 1
                rules_with[together] += 1
                within_limit += 1
                while within_limit > limits.max_rules:
                    if not limits.may_raise_support:
                        return -1
                    within_limit -= rules_with[least]
                    least += 1
        if free > all_baskets + depth * len(items):
            for basket in holders[begin:end]:
                for position in range(starts[basket], starts[basket + 1]):
                    if next_free[items[position]]:
                        holders[next_free[items[position]]] = basket
                        next_free[items[position]] += 1
        for item in met[:found]:
            count[item] = next_free[item] = 0
    return _drop_rarer(out, size, least)


@kernel
def _drop_rarer(rules: Mined, size: int, least: int) -> int:
    kept = 0
    for rule in range(size):
        if rules.baskets[rule] >= least:
            for place in range(rules.antecedent.shape[1]):
                rules.antecedent[kept, place] = rules.antecedent[rule, place]
            rules.consequent[kept], rules.baskets[kept] = rules.consequent[rule], rules.baskets[rule]
            rules.confidence[kept] = rules.confidence[rule]
            kept += 1
    return kept


def as_tree(mined: Mined) -> Rules:
    antecedents = np.sort(np.where(mined.antecedent < 0, _NO_PAGE, mined.antecedent), axis=1)
    node, parent, added_page = np.zeros(len(antecedents), np.int64), np.empty(0, np.int64), np.array([-1])
    for pages in antecedents.T:
        longer = pages != _NO_PAGE
        children, child = np.unique(node[longer] * _NO_PAGE + pages[longer], return_inverse=True)
        node[longer] = len(added_page) + child
        parent, added_page = np.append(parent, children // _NO_PAGE), np.append(added_page, children % _NO_PAGE)
    by_consequent = np.argsort(mined.consequent)
    by_node = grouped(node[by_consequent], len(added_page)).through(by_consequent)
    first_child = 1 + starts_of(np.bincount(parent, minlength=len(added_page)))
    order = by_node.values
    return Rules(
        added_page, first_child, by_node.starts, mined.consequent[order], mined.baskets[order], mined.confidence[order]
    )
