"""Page clusters: exact average linkage (UPGMA) on the sparse graph of similar pages (Nguyen and Siemon)."""

from typing import NamedTuple

import numpy as np

from pagetrail.core.arrays import Floats, Ints, Rows, grouped, kernel

# Similarities are added up as integers, so that no sum depends on the order of merges and equal means do tie.
# This unit makes every fraction with a denominator up to 28 exact.
_UNIT = 2**5 * 3**3 * 5**2 * 7 * 11 * 13 * 17 * 19 * 23


def similarity(together: Ints, sessions_a: Ints, sessions_b: Ints, min_pair_sessions: int) -> Floats:
    """Sim(a, b) = Acc(a, b) / (Acc(a) + Acc(b) - Acc(a, b) + 1), or 0 for a rare pair."""
    return np.where(together >= min_pair_sessions, together / (sessions_a + sessions_b - together + 1), 0.0)


class Graph(NamedTuple):
    """Each group's edges are a linked list, so a merge joins two lists. A group is named by its smallest page."""

    first_edge: Ints
    last_edge: Ints
    next_edge: Ints
    target: Ints
    weight: Ints
    merged_into: Ints
    size: Ints


def cluster_pages(pages: int, a: Ints, b: Ints, similarities: Floats, threshold: float) -> Rows:
    """The groups of two or more pages, in order of their smallest. Ties go to the groups with the smallest pages."""
    by_page = grouped(np.concatenate([a, b]), pages)
    has_edges, last_edge = by_page.lengths > 0, by_page.starts[1:] - 1
    next_edge = np.arange(1, 2 * len(a) + 1)
    next_edge[last_edge[has_edges]] = -1
    graph = Graph(
        first_edge=np.where(has_edges, by_page.starts[:-1], -1),
        last_edge=last_edge,
        next_edge=next_edge,
        target=np.concatenate([b, a])[by_page.values],
        weight=np.tile(np.rint(similarities * _UNIT).astype(np.int64), 2)[by_page.values],
        merged_into=np.arange(pages),
        size=np.ones(pages, np.int64),
    )
    _merge_all(graph, float(round(threshold * _UNIT)), np.empty(pages, np.int64), np.full(pages, -1))
    groups = grouped(graph.merged_into, pages)
    return groups.take(np.flatnonzero(groups.lengths > 1))


@kernel
def _merge_all(graph: Graph, threshold: float, chain: Ints, edge_to: Ints) -> None:
    """Follow nearest neighbours until two are each other's, and merge those.

    A merged group is never nearer to a third than the nearer of its halves was. So this gives the same groups as
    always merging the best pair of all, and a group whose nearest is below the threshold is final.
    """
    for start in range(len(graph.size)):
        length = 0
        while length or graph.merged_into[start] == start:
            if not length:
                chain[0], length = start, 1
            group = chain[length - 1]
            nearest = _nearest(graph, group, threshold, edge_to)
            if nearest < 0:
                break
            if length == 1 or nearest != chain[length - 2]:
                chain[length] = nearest
                length += 1
                continue
            kept, absorbed = min(group, nearest), max(group, nearest)
            graph.merged_into[absorbed] = kept
            graph.size[kept] += graph.size[absorbed]
            graph.next_edge[graph.last_edge[kept]] = graph.first_edge[absorbed]
            graph.last_edge[kept] = graph.last_edge[absorbed]
            length -= 2
    for page in range(len(graph.size)):
        graph.merged_into[page] = graph.merged_into[graph.merged_into[page]]


@kernel
def _nearest(graph: Graph, group: int, threshold: float, edge_to: Ints) -> int:
    """The group with the highest mean similarity, or -1. On the way, edges that lead to one group become one."""
    edge, previous = graph.first_edge[group], -1
    graph.first_edge[group] = -1
    while edge >= 0:
        following, other = graph.next_edge[edge], graph.target[edge]
        while graph.merged_into[other] != other:
            graph.merged_into[other] = graph.merged_into[graph.merged_into[other]]
            other = graph.merged_into[other]
        if other != group and edge_to[other] >= 0:
            graph.weight[edge_to[other]] += graph.weight[edge]
        elif other != group:
            edge_to[other], graph.target[edge], graph.next_edge[edge] = edge, other, -1
            if previous < 0:
                graph.first_edge[group] = edge
            else:
                graph.next_edge[previous] = edge
            previous = edge
        edge = following
    graph.last_edge[group] = previous

    edge, nearest, best = graph.first_edge[group], -1, threshold
    while edge >= 0:
        other = graph.target[edge]
        mean = graph.weight[edge] / (graph.size[group] * graph.size[other])
        if mean > best or (mean == best and (nearest < 0 or other < nearest)):
            nearest, best = other, mean
        edge_to[other], edge = -1, graph.next_edge[edge]
    return nearest
