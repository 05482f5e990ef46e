"""Association rules, and finding those that apply to a visit (Jorge, Alves and Azevedo)."""

from typing import NamedTuple

import numpy as np

from pagetrail.core.arrays import (
    NO_INTS,
    Floats,
    Ints,
    Mask,
    Numbers,
    Rows,
    blank_marks,
    inner_kernel,
    lean_kernel,
    starts_of,
)
from pagetrail.core.ranking.proposals import Proposals


class Rules(NamedTuple):
    """Antecedents form a tree. Node 0 is the empty one, and each other node adds a larger page to its parent."""

    added_page: Ints
    first_child: Ints
    """A node's children are the nodes from `first_child[node]` to `first_child[node + 1]`, in order of page."""
    first_rule: Ints
    """Likewise for its rules."""
    consequent: Ints
    baskets: Ints
    """Those that hold the antecedent and the consequent."""
    confidence: Floats

    @property
    def node(self) -> Ints:
        """The antecedent of each rule."""
        return Rows(self.first_rule, self.consequent).owners

    @property
    def parent(self) -> Ints:
        """Of each node. The first is its own."""
        return np.append(0, Rows(self.first_child, self.added_page).owners)

    def only(self, kept: Mask) -> "Rules":
        columns = self.consequent[kept], self.baskets[kept], self.confidence[kept]
        return Rules(self.added_page, self.first_child, starts_of(kept)[self.first_rule], *columns)


NO_RULES = Rules(np.array([-1]), np.array([1, 1]), np.array([0, 0]), NO_INTS, NO_INTS, np.empty(0))


def propose_by_rules(rules: Rules, observed: Rows, pages: int) -> Proposals:
    """Each consequent of a rule whose antecedent was observed, by its highest confidence.

    Rows of `observed` hold different pages, the latest first. An entry's source is the latest page of its antecedent.
    """
    starts, stack = np.zeros(len(observed.starts), np.int64), np.empty((len(rules.added_page), 2), np.int64)
    out, user = Proposals(starts, NO_INTS, np.empty(0), NO_INTS), 0
    marks = blank_marks(2 * pages)
    while user < observed.height:
        used, room = starts[user], pages + 2 * len(out.page) + 64 * observed.height
        had, out = out, Proposals(starts, np.empty(room, np.int64), np.empty(room), np.empty(room, np.int64))
        for column, filled in zip(out[1:], had[1:]):
            column[:used] = filled[:used]
        user = _match(rules, observed, user, marks[:pages], marks[pages:], stack, out)
    return out


@lean_kernel
def _match(
    rules: Rules, observed: Rows, first_user: int, place_of: Numbers, seen_at: Numbers, stack: Ints, out: Proposals
) -> int:
    """Returns the first user for whom there was no room."""
    for user in range(first_user, len(observed.starts) - 1):
        size, pages = out.starts[user], observed.values[observed.starts[user] : observed.starts[user + 1]]
        if size + len(place_of) > len(out.page):
            return user
        _mark(pages, seen_at, 1)
        stack[0, 0], stack[0, 1], depth = 0, len(pages), 1
        while depth:
            depth -= 1
            node, latest = stack[depth, 0], stack[depth, 1]
            for rule in range(rules.first_rule[node], rules.first_rule[node + 1]):
                page = rules.consequent[rule]
                if not place_of[page]:
                    place_of[page] = size - out.starts[user] + 1
                    out.page[size], out.strength[size] = page, 0.0
                    size += 1
                entry = out.starts[user] + place_of[page] - 1
                if rules.confidence[rule] > out.strength[entry]:
                    out.strength[entry], out.source[entry] = rules.confidence[rule], pages[latest]
            first, end = rules.first_child[node], rules.first_child[node + 1]
            # Through the children or through the pages, whichever are fewer.
            by_child = end - first < 4 * len(pages)
            for index in range(end - first if by_child else len(pages)):
                child = first + index if by_child else _last_up_to(rules.added_page, first, end, pages[index])
                position = np.int64(seen_at[rules.added_page[child]]) - 1
                if position >= 0 and (by_child or position == index):
                    stack[depth, 0], stack[depth, 1] = child, min(latest, position)
                    depth += 1
        _mark(pages, seen_at, 0)
        for entry in range(out.starts[user], size):
            place_of[out.page[entry]] = 0
        out.starts[user + 1] = size
    return len(observed.starts) - 1


@inner_kernel
def _mark(pages: Ints, seen_at: Numbers, step: int) -> None:
    for position, page in enumerate(pages):
        if page < len(seen_at):
            seen_at[page] = (position + 1) * step


@inner_kernel
def _last_up_to(rising: Ints, low: int, high: int, value: int) -> int:
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (middle, high) if rising[middle] <= value else (low, middle)
    return low
