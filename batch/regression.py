"""Each page of a basket predicted linearly from the others: EASE (Steck), on a site's most visited pages."""

import numpy as np
from scipy import sparse

from pagetrail.core.arrays import Floats, Ints, Rows, starts_of
from pagetrail.core.ranking.nearness import KEPT, Near

_PAGES, _FEWEST_BASKETS = 300, 5
RIDGE = 100.0


def together(baskets: Rows, pages: int) -> sparse.csr_array:
    """For each two pages, the baskets that hold both."""
    entries = np.ones(len(baskets.values), np.int32), baskets.values, baskets.starts
    held = sparse.csr_array(entries, (baskets.height, pages))
    return (held.T @ held).tocsr()


def ease(baskets: Rows, pages: int, ridge: float = RIDGE) -> Floats:
    """A row for each page, of its weights for the others."""
    inverse = np.linalg.inv(together(baskets, pages).toarray() + ridge * np.eye(pages))
    weights: Floats = np.eye(pages) - inverse / np.diag(inverse)
    return weights


def regress(baskets: Rows, number: Ints, pages: int) -> Near:
    """Each page's largest weights, in a model with so many pages. `number` has their numbers in that, or -1."""
    held = np.bincount(baskets.values, minlength=len(number)) * (number >= 0)
    chosen = np.sort(np.argsort(-held, kind="stable")[: min(_PAGES, np.count_nonzero(held >= _FEWEST_BASKETS))])
    place = np.full(len(number), -1)
    place[chosen] = np.arange(len(chosen))
    weights = ease(baskets.through(place).distinct(), len(chosen)).astype(np.float32)
    largest, lengths = np.argsort(-np.abs(weights), axis=1, kind="stable")[:, :KEPT], np.zeros(pages, np.int64)
    kept, lengths[number[chosen]] = np.take_along_axis(weights, largest, 1).ravel(), largest.shape[1]
    others = number[chosen][largest].ravel().astype(np.int32)
    return Near(starts_of(lengths), others, np.maximum(kept, 0), np.column_stack([kept, -kept]))
