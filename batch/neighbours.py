"""Every member's neighbours, and how close those come to what an exact search among all eligible users finds."""

import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from pagetrail.core.arrays import Ints, Rows
from pagetrail.core.ranking.model import Model
from pagetrail.core.ranking.neighbours import Neighbours, find_neighbours
from pagetrail.core.ranking.population import Population

_MEMBERS_A_TASK, _MOST_THREADS = 1000, 4
_SAMPLE = 200


def search_all(model: Model) -> Neighbours:
    population, terms = model.population, model.terms

    def search(members: Ints) -> Neighbours:
        sequences = model.sequences.take(members)
        return find_neighbours(population, sequences, members, terms.max_neighbours, terms.min_similarity)

    tasks = np.array_split(np.arange(len(model.members)), len(model.members) // _MEMBERS_A_TASK + 1)
    with ThreadPoolExecutor(min(os.cpu_count() or 1, _MOST_THREADS)) as threads:
        return Neighbours(*map(np.concatenate, zip(*threads.map(search, tasks))))


def measured_recall(model: Model, found: Neighbours, sequences: Rows, members: Ints) -> float | None:
    """On a sample. None if every search was exact. A neighbour as similar as the last true one counts as found.

    `sequences` are those of all users, and `members` says which of them the model's are.
    """
    terms, eligible = model.terms, np.flatnonzero(sequences.lengths >= model.terms.min_clusters)
    doubtful = np.flatnonzero(~found.is_exact | (len(eligible) > len(members)))
    if not len(doubtful):
        return None
    sample = np.random.default_rng(0).permutation(doubtful)[:_SAMPLE]
    everyone = Population.of(sequences.take(eligible), model.cluster_scores).exhaustive()
    selves = np.searchsorted(eligible, members[sample])
    exact = find_neighbours(everyone, model.sequences.take(sample), selves, terms.max_neighbours, terms.min_similarity)
    as_good = (found.member[sample] >= 0) & (found.similarity[sample] >= exact.similarity[:, -1:])
    missed = 1 - as_good.sum() / true if (true := (exact.member >= 0).sum()) else 0
    return float(1 - missed * len(doubtful) / len(members))
