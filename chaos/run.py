"""One run on one topology: a group of faults, a check, and so on until the deck is used up."""

import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from random import Random

from chaos import Broken
from chaos.plan import FIRST, deal, shuffled_deck
from chaos.site import Site
from tests.sites import exported

_MOST_MISSES_IN_A_ROW = 10
_CHECKS_THAT_NEED_NEIGHBOURS = 10


class Run:
    def __init__(self, topology, seed, say):
        self.topology, self._seed, self._say = topology, seed, say
        self.happened, self.history = Counter(), []
        self.checks = self.checks_with_neighbours = self.reads = self.excused_reads = self.seconds = 0
        self._misses, self._random = Counter(), Random(f"{seed} {topology}")

    def go(self, kinds, faults, folder):
        began = time.monotonic()
        deck = shuffled_deck([kind for kind in kinds if kind.only_on in (None, self.topology)], faults, self._random)
        with ExitStack() as stack:
            site = Site(self.topology, self._seed, folder, stack)
            while deck:
                deck += self._strike_group(site, deal(deck))
                site.check()
                self.checks += 1
                self.checks_with_neighbours += bool(site.store.state().model and exported(site.store, "neighbours"))
                self._note(f"exact after {self.happened.total()} faults")
        if self.checks >= _CHECKS_THAT_NEED_NEIGHBOURS and not self.checks_with_neighbours:
            raise Broken("No model had neighbours, so no check could have found a forgotten user among them.")
        self.reads, self.excused_reads = site.reader.reads, site.reader.excused
        self.seconds = time.monotonic() - began

    def _strike_group(self, site, group):
        """Returns the faults that missed, to be tried again."""
        randoms = {lane: Random(self._random.random()) for lane in group}
        missed = self._strike_lane(site, group.pop(FIRST), randoms[FIRST])
        with ThreadPoolExecutor(len(group)) as pool:
            lanes = [pool.submit(self._strike_lane, site, kinds, randoms[lane]) for lane, kinds in group.items()]
        return missed + [kind for lane in lanes for kind in lane.result()]

    def _strike_lane(self, site, kinds, random):
        missed = []
        for kind in kinds:
            time.sleep(random.uniform(0.1, 1))
            self._note(f"{kind.name} begins")
            if kind.strike(site, random):
                self.happened[kind.name] += 1
                self._misses[kind] = 0
                self._note(f"{kind.name} ends")
            else:
                missed.append(kind)
                self._misses[kind] += 1
                self._note(f"{kind.name} missed, and does not count")
            if self._misses[kind] == _MOST_MISSES_IN_A_ROW:
                raise Broken(f"{kind.name} missed {_MOST_MISSES_IN_A_ROW} times in a row.")
        return missed

    def _note(self, what):
        # The time is written as in the workers' logs.
        self.history.append(f"{time.strftime('%H:%M:%S')} {self.topology}: {what}")
        self._say(self.history[-1])
