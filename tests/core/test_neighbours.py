from random import Random

import numpy as np
import pytest

from pagetrail.core.neighbours import Population, find_neighbours, propose_by_neighbours, voters_of
from tests import slow
from tests.sites import rows_of


def population_of(sequences, score):
    return Population.of(rows_of(sequences), np.array(score, float))


def test_the_worked_example():
    one, other = (["ABCDXY".index(letter) for letter in word] for word in ("ABCDX", "BYCAD"))
    found = find_neighbours(population_of([other], [1] * 6), rows_of([one]), np.array([-1]), 1, 0)
    assert found.similarity[0, 0] == pytest.approx(0.0957300, abs=5e-8)


@pytest.mark.parametrize("seed", range(8))
def test_neighbours_are_the_most_similar_of_all(seed):
    random = Random(seed)
    score, above = [random.random() for _ in range(16)], random.choice([0, 0.05])
    sequences = [random.sample(range(16), random.randint(1, 14)) for _ in range(40)]
    sequences += sequences[:5]
    found = find_neighbours(population_of(sequences, score), rows_of(sequences), np.arange(45), 6, above)
    for user, ours in enumerate(sequences):
        similarity = {other: slow.sequence_similarity(ours, theirs, score) for other, theirs in enumerate(sequences)}
        others = [other for other in similarity if other != user and similarity[other] > above]
        best = sorted(others, key=lambda other: (-round(similarity[other], 12), other))[:6]
        assert found.member[user].tolist() == best + [-1] * (6 - len(best))
        assert found.similarity[user, : len(best)] == pytest.approx([similarity[other] for other in best])


def test_agreed_clusters_take_turns_and_too_few_neighbours_have_no_vote():
    population = population_of([[0, 1, 2], [0, 2, 3], [0, 1, 2], [2, 0]], [1] * 4)
    pages_of = rows_of([[0, 1], [10, 11, 12], [20, 21], [30, 31]])
    voters = voters_of(np.array([[0, 1, 2, 3], [0, 1, -1, -1]]), min_neighbours=3)
    proposed = propose_by_neighbours(population, rows_of([[0], [0]]), voters, pages_of, min_share=0.3, n=10)
    assert proposed.starts.tolist() == [0, 5, 5]
    assert proposed.page[:5].tolist() == [20, 10, 21, 11, 12]
    assert (np.diff(proposed.strength[:5]) < 0).all()
