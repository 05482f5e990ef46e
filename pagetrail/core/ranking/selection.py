"""From scored pages to lists."""

from typing import NamedTuple

import numpy as np

from pagetrail.core.arrays import Floats, Ints, Numbers, blank_marks, kernel, lean_kernel
from pagetrail.core.ranking.blend import NEW, POPULAR
from pagetrail.core.ranking.candidates import Limits
from pagetrail.core.ranking.proposals import Proposals


class Ranked(NamedTuple):
    """A row for each user, best first. Only its first `length` places are filled."""

    length: Ints
    page: Ints
    score: Floats
    reason: Ints
    source: Ints
    """As in `Proposals`."""


def best(proposals: Proposals, reason: Ints | int, limits: Limits, n: int) -> Ranked:
    """The strongest that may be shown, and then by text. There is a reason for each entry, or one for all."""
    cases, size = len(proposals.starts) - 1, proposals.starts[-1]
    page, reasons, source = np.full((3, cases, n), -1)
    out = Ranked(np.zeros(cases, np.int64), page, np.zeros((cases, n)), reasons, source)
    _pick(
        proposals,
        np.full(size, reason) if isinstance(reason, int) else reason,
        limits,
        blank_marks(len(limits.opens)),
        out,
    )
    return out


@lean_kernel
def _pick(proposals: Proposals, reasons: Ints, limits: Limits, is_left_out: Numbers, out: Ranked) -> None:
    """While a list is chosen, it holds entries of the proposals in place of pages."""
    length, best, page, strength = out.length, out.page, proposals.page, proposals.strength
    n, text_rank = best.shape[1], limits.text_rank
    for case in range(len(length)):
        left_out = limits.left_out.values[limits.left_out.starts[case] : limits.left_out.starts[case + 1]]
        for each in left_out:
            is_left_out[each] = 1
        for entry in range(proposals.starts[case], proposals.starts[case + 1]):
            if is_left_out[page[entry]] or limits.opens[page[entry]] > limits.moment[case]:
                continue
            if limits.scope[case] and limits.scope_of[page[entry]] != limits.scope[case]:
                continue
            place = length[case]
            while place:
                rival = best[case, place - 1]
                if (strength[rival], -text_rank[page[rival]]) > (strength[entry], -text_rank[page[entry]]):
                    break
                if place < n:
                    best[case, place] = rival
                place -= 1
            if place < n:
                best[case, place], length[case] = entry, min(length[case] + 1, n)
        for each in left_out:
            is_left_out[each] = 0
        for place in range(length[case]):
            entry = best[case, place]
            best[case, place], out.score[case, place] = page[entry], strength[entry]
            out.reason[case, place], out.source[case, place] = reasons[entry], proposals.source[entry]


def spread(ranked: Ranked, spare: Proposals, cluster_of: Ints, most: int, n: int) -> Ranked:
    """The first `n` entries of each list that leave no cluster with more than `most`, and then spare pages."""
    shape = len(ranked.length), n
    out = Ranked(0 * ranked.length, np.full(shape, -1), np.zeros(shape), np.full(shape, POPULAR), np.full(shape, -1))
    listed_for, taken = np.zeros((2, len(cluster_of)), np.int64)
    _spread(ranked, spare, cluster_of, most, listed_for, taken, out)
    return out


@lean_kernel
def _spread(
    ranked: Ranked, spare: Proposals, cluster_of: Ints, most: int, listed_for: Ints, taken: Ints, out: Ranked
) -> None:
    for case, had in enumerate(ranked.length):
        length = 0
        for place in range(had + spare.starts[case + 1] - spare.starts[case]):
            page = ranked.page[case, place] if place < had else spare.page[spare.starts[case] + place - had]
            is_full = length == out.page.shape[1] or (cluster_of[page] >= 0 and taken[cluster_of[page]] == most)
            if is_full or listed_for[page] == case + 1:
                continue
            if place < had:
                out.score[case, length], out.reason[case, length] = (
                    ranked.score[case, place],
                    ranked.reason[case, place],
                )
            out.page[case, length], listed_for[page], length = page, case + 1, length + 1
            taken[cluster_of[page]] += 1
        out.length[case] = length
        for place in range(length):
            taken[cluster_of[out.page[case, place]]] = 0


@kernel
def give_places(ranked: Ranked, new: Proposals, share: float, seeds: Ints, cluster_of: Ints, most: int) -> None:
    """Put new pages in the last places, so that they have this share of them on average. The first place stays."""
    for case, length in enumerate(ranked.length):
        pages, offered = ranked.page[case], new.page[new.starts[case] : new.starts[case + 1]]
        place, first = length - 1, max(length - int(share * length + seeds[case] % 1024 / 1024), 1)
        for turn in range(len(offered)):
            page, alike = offered[(seeds[case] // 1024 + turn) % len(offered)], 0
            for other in range(length):
                alike += other != place and cluster_of[pages[other]] == cluster_of[page] >= 0
            if place >= first and alike < most and not (pages == page).any():
                pages[place], ranked.reason[case, place], ranked.source[case, place] = page, NEW, -1
                place -= 1
