from collections import Counter, defaultdict

import pytest

from batch.evaluation.all_but_one import LENGTHS, AllButOne
from pagetrail import PagetrailError
from pagetrail.settings import Settings
from tests import slow
from tests.sites import columns, site_hits, visits


def baskets_of(hits, kind, name):
    baskets = defaultdict(set)
    for number, session in enumerate(slow.sessions(hits)):
        baskets[number if kind == "session" else session[0].user].update(
            filter(None, (name(hit.page) for hit in session))
        )
    return [basket for basket in baskets.values() if basket]


def slow_lists(train, method):
    held, rules = Counter(page for basket in train for page in basket), slow.rules(train, 5, 0.01, 2)

    def recommend(observed):
        best = held if method == "popular" else Counter()
        for (antecedent, page), (_, confidence) in rules.items() if method == "rules" else ():
            if observed.issuperset(antecedent):
                best[page] = max(best[page], confidence)
        return sorted(best.keys() - observed, key=lambda page: (-best[page], page))

    return recommend


@pytest.mark.parametrize("method", ["rules", "popular"])
@pytest.mark.parametrize(("basket", "level"), [("session", "page"), ("user", "page"), ("user", "theme")])
def test_hiding_each_item_gives_the_measures_as_defined(log_of, method, basket, level):
    settings = Settings(basket=basket, max_antecedent=2, categories=[r"/*/*/* => \2"])
    train, test = site_hits(2500), site_hits(500, seed=2)
    name = str if level == "page" else lambda page: page.count("/") == 3 and page.split("/")[2]
    recommend, cases = slow_lists(baskets_of(train, basket, name), method), []
    for items in baskets_of(test, basket, name):
        cases += [(1 / len(items), hidden, recommend(items - {hidden})) for hidden in items if len(items) > 1]
    total = sum(weight for weight, _, _ in cases)
    rank_score = sum(weight * 2 ** (-pages.index(hidden) / 5) for weight, hidden, pages in cases if hidden in pages)
    items = len(set().union(*baskets_of(train, basket, name), *baskets_of(test, basket, name)))

    logs = (log_of(columns(each), settings, level) for each in (train, test))
    results = AllButOne(*logs, settings, "each", 0).report([method]).results
    assert [result.n for result in results] == list(LENGTHS)
    for result in (result.plainly() for result in results):
        hits = sum(weight for weight, hidden, pages in cases if hidden in pages[: result["n"]])
        listed = sum(weight * len(pages[: result["n"]]) for weight, _, pages in cases)
        expected = [hits / total, hits / listed, 2 * hits / (total + listed), min(result["n"] / items, 1)]
        assert [result[name] for name in ("recall", "precision", "f1", "random")] == pytest.approx(expected)
        assert result["rank_score"] == pytest.approx(100 * rank_score / total, abs=1e-4)


def test_the_split_follows_the_seed_and_no_test_basket_is_learned_from(log_of):
    log = log_of(columns([hit for user in range(50) for hit in visits(f"u{user}", f"/a{user}", f"/b{user}")]))
    report = AllButOne(log, None, Settings(min_support=0.001), "random", 0).report(["blend", "rules", "popular"])
    assert (report.facts["training_baskets"], report.facts["test_baskets"], report.facts["rules"]) == (40, 10, 80)
    assert {result.plainly()["recall"] for result in report.results} == {0}

    log = log_of(columns(site_hits(2500)))
    one, same, other = (AllButOne(log, None, Settings(), "random", seed).report(["rules"]) for seed in (1, 1, 2))
    assert one == same != other


def test_recall_at_each_support_is_that_of_rules_mined_at_it(log_of):
    log = log_of(columns(site_hits(2500)))
    curve = [each for each in AllButOne(log, None, Settings(), "each", 0).recall_by_support() if each[1].n == 5]
    assert len({result.measures["recall"] for _, result in curve}) > 1
    for support, result in curve:
        mined = AllButOne(log, None, Settings(min_support=support), "each", 0).report(["rules"]).results[3]
        assert mined.measures["recall"] == result.measures["recall"]


def test_baskets_of_one_page_cannot_be_tested(log_of):
    log = log_of(columns([hit for user in range(20) for hit in visits(f"u{user}", "/a")]))
    with pytest.raises(PagetrailError, match=r"No test basket has two different items \(4 have one"):
        AllButOne(log, None, Settings(), "random", 0)
