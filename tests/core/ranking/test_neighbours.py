from random import Random

import numpy as np
import pytest

from pagetrail.core.ranking.neighbours import find_neighbours, similarities
from pagetrail.core.ranking.population import Population
from pagetrail.core.ranking.votes import take_turns, vote, voters_of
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


@pytest.mark.parametrize("ordered", [True, False])
@pytest.mark.parametrize("seed", range(3))
def test_the_search_is_exact_with_rare_clusters_long_sequences_and_vacancies(seed, ordered):
    random = Random(seed)
    score, odds = [random.choice([0, random.random(), 1]) for _ in range(300)], [1 / (c + 5) for c in range(300)]
    lengths = random.choices([0, 3, 9, 15, 40, 110, 400], [1, 1, 9, 9, 3, 2, 1], k=200)
    sequences = [list(dict.fromkeys(random.choices(range(300), odds, k=length))) for length in lengths]
    population = population_of(sequences, score) if ordered else population_of(sequences, score).unordered()
    found = find_neighbours(population, rows_of(sequences[:30]), np.arange(30), 5, 0)
    assert found.is_exact.all()
    assert (similarities(population, rows_of(sequences[:30]), found.member) == found.similarity).all()
    for user, ours in enumerate(sequences[:30]):
        every = [slow.sequence_similarity(ours, theirs, score, ordered) for theirs in sequences]
        every[user] = 0
        assert found.similarity[user] == pytest.approx(sorted(every, reverse=True)[:5])
        assert found.similarity[user] == pytest.approx([every[each] if each >= 0 else 0 for each in found.member[user]])


def test_a_search_that_runs_out_of_effort_says_so_and_has_tried_the_most_promising():
    random = Random(0)
    ours = list(range(12))
    sequences = [random.sample(ours, 10) + random.sample(range(12, 40), 3) for _ in range(2000)] + [ours]
    population = population_of(sequences, [1] * 40)
    found = find_neighbours(population._replace(effort=3000), rows_of([ours]), np.array([-1]), 5, 0)
    assert not found.is_exact[0]
    assert found.member[0, 0] == 2000
    assert (found.member >= 0).all()


def test_agreed_clusters_take_turns_and_too_few_neighbours_have_no_vote():
    theirs = rows_of([[0, 1, 2], [0, 2, 3], [0, 1, 2], [2, 0]])
    pages_of = rows_of([[0, 1], [10, 11, 12], [20, 21], [30, 31]])
    voters = voters_of(np.array([[0, 1, 2, 3], [0, 1, -1, -1]]), min_neighbours=3)
    votes = vote(theirs, rows_of([[0], [0]]), voters, np.ones(4, bool), min_share=0.3, n=10)
    assert (votes.clusters.values.tolist(), votes.share.tolist()) == ([2, 1], [1, 0.5])
    turns = take_turns(votes.clusters, pages_of, n=10)
    assert (turns.pages.starts.tolist(), turns.pages.values.tolist()) == ([0, 5, 5], [20, 10, 21, 11, 12])


def test_of_equally_agreed_clusters_the_one_reached_right_after_the_users_stage_is_first():
    theirs, voters = rows_of([[1, 5, 6, 7, 4, 3, 2]] * 3), voters_of(np.array([[0, 1, 2]]), min_neighbours=3)
    votes = vote(theirs, rows_of([[5, 6, 7]]), voters, np.ones(8, bool), min_share=0.3, n=10)
    assert votes.clusters.values.tolist() == [4, 3, 2, 1]
    assert votes.soon == pytest.approx([1, 1 / 2, 1 / 3, 1 / 9])
