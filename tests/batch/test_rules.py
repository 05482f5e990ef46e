from random import Random

import pytest

from batch.rules import as_tree, mine_rules
from pagetrail import PagetrailError
from pagetrail.core.ranking.rules import propose_by_rules
from pagetrail.settings import Settings
from tests import slow
from tests.sites import rows_of


def some_baskets(random):
    return [
        list(dict.fromkeys(int(20 * random.random() ** 2) for _ in range(random.randint(1, 9)))) for _ in range(200)
    ]


def mined(baskets, **given):
    found = mine_rules(rows_of(baskets), Settings(**given))
    rules = {
        (tuple(sorted(page for page in antecedent if page >= 0)), consequent): (together, confidence)
        for antecedent, consequent, together, confidence in zip(*(column.tolist() for column in found))
    }
    assert len(rules) == len(found.consequent)
    return rules


@pytest.mark.parametrize("seed", range(10))
def test_mined_rules_are_all_that_reach_support_and_confidence(seed):
    random = Random(seed)
    baskets, least, longest = some_baskets(random), random.choice([1, 7, 14]), random.randint(1, 4)
    found = mined(baskets, min_support=least / 200, min_confidence=0.25, max_antecedent=longest)
    assert found == slow.rules(baskets, least, 0.25, longest) != {}


@pytest.mark.parametrize("limit", [1, 30, 400, 100_000])
def test_automatic_support_is_the_lowest_within_the_limit(limit):
    baskets = some_baskets(Random(limit))
    every = slow.rules(baskets, 5, 0.01)
    at_each_support = ({rule: value for rule, value in every.items() if value[0] >= least} for least in range(5, 201))
    assert mined(baskets, max_rules=limit) == next(rules for rules in at_each_support if len(rules) <= limit)


def test_a_support_set_by_hand_is_not_raised():
    with pytest.raises(PagetrailError, match=r"min_support 0\.01 gives more than 30 rules"):
        mined(some_baskets(Random(0)), min_support=0.01, max_rules=30)


def test_the_tree_finds_every_rule_that_applies():
    random = Random(0)
    baskets = some_baskets(random)
    rules = slow.rules(baskets, 5, 0.4)
    tree = as_tree(mine_rules(rows_of(baskets), Settings(min_confidence=0.4)))
    proposed = propose_by_rules(tree, rows_of(baskets), pages=20)
    for user, observed in enumerate(baskets):
        best = {}
        for (antecedent, page), (_, confidence) in rules.items():
            if set(antecedent) <= set(observed):
                best[page] = max(best.get(page, 0), confidence)
        entries = slice(*proposed.starts[user : user + 2])
        assert dict(zip(proposed.page[entries].tolist(), proposed.strength[entries].tolist())) == best
