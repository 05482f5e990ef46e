"""The blend's signals, and its score: a fitted curve for each signal, summed.

A curve is a weighted sum of two logarithms of the signal, one that rises early and one that rises late.
"""

from typing import NamedTuple, get_args

import numpy as np

from pagetrail.core.arrays import Float32s, Floats, Ints, Mask, inner_kernel, lean_kernel, starts_of
from pagetrail.core.ranking.candidates import Candidates, Layout
from pagetrail.core.ranking.signals import SESSIONS
from pagetrail.core.recommendation import Reason

REASONS: tuple[Reason, ...] = get_args(Reason)
RULES, NEIGHBOURS, NEXT_STEP, REVISIT, TRENDING, POPULAR, NEW = range(len(REASONS))
_KNEES = np.array([0.001, 0.03], np.float32)


class Family(NamedTuple):
    """The signals that one source gives."""

    name: str
    reason: int
    say: float
    """In choosing the candidates."""
    usual: tuple[float, ...]
    """The weight of each of its signals, until a site has its own."""


# In the order of the ranker's sources.
FAMILIES = (
    Family("recent steps from this page", NEXT_STEP, 1, (0.05, 0.05, 0.05, 0.05)),
    Family("all steps from this page", NEXT_STEP, 0.5, (0.1,)),
    Family("steps to or from the session's pages", RULES, 1, (0.03, 0.03, 0.03, 0.03)),
    Family("pages read near the session's", RULES, 1, (0.08, 0.08)),
    Family("regression on the session's pages", RULES, 0.1, (0.03, -0.03)),
    Family("rules", RULES, 0.1, (0.05,)),
    Family("found after the user's latest pages", NEIGHBOURS, 1, (0.04, 0.04)),
    Family("found after the user's earlier pages", NEIGHBOURS, 1, (0.04, 0.04)),
    Family("similar users' votes", NEIGHBOURS, 0.03, (0.05,)),
    Family("the user's own visits", REVISIT, 1, (0.1, 0.1)),
    Family("leaders", TRENDING, 1, ()),
)
# Those of a page itself: its views at each half-life, its sessions, the users who are yet to see it, and its youth.
_OF_A_PAGE = ((TRENDING, 0.05),) * SESSIONS + ((POPULAR, 0.01), (POPULAR, 0.0), (TRENDING, 0.02))
_SIGNALS = [(family.reason, weight) for family in FAMILIES for weight in family.usual] + list(_OF_A_PAGE)
SIGNALS, PAGE_SIGNALS = len(_SIGNALS), slice(len(_SIGNALS) - len(_OF_A_PAGE), None)
_REASON_OF = np.tile([reason for reason, _ in _SIGNALS], len(_KNEES))
# Every page has an age, and a negative weight speaks against a page.
_IS_EVIDENCE = np.array([weight > 0 for _, weight in _SIGNALS[:-1]] + [False])
LAYOUT = Layout(
    np.array([family.say for family in FAMILIES], float),
    starts_of([len(family.usual) for family in FAMILIES]),
    np.array([family.reason for family in FAMILIES]),
)

# Weights have a row for the start of a visit, one for its midst, and one that is added over the session's length.
_USUAL = np.tile([weight for _, weight in _SIGNALS], len(_KNEES))
USUAL_WEIGHTS: Floats = np.array([_USUAL, _USUAL, 0 * _USUAL])
RULES_FIRST: Floats = USUAL_WEIGHTS * np.select([_REASON_OF == RULES, _REASON_OF == POPULAR], [20, 0.1])


def stages(is_over: Mask, in_session: Ints) -> Floats:
    """For each case, how much each row of the weights counts."""
    return np.column_stack([is_over, ~is_over, ~is_over / np.maximum(in_session, 1)])


def terms(signals: Float32s) -> Float32s:
    """For each case and candidate, what the weights multiply."""
    out = np.empty((len(signals), len(_KNEES) * SIGNALS, signals.shape[2]), np.float32)
    _fill_terms(signals, out)
    return np.ascontiguousarray(out.transpose(0, 2, 1))


class Scores(NamedTuple):
    chance: Floats
    """That the candidate is the one, if any of them is."""
    reason: Ints


def score(candidates: Candidates, weights: Floats) -> Scores:
    """With a row of weights for each case. A reason is that which lifts a page most above the other candidates."""
    scores = Scores(np.zeros(candidates.page.shape), np.full(candidates.page.shape, POPULAR))
    parts, said = np.empty((2, NEW, candidates.page.shape[1]), np.float32)
    _score(candidates, weights.astype(np.float32), parts, said, scores)
    return scores


@inner_kernel
def _term(signal: np.float32, knee: np.float32) -> np.float32:
    """A logarithm to within 0.01, from the bits of the number. Unlike the library's, it vectorises."""
    bits = np.float32(max(signal, np.float32(0)) + knee).view(np.int32)
    fraction = np.float32(np.int32(bits & 0x7FFFFF)) * np.float32(2**-23)
    exponent = np.float32(np.int32((bits >> 23) - 120))
    return (exponent + fraction * (np.float32(1.344) - np.float32(0.344) * fraction)) * np.float32(0.693147)


@lean_kernel
def _fill_terms(signals: Float32s, out: Float32s) -> None:
    for case in range(len(out)):
        for term in range(out.shape[1]):
            for place in range(out.shape[2]):
                out[case, term, place] = _term(signals[case, term % SIGNALS, place], _KNEES[term // SIGNALS])


@lean_kernel
def _score(candidates: Candidates, weights: Float32s, parts: Float32s, said: Float32s, out: Scores) -> None:
    for case in range(len(weights)):
        _add_parts(candidates.signals, case, weights, parts, said)
        _compare(parts, said, case, candidates.length[case], out.chance, out.reason)


@inner_kernel
def _add_parts(signals: Float32s, case: int, weights: Float32s, parts: Float32s, said: Float32s) -> None:
    """For each reason, its part of each candidate's score, and its highest signal."""
    for reason in range(NEW):
        for place in range(parts.shape[1]):
            parts[reason, place] = said[reason, place] = 0
    for signal in range(SIGNALS):
        early, late = weights[case, signal], weights[case, SIGNALS + signal]
        values, part, highest = signals[case, signal], parts[_REASON_OF[signal]], said[_REASON_OF[signal]]
        for place in range(len(values)):
            part[place] += early * _term(values[place], _KNEES[0]) + late * _term(values[place], _KNEES[1])
        for place in range(len(values) if _IS_EVIDENCE[signal] else 0):
            highest[place] = max(highest[place], values[place])


@inner_kernel
def _compare(parts: Float32s, said: Float32s, case: int, length: int, chance: Floats, reasons: Ints) -> None:
    scores, most_lift = chance[case], said[POPULAR]
    for reason in range(POPULAR, -1, -1):
        mean = np.float32(0)
        for place in range(length):
            mean += parts[reason, place]
        mean /= np.float32(length)
        for place in range(length):
            lift = parts[reason, place] - mean
            scores[place] += lift
            leads = (reason == POPULAR) | (said[reason, place] > 0) & (lift >= most_lift[place])
            most_lift[place], reasons[case, place] = (
                (lift, reason) if leads else (most_lift[place], reasons[case, place])
            )
    total = 0.0
    for place in range(length):
        scores[place] = np.exp(scores[place])
        total += scores[place]
    for place in range(length):
        scores[place] /= total
