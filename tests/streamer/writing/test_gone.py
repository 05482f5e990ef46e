import random
from itertools import pairwise

import pytest

from pagetrail.settings import Settings
from streamer.writing.gone import GonePages
from streamer.writing.pipeline import Pipeline
from tests.sites import START_MS, columns, disordered
from tests.slow import Hit


def gone_among(hits):
    viewed = {page: max(hit.ms for hit in hits if hit[1::2] == (page, 200)) for _, page, _, s in hits if s == 200}
    return {
        page
        for page, ms in viewed.items()
        if len({hit.user for hit in hits if hit[1::2] == (page, 404) and hit.ms > ms}) >= 3
    }


@pytest.mark.parametrize("seed", range(2))
def test_a_page_is_gone_while_three_visitors_have_missed_it_since_its_last_view(any_store, seed):
    chance, pipeline = random.Random(seed), Pipeline(any_store, Settings())
    hits = [
        Hit(f"u{chance.randrange(6)}", f"/{chance.randrange(20)}", START_MS + 1000 * step, status)
        for step, status in enumerate(chance.choices([200, 404, 500], [3, 7, 1], k=300))
    ]
    arriving, verdicts = disordered(hits, chance), []
    for first in range(0, len(arriving), 40):
        pipeline.add(columns(arriving[first : first + 40]), write_lists=False)
        GonePages(any_store).follow(START_MS)
        verdicts.append(any_store.catalogue.gone())
        assert verdicts[-1] == gone_among(arriving[: first + 40])
    assert any(before - after for before, after in pairwise(verdicts)), "no page came back"
