"""The search for the neighbours of 100,000 users, on synthetic courses that are ever harder for it."""

import time
from dataclasses import replace

import numpy as np

from batch.neighbours import measured_recall, search_all
from pagetrail.core.arrays import Rows, starts_of
from pagetrail.core.ranking.model import NO_MODEL, Terms
from pagetrail.settings import Settings

USERS = 100_000


def print_neighbours():
    print(f"\nThe neighbours of {USERS:,} users")
    search_all(_model(10, 1, 10, True))
    for tracks, clusters, shared in (20, 20, False), (4, 30, True), (3, 100, True):
        model, began = _model(USERS, tracks, clusters, shared), time.perf_counter()
        found = search_all(model)
        seconds, recall = time.perf_counter() - began, measured_recall(model, found, model.sequences, np.arange(USERS))
        print(
            f"  {tracks} tracks through {'the same' if shared else 'their own'} {clusters} clusters: {seconds:.1f} s, "
            f"{found.is_exact.mean():.1%} of the searches exact, recall {1 if recall is None else recall:.3f}",
            flush=True,
        )


def _model(users, tracks, clusters, shared):
    """Users go some way along a track, in about its order. One step in ten goes anywhere."""
    random, every = np.random.default_rng(0), clusters if shared else tracks * clusters
    orders = np.array([random.permutation(clusters) + (not shared) * track * clusters for track in range(tracks)])
    steps = np.argsort(np.arange(clusters) + random.normal(0, clusters / 14, (users, clusters)))
    visits = orders[random.integers(tracks, size=(users, 1)), steps]
    visits = np.where(random.random(visits.shape) < 0.1, random.integers(every, size=visits.shape), visits)
    taken = np.arange(clusters) < random.integers(min(12, clusters), clusters + 1, (users, 1))
    sequences = Rows(starts_of(taken.sum(axis=1)), visits[taken]).distinct()
    scores, terms = 1 - np.bincount(sequences.values, minlength=every) / users, Terms.of(Settings(min_clusters=4))
    return replace(NO_MODEL, terms=terms, members=[""] * users, sequences=sequences, cluster_scores=scores)
