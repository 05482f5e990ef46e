"""Results, and their confidence intervals by a bootstrap over users, since one user's cases are not independent."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pagetrail.core.arrays import Floats, Ints

RANDOM = "random"
_RESAMPLES, _MOST_GROUPS = 1000, 2000


class Estimate(NamedTuple):
    value: float | None
    interval: tuple[float, float] | None
    """Of 95%. None where all users scored alike, since a bootstrap would then claim certainty."""

    @classmethod
    def of(cls, resampled: Floats) -> "Estimate":
        """From a measure of the real sample, followed by the same of each resample."""
        if np.isnan(resampled[0]):
            return cls(None, None)
        others = resampled[1:][~np.isnan(resampled[1:])]
        return cls(
            float(resampled[0]),
            tuple(np.percentile(others, [2.5, 97.5]).tolist()) if len(np.unique(others)) > 1 else None,
        )


class Result(NamedTuple):
    method: str
    n: int
    measures: dict[str, Estimate | float]

    def plainly(self) -> dict[str, Any]:
        row: dict[str, Any] = {"method": self.method, "n": self.n}
        for name, measure in self.measures.items():
            row |= dict(zip((name, f"{name}_interval"), measure)) if isinstance(measure, Estimate) else {name: measure}
        return row


class Report(NamedTuple):
    facts: dict[str, Any]
    results: list[Result]
    random: list[Result]
    """What lists drawn at random would score on average."""
    differences: Sequence[Result] = ()
    """Between two methods, on the cases that both answer."""


class Resampling:
    def __init__(self, user: Ints) -> None:
        """For cases of these users. Many users are drawn in random groups, which gives the same spread for less."""
        random, (users, number) = np.random.default_rng(0), np.unique(user, return_inverse=True)
        groups = min(len(users), _MOST_GROUPS)
        self._group = random.permutation(len(users))[number] % _MOST_GROUPS
        draws = random.multinomial(groups, np.full(groups, 1 / groups), _RESAMPLES) if groups > 1 else ()
        self._times_drawn = np.vstack([np.ones(groups), *draws])

    def sum(self, values: NDArray[Any]) -> Floats:
        """Of a value for each case: in the real sample, and then in each resample."""
        return self._times_drawn @ np.bincount(self._group, values, self._times_drawn.shape[1])

    def ratio(self, above: NDArray[Any], below: NDArray[Any]) -> Floats:
        with np.errstate(invalid="ignore"):
            return self.sum(above) / self.sum(below)


def f1(precision: Floats, recall: Floats) -> Floats:
    """Zero where nothing was found, even if nothing was recommended either."""
    with np.errstate(invalid="ignore"):
        return np.where(recall == 0, 0.0, 2 * precision * recall / (precision + recall))


def accuracy(precision: Floats, recall: Floats) -> dict[str, Estimate | float]:
    return {
        "recall": Estimate.of(recall),
        "precision": Estimate.of(precision),
        "f1": Estimate.of(f1(precision, recall)),
    }


def rank_of(targets: Ints, lists: Ints, lengths: Ints) -> Floats:
    """Each target's place in its list from 0, or infinity."""
    found = (lists == targets[:, None]) & (np.arange(lists.shape[1]) < lengths[:, None])
    return np.where(found.any(axis=1), found.argmax(axis=1), np.inf)
