"""Rule mining against pyfim, both from the same Python lists. It fails unless they find the same rules."""

import time
from functools import partial
from itertools import chain, pairwise

import numpy as np

from batch.rules import mine_rules
from batch.snapshot import baskets_of
from benchmarks.sites import log_of, whole_file
from pagetrail.core.arrays import Rows, starts_of
from pagetrail.settings import Settings
from streamer.synthetic.news import synthetic_hits

SESSIONS = 1_000_000


def print_mining(data):
    print("\nMining rules of up to three pages and a confidence of 1%, the best of several runs")
    for name in ("msweb-train.csv.gz", "oulad-aaa.csv.gz") if data else ():
        compare(name, _baskets(whole_file(data / name)), min_baskets=10, runs=9)
    compare("synthetic news site", _baskets(synthetic_hits())[:SESSIONS], min_baskets=25, runs=3)


def _baskets(hits):
    rows = baskets_of(log_of(hits).sessions, "session")[1]
    pages, starts = rows.values.tolist(), rows.starts.tolist()
    return [pages[begin:end] for begin, end in pairwise(starts)]


def compare(name, baskets, min_baskets, runs):
    import fim

    settings = Settings(min_support=min_baskets / len(baskets), max_rules=2_000_000)
    options = {"target": "r", "supp": -min_baskets, "conf": 1, "zmin": 2, "zmax": 4, "report": "ab", "mode": "o"}

    def as_arrays():
        lengths = np.fromiter(map(len, baskets), np.int64, len(baskets))
        return Rows(starts_of(lengths), np.fromiter(chain.from_iterable(baskets), np.int64, lengths.sum()))

    contenders = {
        "Pagetrail": lambda: mine_rules(as_arrays(), settings),
        "from arrays": partial(mine_rules, as_arrays(), settings),
        "fpgrowth": partial(fim.fpgrowth, baskets, **options),
        "eclat": partial(fim.eclat, baskets, **options),
    }
    seconds, found = {}, {}
    for _ in range(runs + 1):
        for contender, mine in contenders.items():
            found[contender], began = None, time.perf_counter()
            found[contender] = mine()
            seconds[contender] = min(time.perf_counter() - began, seconds.get(contender, np.inf))
    ours = {
        (frozenset(antecedent) - {-1}, page): (together, confidence)
        for antecedent, page, together, confidence in zip(*(column.tolist() for column in found["Pagetrail"]))
    }
    theirs = {(frozenset(body), head): (together, together / held) for head, body, together, held in found["fpgrowth"]}
    assert ours == theirs, f"The rules differ: {len(ours):,} against {len(theirs):,}."
    times = ", ".join(f"{contender} {1000 * each:.0f} ms" for contender, each in seconds.items())
    print(
        f"  {name}, {len(baskets):,} baskets, a support of {min_baskets}: the same {len(ours):,} rules\n"
        f"    {times}: {min(seconds['fpgrowth'], seconds['eclat']) / seconds['Pagetrail']:.1f} times as fast",
        flush=True,
    )
