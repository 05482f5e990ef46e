"""What the batch job learns: plain arrays that never change once they are published."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np

from pagetrail.core.arrays import NO_INTS, Floats, Ints, Mask, Rows, stacked
from pagetrail.core.neighbours import Neighbours, Population, find_neighbours
from pagetrail.core.rules import NO_RULES, Rules


class Terms(NamedTuple):
    """The settings that a model was built with, and that its use must follow."""

    basket: Literal["session", "user"]
    min_clusters: int
    max_neighbours: int
    min_similarity: float
    min_neighbours: int
    min_share: float


@dataclass(frozen=True)
class Model:
    id: str
    terms: Terms
    pages: Ints
    """The ids of the pages that are in a cluster or a rule, in order of text. The rest names pages by position here."""
    clusters: Rows
    """Each cluster's pages, the most visited first."""
    cluster_scores: Floats
    members: list[str]
    """The users with enough clusters to be neighbours, in order of text. A forgotten one leaves a vacancy."""
    sequences: Rows
    neighbours: Neighbours
    rules: Rules
    baskets: int
    page_baskets: Ints

    @cached_property
    def population(self) -> Population:
        return Population.of(self.sequences, self.cluster_scores)

    @cached_property
    def member_numbers(self) -> dict[str, int]:
        return {user: number for number, user in enumerate(self.members)}

    @cached_property
    def is_vacant(self) -> Mask:
        """For each member, and for -1."""
        return np.append(self.sequences.lengths == 0, False)

    def without(self, users: Iterable[str], new_id: str) -> "Model":
        """With no trace of these users. Those whose neighbours they were get the next best."""
        gone = self.is_vacant.copy()
        gone[[self.member_numbers[user] for user in users if user in self.member_numbers]] = True
        begin, end = self.sequences.starts[:-1], self.sequences.starts[1:]
        members = ["" if vacant else user for user, vacant in zip(self.members, gone.tolist())]
        model = replace(
            self, id=new_id, members=members, sequences=self.sequences.cut(begin, np.where(gone[:-1], begin, end))
        )

        rows = np.flatnonzero(gone[self.neighbours.member].any(axis=1) | gone[:-1])
        member, similarity = self.neighbours.member.copy(), self.neighbours.similarity.copy()
        member[rows], similarity[rows] = model.neighbours_of([members[row] for row in rows], model.sequences.take(rows))
        return replace(model, neighbours=Neighbours(member, similarity))

    def neighbours_of(self, users: list[str], sequences: Rows) -> Neighbours:
        """Search the members for users' neighbours as of their sequences now."""
        selves = np.array([self.member_numbers.get(user, -1) for user in users], np.int64)
        return find_neighbours(self.population, sequences, selves, self.terms.max_neighbours, self.terms.min_similarity)


def cluster_of(clusters: Rows, pages: int) -> Ints:
    """Each page's cluster, or -1. One more -1 at the end answers for the unknown page, -1."""
    numbers = np.full(pages + 1, -1)
    numbers[clusters.values] = clusters.owners
    return numbers


NO_MODEL = Model(
    id="",
    terms=Terms("session", min_clusters=1, max_neighbours=1, min_similarity=0.0, min_neighbours=1, min_share=0.0),
    pages=NO_INTS,
    clusters=stacked([]),
    cluster_scores=np.empty(0),
    members=[],
    sequences=stacked([]),
    neighbours=Neighbours(np.empty((0, 1), np.int64), np.empty((0, 1))),
    rules=NO_RULES,
    baskets=0,
    page_baskets=NO_INTS,
)
