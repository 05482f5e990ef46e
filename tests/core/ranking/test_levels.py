from collections import defaultdict

import pytest

from batch.exports import rows_of
from pagetrail import PagetrailError, Recommender
from pagetrail.core.catalogue import Entry
from pagetrail.settings import Settings, load_settings
from pagetrail.store.memory import MemoryStore
from streamer.intake.loading import load
from tests import slow
from tests.sites import columns, site_hits, visits

RULES = ["/archive => old", r"/*/*/* => guides > \1 > \2", "/sport => news > sport", "/world => news"]


def category(page, depth):
    _, first, *rest = page.split("/")
    levels = {"archive": ["old"], "sport": ["news", "sport"], "world": ["news"]}.get(first, [])
    levels = levels or (["guides", first, rest[0]] if len(rest) == 2 else [])
    return " > ".join(levels[:depth]) if len(levels) >= depth else None


@pytest.mark.parametrize("basket", ["session", "user"])
def test_rules_at_each_level_follow_from_the_baskets_of_categories(basket):
    hits, store, settings = site_hits(3000), MemoryStore(), Settings(basket=basket, categories=RULES, max_antecedent=2)
    load([columns(hits)], store, settings)
    for depth, level in enumerate(["Theme", "subtheme", "3"], 1):
        baskets = defaultdict(set)
        for number, session in enumerate(slow.sessions(hits)):
            for name in filter(None, (category(hit.page, depth) for hit in session)):
                baskets[number if basket == "session" else session[0].user].add(name)
        found = {
            (tuple(antecedent), name): rest[:2] for antecedent, name, *rest in rows_of("rules", level, store, settings)
        }
        expected = slow.rules(baskets.values(), 5, 0.01, 2)
        assert found == {
            rule: pytest.approx([n / len(baskets), confidence]) for rule, (n, confidence) in expected.items()
        }
        assert found or (basket, depth) == ("session", 2)


def test_a_reader_with_no_settings_gets_categories_but_none_that_has_only_private_pages(store, settings):
    hits = [
        hit for n in range(6) for hit in visits(f"u{n}", "/docs/a", "/blog/b", "/account/me", f"/people/{n}", "/faq")
    ]
    hits += [hit for n in range(9) for hit in visits(f"v{n}", "/shop/c")]
    store.catalogue.put({"/faq": Entry(categories=("help",)), "/unseen": Entry(categories=("docs",))}, 0)
    load([columns(hits)], store, settings.model_copy(update={"categories": (r"/* => \1",)}))
    with Recommender() as recommender:
        items = recommender.recommend(pages=["/unseen", "/nowhere"], level="theme")
        assert [(item.page, item.reason, item.because) for item in items] == [
            ("blog", "rules", "docs"),
            ("help", "rules", "docs"),
            ("shop", "popular", None),
        ]
        assert [item.page for item in recommender.recommend("u1", level="theme", method="trending")] == ["shop"]
        for level, method, complaint in [
            ("topic", "rules", "No page has a topic"),
            ("genre", "rules", "Choose from page, theme, subtheme, topic"),
            ("theme", "next-step", "works on pages only"),
        ]:
            with pytest.raises(PagetrailError, match=complaint):
                recommender.recommend("u1", level=level, method=method)


@pytest.mark.parametrize(
    ("given", "complaint"),
    [
        ({"categories": "/docs"}, "expected PATH => THEME"),
        ({"categories": r"/docs/* => \2"}, "invalid group"),
        ({"levels": "theme,Theme"}, "different names"),
        ({"levels": "page"}, "different names"),
    ],
)
def test_bad_rules_and_levels_are_named(given, complaint):
    with pytest.raises(PagetrailError, match=complaint):
        load_settings(given)
