from fractions import Fraction
from itertools import combinations
from random import Random

import numpy as np
import pytest
from scipy.cluster.hierarchy import fcluster, linkage

from batch.clusters import cluster_pages, similarity
from tests import slow
from tests.sites import lists_of


def clustered(pages, similarities, threshold):
    a, b = np.array(list(similarities), np.int64).reshape(-1, 2).T
    return lists_of(cluster_pages(pages, a, b, np.array(list(similarities.values()), float), float(threshold)))


@pytest.mark.parametrize("seed", range(25))
def test_clusters_equal_scipys_average_linkage(seed):
    random = Random(seed)
    pages, density, threshold = random.randint(2, 150), random.choice([0.02, 0.1, 1]), random.choice([0.02, 0.1, 0.4])
    pairs = list(combinations(range(pages), 2))
    similarities = {pair: random.random() ** 2 for pair in pairs if random.random() < density}
    labels = fcluster(linkage([1 - similarities.get(pair, 0) for pair in pairs], "average"), 1 - threshold, "distance")
    groups = sorted(np.flatnonzero(labels == label).tolist() for label in set(labels))
    assert clustered(pages, similarities, threshold) == [group for group in groups if len(group) > 1]


@pytest.mark.parametrize("seed", range(40))
def test_ties_go_to_the_smallest_pages_and_a_mean_at_the_threshold_merges(seed):
    random = Random(seed)
    values = [Fraction(1, 10), Fraction(1, 5), Fraction(1, 6), Fraction(1, 3), Fraction(1, 4)]
    similarities = {pair: random.choice(values) for pair in combinations(range(12), 2) if random.random() < 0.35}
    assert clustered(12, similarities, 0.1) == slow.clusters(similarities, Fraction(1, 10))


def test_similarity_is_zero_for_a_rare_pair():
    assert similarity(np.array([3, 2]), np.array([5, 2]), np.array([7, 2]), 3).tolist() == [0.3, 0]
