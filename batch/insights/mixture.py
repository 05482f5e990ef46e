"""Sorting users into groups: a mixture of multinomials over the places that they visit.

Each user's visits come in two halves. A group is real if one half of its users' visits tells of the other half, for
users whom the fit has not seen. So a crowd that read one story on one day is no group.
"""

from itertools import combinations
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array, diags_array, vstack
from scipy.special import softmax

from pagetrail.core.arrays import Floats, Mask

MOST_GROUPS = 12
FEWEST_USERS = 40
_MOST_EVIDENCE = 10
"""A user counts for at most so many visits to places, since theirs are far from independent."""
_PULL = 30
"""Toward the site's shares, in visits."""
_HELD_OUT, _OF_THE_BEST_GAIN = 0.3, 0.985
_LEAST_GAIN, _STANDARD_ERRORS = 0.05, 3


class Mixture(NamedTuple):
    users: Floats
    """For each group."""
    counts: Floats
    """For each group and place."""

    @classmethod
    def of(cls, visits: csr_array, membership: Floats) -> "Mixture":
        return cls(membership.sum(axis=0), (visits.T @ membership).T)

    @property
    def site(self) -> Floats:
        return _as_shares(self.counts.sum(axis=0) + 0.5)

    @property
    def shares(self) -> Floats:
        return _as_shares(self.counts + _PULL * self.site)

    def evidence(self, visits: csr_array) -> Floats:
        evidence: Floats = visits @ np.log(self.shares).T + np.log(self.users + 1e-9)
        return evidence

    def membership(self, visits: csr_array) -> Floats:
        return softmax(self.evidence(visits), axis=1)

    def merged(self) -> "Mixture":
        """With the two groups joined whose visits that explains least worse."""

        def surprise(counts: Floats) -> Floats:
            total: Floats = -(counts * np.log((counts + 1e-12) / (counts.sum(axis=1, keepdims=True) + 1e-12))).sum(
                axis=1
            )
            return total

        (one, other), alone = np.array(list(combinations(range(len(self.users)), 2))).T, surprise(self.counts)
        pair = np.argmin(surprise(self.counts[one] + self.counts[other]) - alone[one] - alone[other])
        joining = np.eye(len(self.users))
        joining[one[pair], other[pair]] = 1
        joining = np.delete(joining, other[pair], axis=0)
        return Mixture(joining @ self.users, joining @ self.counts)


class Halves(NamedTuple):
    """Each user has a row in both, twice: once for each way round."""

    told: csr_array
    other: csr_array

    def refit(self, mixture: Mixture, times: int) -> Mixture:
        """A group's shares come from the visits that did not put users in it."""
        for _ in range(times):
            mixture = Mixture.of(self.other, mixture.membership(self.told))
        return mixture

    def gains(self, mixture: Mixture) -> Floats:
        """For each row, how much likelier its other visits are than by the site's shares, in nats a visit."""
        visits, membership = self.other.tocoo(), mixture.membership(self.told)
        chance = (membership[visits.row] * mixture.shares.T[visits.col]).sum(axis=1)
        gain = np.bincount(visits.row, visits.data * np.log(chance / mixture.site[visits.col]), len(membership))
        per_visit: Floats = gain / self.other.sum(axis=1)
        return per_visit


def _as_shares(counts: Floats) -> Floats:
    shares: Floats = counts / counts.sum(axis=-1, keepdims=True)
    return shares


def tempered(visits: csr_array) -> csr_array:
    return csr_array(diags_array(np.minimum(_MOST_EVIDENCE / np.maximum(visits.sum(axis=1), 1), 1)) @ visits)


def fit_groups(first: csr_array, second: csr_array, are_apart: bool) -> tuple[Mixture, Mask] | None:
    """From the halves of users in random order. With the mixture, which of its groups are real."""
    if (users := first.shape[0]) < FEWEST_USERS:
        return None
    cut, random = round(_HELD_OUT * users), np.random.default_rng(0)
    held_out, whole = _halves(first[:cut], second[:cut]), tempered((first + second)[cut:])
    # Halves of one visit have no page in common, which would pull every group toward the site's shares.
    learning = _halves(first[cut:], second[cut:]) if are_apart else Halves(whole, whole)
    membership, most = np.ones((users - cut, 1)), min(MOST_GROUPS, users // 20)
    # Two groups that were taken for one seldom part by themselves. So all are split and merged again, more than once.
    for parts in 2 * most, 2, 2:
        shares = random.dirichlet(np.full(parts, 0.3), users - cut)
        mixture = Mixture.of(whole, (membership[:, :, None] * shares[:, None]).reshape(users - cut, -1))
        mixture = learning.refit(Halves(whole, whole).refit(mixture, 10), 3)
        while len(mixture.users) > most:
            mixture = mixture.merged()
        mixture = learning.refit(mixture, 3)
        membership = mixture.membership(whole)
    trials = [(held_out.gains(mixture).mean(), mixture)]
    while len(mixture.users) > 2:
        mixture = learning.refit(mixture.merged(), 2)
        trials.append((held_out.gains(mixture).mean(), mixture))
    best = max(gain for gain, _ in trials)
    mixture = next((each for gain, each in reversed(trials) if gain >= _OF_THE_BEST_GAIN * best), mixture)
    gains, group = held_out.gains(mixture), mixture.evidence(held_out.told).argmax(axis=1)
    return mixture, np.array([_is_real(gains[group == each]) for each in range(len(mixture.users))])


def _halves(first: csr_array, second: csr_array) -> Halves:
    return Halves(tempered(vstack([first, second], "csr")), tempered(vstack([second, first], "csr")))


def _is_real(gains: Floats) -> bool:
    """A user has two gains, which are not independent."""
    users = len(gains) / 2
    return users >= 3 and bool(gains.mean() > max(_LEAST_GAIN, _STANDARD_ERRORS * gains.std() / np.sqrt(users - 1)))
