"""Mining association rules: count each frequent set of pages once, and look up its subsets for the confidences.

Items are the frequent pages, numbered from the most frequent. A set is extended only by items below its lowest, the
lowest first. So every subset of a set is counted before it, and the strongest rules come early and raise the support.
"""

import math
from typing import NamedTuple

import numpy as np

from pagetrail.core.arrays import Floats, Int32s, Ints, Rows, grouped, inner_kernel, kernel, lean_kernel, starts_of
from pagetrail.core.ranking.rules import Rules
from pagetrail.errors import PagetrailError
from pagetrail.settings import Settings

LEAST_AUTOMATIC_BASKETS = 5
_NO_PAGE = 2**31
_END = -1
# The columns of the tree of frequent sets. A set's extensions are consecutive rows, in order of item.
_ITEM, _BASKETS, _FIRST_CHILD, _CHILDREN, _FIRST_HOLDER, _HOLDERS_END = range(6)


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


class Search(NamedTuple):
    items: Int32s
    """Each basket's items, descending, and then _END."""
    holders: Int32s
    """A set's baskets are a range of this: the positions in `items` just past its lowest item."""
    tally: Int32s
    """For each item. Zero between uses."""
    met: Int32s
    page: Ints
    frequency: Ints
    """Like `page`, for each item."""


class Path(NamedTuple):
    """From the empty set down to the one at hand, as rows of the tree."""

    at: Ints
    """The set at each depth."""
    without: Ints
    """The set at one depth, less the item that was added at another."""
    pages: Ints
    """The one that was added at each depth, or -1."""


def mine_rules(baskets: Rows, settings: Settings) -> Mined:
    """Every rule that reaches the support and the confidence. Rows of `baskets` hold different pages."""
    support = settings.min_support
    least = LEAST_AUTOMATIC_BASKETS if support is None else max(math.ceil(support * baskets.height - 1e-9), 1)
    frequency = np.bincount(baskets.values)
    page_of = np.argsort(-frequency, kind="stable")[: np.count_nonzero(frequency >= least)]
    item_of = np.full(len(frequency), -1)
    item_of[page_of] = np.arange(len(page_of))

    depth, size = settings.max_antecedent, len(baskets.values)
    room = 2 * settings.max_rules + (depth + 1) * len(page_of)
    mined = Mined(np.empty((room, depth), np.int64), np.empty(room, np.int64), np.empty(room, np.int64), np.empty(room))
    items, holders = np.empty(size + baskets.height, np.int32), np.empty(baskets.height + depth * size, np.int32)
    tally, met = np.zeros((2, len(page_of) + 1), np.int32)
    search = Search(items, holders, tally, met, page_of, frequency[page_of])
    limits = Limits(least, float(settings.min_confidence), settings.max_rules, support is None)
    found = _mine(search, _lay_out(baskets, item_of, search), limits, mined)
    if found < 0:
        raise PagetrailError(
            f"min_support {support} gives more than {settings.max_rules:,} rules. Raise it, or leave it out."
        )
    return Mined(mined.antecedent[:found], mined.consequent[:found], mined.baskets[:found], mined.confidence[:found])


@lean_kernel
def _lay_out(baskets: Rows, item_of: Ints, search: Search) -> int:
    """Keeps the baskets with two or more items, as the holders of the empty set. Returns how many those are."""
    items, size, kept = search.items, 0, 0
    for basket in range(len(baskets.starts) - 1):
        end = size
        for position in range(baskets.starts[basket], baskets.starts[basket + 1]):
            item, place = item_of[baskets.values[position]], end
            if item >= 0:
                while place > size and items[place - 1] < item:
                    items[place] = items[place - 1]
                    place -= 1
                items[place] = item
                end += 1
        if end - size > 1:
            search.holders[kept], items[end] = size, _END
            size, kept = end + 1, kept + 1
    return kept


@kernel
def _mine(search: Search, baskets: int, limits: Limits, out: Mined) -> int:
    """Depth first through the frequent sets. Returns the number of rules, or -1 for too many."""
    deepest, count, met = out.antecedent.shape[1], search.tally, search.met
    tree, sets = np.zeros((4 * len(count), 6), np.int32), 1
    path = Path(
        np.zeros(deepest + 1, np.int64), np.zeros((deepest + 1, deepest + 1), np.int64), np.zeros(deepest + 1, np.int64)
    )
    # For each depth: the last sibling of its set, and where the holders of all the siblings end.
    last, free = np.zeros(deepest + 1, np.int64), np.zeros(deepest + 1, np.int64)
    rules_with, least = np.zeros(baskets + 2, np.int64), limits.min_baskets
    at, size, dropped, depth = path.at, 0, 0, 0
    tree[0, _ITEM], tree[0, _HOLDERS_END], free[0] = len(search.page), baskets, baskets
    while True:
        begin, end = tree[at[depth], _FIRST_HOLDER], tree[at[depth], _HOLDERS_END]
        found = _count(search, begin, end, tree[at[depth], _ITEM], least) if end - begin >= least else 0
        if depth and found:
            if size + found * (depth + 1) > len(out.baskets):
                size, dropped = _drop_rarer(out, size, least), 0
            had, size = size, _add_rules(search, found, tree, path, depth, limits.min_confidence, out, size)
            for rule in range(had, size):
                rules_with[out.baskets[rule]] += 1
            while size - dropped > limits.max_rules:
                if not limits.may_raise_support:
                    return -1
                dropped, least = dropped + rules_with[least], least + 1
        if depth < deepest and found:
            if sets + found > len(tree):
                tree = _doubled(tree)
            tree[at[depth], _FIRST_CHILD], tree[at[depth], _CHILDREN] = sets, found
            free[depth + 1] = _extend(search, begin, end, tree[sets : sets + found], free[depth])
            at[depth + 1], last[depth + 1] = sets - 1, sets + found - 1
            sets, depth = sets + found, depth + 1
        for index in range(found):
            count[met[index]] = 0
        while depth and at[depth] == last[depth]:
            depth -= 1
        if not depth:
            return _drop_rarer(out, size, least) if dropped else size
        at[depth] += 1


@kernel
def _doubled(tree: Int32s) -> Int32s:
    larger = np.zeros((2 * len(tree), tree.shape[1]), np.int32)
    for row in range(len(tree)):
        for column in range(tree.shape[1]):
            larger[row, column] = tree[row, column]
    return larger


@inner_kernel
def _add_rules(
    search: Search,
    found: int,
    tree: Int32s,
    path: Path,
    depth: int,
    min_confidence: float,
    out: Mined,
    size: int,
) -> int:
    """The rules of each extension of the set at hand. Returns how many rules there then are."""
    at, without, pages = path
    for place in range(1, len(at)):
        pages[place] = search.page[tree[at[place], _ITEM]] if place <= depth else -1
    for place in range(1, depth):
        without[depth, place] = _child(tree, without[depth - 1, place], tree[at[depth], _ITEM])
    without[depth, depth] = at[depth - 1]
    for index in range(found):
        item, together = search.met[index], search.tally[search.met[index]]
        pages[0] = search.page[item]
        for place in range(depth + 1):  # The depth of the consequent, where 0 stands for the new item.
            antecedent = _child(tree, without[depth, place], item) if place else at[depth]
            held = search.frequency[tree[antecedent, _ITEM]] if depth == 1 else tree[antecedent, _BASKETS]
            if together / held >= min_confidence:
                for other in range(1, len(at)):
                    out.antecedent[size, other - 1] = pages[0 if other == place else other]
                out.consequent[size] = pages[place]
                out.baskets[size], out.confidence[size] = together, together / held
                size += 1
    return size


@inner_kernel
def _count(search: Search, begin: int, end: int, lowest: int, least: int) -> int:
    """Count the items that extend a set. The frequent ones are left in `met`, in order, and keep their counts."""
    items, holders, count, met = search.items, search.holders, search.tally, search.met
    seen, found = 0, 0
    is_sparse = lowest > 16 * (end - begin)  # Otherwise it is quicker to look at every lower item than to list them.
    for holder in range(begin, end):
        position = np.uint32(holders[np.uint32(holder)])
        while items[position] != _END:
            item = np.uint32(items[position])
            if is_sparse:
                met[np.uint32(seen)] = item
                seen += count[item] == 0
            count[item] += 1
            position += np.uint32(1)
    for index in range(seen if is_sparse else lowest):
        lower = met[index] if is_sparse else index
        met[found], count[lower] = lower, count[lower] if count[lower] >= least else 0
        found += count[lower] > 0
    gap = found if is_sparse else 1
    while gap > 1:  # A Shell sort. NumPy's takes seconds to compile, and long to set up for a few items.
        gap = gap // 3 + (gap < 3)
        for index in range(gap, found):
            lower, place = met[index], index
            while place >= gap and met[place - gap] > lower:
                met[place], place = met[place - gap], place - gap
            met[place] = lower
    return found


@inner_kernel
def _extend(search: Search, begin: int, end: int, children: Int32s, free: int) -> int:
    """Fill in a set's extensions, and deal them their holders from `free` on. Returns where those end."""
    items, holders, next_free, met = search.items, search.holders, search.tally, search.met
    for child in range(len(children)):
        item = met[child]
        children[child, _ITEM], children[child, _BASKETS], children[child, _FIRST_HOLDER] = item, next_free[item], free
        free, next_free[item] = free + next_free[item], free
    for holder in range(begin, end):
        position = np.uint32(holders[np.uint32(holder)])
        while items[position] != _END:
            lower = np.uint32(items[position])
            position += np.uint32(1)
            if next_free[lower]:
                holders[np.uint32(next_free[lower])] = position
                next_free[lower] += items[position] != _END  # A basket with no lower item extends nothing.
    for child in range(len(children)):
        children[child, _HOLDERS_END] = next_free[met[child]]
    return free


@inner_kernel
def _child(tree: Int32s, parent: int, item: int) -> int:
    low, width = tree[parent, _FIRST_CHILD], tree[parent, _CHILDREN]
    while width > 1:
        low += width // 2 if tree[low + width // 2, _ITEM] <= item else 0
        width -= width // 2
    return int(low)


@inner_kernel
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
