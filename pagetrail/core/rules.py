"""Association rules, and finding those that apply to a visit (Jorge, Alves and Azevedo)."""

from typing import NamedTuple

import numpy as np

from pagetrail.core.arrays import NO_INTS, Floats, Ints, Rows, kernel
from pagetrail.core.proposals import Proposals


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


NO_RULES = Rules(np.array([-1]), np.array([1, 1]), np.array([0, 0]), NO_INTS, NO_INTS, np.empty(0))


def propose_by_rules(rules: Rules, observed: Rows, pages: int) -> Proposals:
    """Each consequent of a rule whose antecedent was observed, by its highest confidence.

    Rows of `observed` hold different pages, the latest first. An entry's source is the latest page of its antecedent.
    """
    starts = np.zeros_like(observed.starts)
    page, source, strength = NO_INTS, NO_INTS, np.empty(0)
    entry_of, stack = np.full(pages, -1), np.empty((len(rules.added_page), 2), np.int64)
    user = 0
    while user < observed.height:
        more = np.empty(pages + len(page) + 64 * observed.height, np.int64)
        used = starts[user]
        page, source = np.concatenate([page[:used], more]), np.concatenate([source[:used], more])
        strength = np.concatenate([strength[:used], more.view(float)])
        user = _match(rules, observed, user, entry_of, stack, Proposals(starts, page, strength, source))
    return Proposals(starts, page, strength, source)


@kernel
def _match(rules: Rules, observed: Rows, first_user: int, entry_of: Ints, stack: Ints, out: Proposals) -> int:
    """Returns the first user for whom there was no room."""
    for user in range(first_user, len(observed.starts) - 1):
        size = out.starts[user]
        if size + len(entry_of) > len(out.page):
            return user
        stack[0, 0], stack[0, 1], depth = 0, observed.starts[user + 1], 1
        while depth:
            depth -= 1
            node, latest = stack[depth, 0], stack[depth, 1]
            for rule in range(rules.first_rule[node], rules.first_rule[node + 1]):
                page = rules.consequent[rule]
                if entry_of[page] < out.starts[user]:
                    entry_of[page] = size
                    out.page[size], out.strength[size] = page, 0.0
                    size += 1
                if rules.confidence[rule] > out.strength[entry_of[page]]:
                    out.strength[entry_of[page]] = rules.confidence[rule]
                    out.source[entry_of[page]] = observed.values[latest]
            for position in range(observed.starts[user], observed.starts[user + 1]):
                low, high = rules.first_child[node], rules.first_child[node + 1]
                while high - low > 1:
                    middle = (low + high) // 2
                    low, high = (
                        (middle, high) if rules.added_page[middle] <= observed.values[position] else (low, middle)
                    )
                if low < high and rules.added_page[low] == observed.values[position]:
                    stack[depth, 0], stack[depth, 1] = low, min(latest, position)
                    depth += 1
        out.starts[user + 1] = size
    return len(observed.starts) - 1
