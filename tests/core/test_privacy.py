import math

import pytest

from pagetrail.core.privacy import USUAL_PRIVATE_PAGES, Privacy


@pytest.mark.parametrize(
    ("page", "needed"),
    [
        *[
            (page, math.inf)
            for page in ("/admin", "/Account/7", "/search?q=x", "/en-gb/cart", "shop.example/login.php")
        ],
        *[(page, 3) for page in ("/", "/accounting", "/docs/search", "/wiki/Albert_Einstein_(1879)", "/articles/1432")],
        *[(page, math.inf) for page in ("/?s=rash", "/index.php?route=account/order", "/index.php/admin/x", "admin/x")],
        ("/d/123e4567-e89b-12d3-a456-426614174000", 30),
        ("/s?ref=Zx81Kq-Lm4_pR7tYvB2", 30),
    ],
)
def test_visitors_that_a_page_needs_by_default(page, needed):
    assert Privacy(USUAL_PRIVATE_PAGES, 3).visitors_needed(page) == needed


def test_own_patterns_are_paths_with_wildcards_and_nothing_more():
    privacy = Privacy(["/team/*/notes", "/a+b/", "/internal/*", "draft-7"], 1)
    pages = ["/team/x/notes/1", "/a+b", "/internal/x", "draft-7", "/aab", "/team/x", "/admin"]
    assert [privacy.visitors_needed(page) for page in pages] == [math.inf] * 4 + [1] * 3
    assert Privacy([], 1).visitors_needed("/") == 1
