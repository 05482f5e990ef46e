from collections import Counter
from random import Random

from chaos.plan import KINDS, deal, shuffled_deck
from chaos.run import Run


def test_a_long_plan_has_every_kind():
    deck, dealt = shuffled_deck(KINDS, 60, Random(1)), Counter()
    while deck:
        dealt.update(kind for lane in deal(deck).values() for kind in lane)
    assert dealt.total() == 60
    assert dealt.keys() == set(KINDS)


def test_a_site_stays_exact_through_a_few_faults(tmp_path):
    names = ["kill-worker", "cut-kafka", "cut-redis", "fill-redis", "roll-back"]
    run = Run("single", seed=1, say=print)
    run.go([kind for kind in KINDS if kind.name in names], len(names), tmp_path)
    assert run.happened == Counter(names)
    assert run.reads > run.excused_reads
