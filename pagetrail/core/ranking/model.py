"""What the batch job learns: plain arrays that never change once they are published."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np

from pagetrail.core.arrays import NO_INTS, Floats, IdIndex, Ints, Mask, Rows, stacked
from pagetrail.core.ranking.blend import USUAL_WEIGHTS
from pagetrail.core.ranking.nearness import Near
from pagetrail.core.ranking.neighbours import find_neighbours
from pagetrail.core.ranking.population import Population
from pagetrail.core.ranking.rules import NO_RULES, Rules
from pagetrail.core.ranking.votes import Votes, vote, voters_of
from pagetrail.settings import Settings


class Terms(NamedTuple):
    """The settings that a model was built with, and that its use must follow."""

    basket: Literal["session", "user"]
    min_clusters: int
    max_neighbours: int
    min_similarity: float
    min_neighbours: int
    min_share: float
    exclude: Literal["user", "session"]

    @classmethod
    def of(cls, settings: Settings) -> "Terms":
        return cls(*(getattr(settings, name) for name in cls._fields))


@dataclass(frozen=True)
class Model:
    id: str
    terms: Terms
    pages: Ints
    """The ids of the pages that it knows anything of, in order of text. The rest names pages by position here."""
    clusters: Rows
    """Each cluster's pages, the most visited first."""
    cluster_scores: Floats
    members: list[str]
    """The users with enough clusters to be neighbours, in order of text. A forgotten one leaves a vacancy."""
    sequences: Rows
    neighbours: Ints
    """A row of members for each member, the most similar first. Spare places hold -1."""
    rules: Rules
    baskets: int
    page_baskets: Ints
    weights: Floats
    """Of the blend."""
    steps: Near
    """Like the next two, it has a row for each page. Where people went from it, of all time."""
    company: Near
    """The pages around it in sessions."""
    finds: Near
    """The pages that users first visited soon after they first visited it."""
    regression: Near
    """Each of the most visited pages' weights for the others, and their negatives, in a linear model of baskets."""
    levels: tuple["Level", ...]
    survey: bytes = b""
    """What the dashboard shows, as JSON. No list depends on it."""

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

    @property
    def lift(self) -> Floats:
        """Of each rule."""
        return self.rules.confidence * self.baskets / self.page_baskets[self.rules.consequent]

    def without(self, users: Iterable[str], new_id: str) -> "Model":
        """With vacancies in place of these users."""
        gone = self.is_vacant[:-1].copy()
        gone[[self.member_numbers[user] for user in users if user in self.member_numbers]] = True
        begin, end = self.sequences.starts[:-1], self.sequences.starts[1:]
        return replace(
            self,
            id=new_id,
            members=["" if vacant else user for user, vacant in zip(self.members, gone.tolist())],
            sequences=self.sequences.cut(begin, np.where(gone, begin, end)),
            neighbours=np.where(gone[:, None], -1, self.neighbours),
        )

    def neighbours_of(self, users: Sequence[str], sequences: Rows, ordered: bool = True) -> Ints:
        """Search the members for users' neighbours as of their sequences now. One with too few clusters has none."""
        terms = self.terms
        found = np.full((len(users), terms.max_neighbours), -1)
        if len(rows := np.flatnonzero(sequences.lengths >= terms.min_clusters)):
            selves = np.array([self.member_numbers.get(users[row], -1) for row in rows.tolist()], np.int64)
            population = self.population if ordered else self.population.unordered()
            found[rows] = find_neighbours(
                population, sequences.take(rows), selves, terms.max_neighbours, terms.min_similarity
            ).member
        return found

    def votes(self, sequences: Rows, neighbours: Ints, pages_of: Rows, n: int) -> Votes:
        """For the clusters that have a page in `pages_of`."""
        voters = voters_of(neighbours, self.terms.min_neighbours)
        return vote(self.sequences, sequences, voters, pages_of.lengths > 0, self.terms.min_share, n)


@dataclass(frozen=True)
class Level:
    """Of categories, such as theme."""

    name: str
    categories: list[str]
    """In order of text."""
    pages: Ints
    """The ids of the pages that have one."""
    category: Ints
    """For each of those."""
    model: Model
    """Its pages are the categories, and it has only rules."""

    def category_of(self, ids: Ints) -> Ints:
        """Of each page, or -1."""
        return np.append(self.category, -1)[self._index.find(ids)]

    @cached_property
    def _index(self) -> IdIndex:
        return IdIndex(self.pages)


def cluster_of(clusters: Rows, pages: int) -> Ints:
    """Each page's cluster, or -1. One more -1 at the end answers for the unknown page, -1."""
    numbers = np.full(pages + 1, -1)
    numbers[clusters.values] = clusters.owners
    return numbers


NO_MODEL = Model(
    id="",
    terms=Terms(
        "session", min_clusters=1, max_neighbours=1, min_similarity=0.0, min_neighbours=1, min_share=0.0, exclude="user"
    ),
    pages=NO_INTS,
    clusters=stacked([]),
    cluster_scores=np.empty(0),
    members=[],
    sequences=stacked([]),
    neighbours=np.empty((0, 1), np.int64),
    rules=NO_RULES,
    baskets=0,
    page_baskets=NO_INTS,
    weights=USUAL_WEIGHTS,
    steps=Near.room(0, 0, 1),
    company=Near.room(0, 0, 2),
    finds=Near.room(0, 0, 2),
    regression=Near.room(0, 0, 2),
    levels=(),
)
