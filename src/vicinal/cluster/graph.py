"""The default method's view of a network whose rows are spread over workers."""

from collections.abc import Callable
from functools import cached_property, partial
from typing import Any

import numpy as np
from distributed import wait

from vicinal.arrays import Array, Floats, NodeArray, Sparse
from vicinal.cluster.operators import FeatureOperator, Halo, LinkOperator, narrowed
from vicinal.cluster.sharded import Sharded
from vicinal.collective.default.graph import Graph
from vicinal.collective.default.links import LinkArrays
from vicinal.collective.default.products import Linear
from vicinal.collective.default.relations import LinkReading, Relation
from vicinal.collective.default.triangles import closed_share
from vicinal.compiled import Workers
from vicinal.encoding import Features


class ClusterGraph(Graph):
    def __init__(self, features: Sharded, links: NodeArray, reading: LinkReading, workers: Workers) -> None:
        self._layout = layout = features.layout
        dense: NodeArray = layout.each(lambda block: block.dense, features)
        sparse: NodeArray = layout.each(lambda block: block.sparse, features)
        super().__init__(Features(dense, sparse), links, reading, workers, len(features))
        self.task_workers, self._links = Workers(1), links

    def place(self, array: Array) -> NodeArray:
        return self._layout.place(array)

    def fetch(self, array: NodeArray) -> Array:
        return np.concatenate(array.fetch())

    def each(self, function: Callable[..., Any], *arrays: NodeArray) -> NodeArray:
        return self._layout.each(function, *arrays)

    def with_neighbours(self, function: Callable[..., Any], sent: NodeArray, *arrays: NodeArray) -> NodeArray:
        return self._halo.apply(
            lambda near, relations, *blocks: function(relations, near, *blocks), sent, self._relations, *arrays
        )

    def operator(self, matrix: NodeArray, *, symmetric: bool = False) -> Linear:
        return LinkOperator(self.each(narrowed, matrix, self._halo.nodes), self._halo, symmetric)

    def feature_operator(self, matrix: NodeArray) -> Linear:
        return FeatureOperator(matrix, self.workers)

    @cached_property
    def _halo(self) -> Halo:
        return Halo(self.adjacency)

    @cached_property
    def _relations(self) -> NodeArray:
        return self.each(_narrowed_relations, self._links, self._halo.nodes)

    @property
    def _can_copy(self) -> bool:
        return False

    def _clustering(self) -> NodeArray:
        """The parts' links go round a ring, so that a worker holds those of only one other at a time."""
        layout, shares = self._layout, np.zeros_like(self.degree)
        for step in range(len(layout.parts)):
            others = np.roll(np.arange(len(layout.parts)), step).tolist()
            copies = [
                layout.submit(other, _numbered, self.adjacency.blocks[other], layout.starts[other]) for other in others
            ]
            shares = self.each(_add_closed_share, shares, self.adjacency, Sharded(layout, copies))
            del copies
            wait(shares.blocks)
        return shares

    def _links_among(self, nodes: Array) -> LinkArrays:
        return LinkArrays.stacked(self._links.fetch_rows(partial(_among, nodes), nodes))


def _narrowed_relations(links: LinkArrays, halo: Array) -> list[Relation]:
    return [Relation(narrowed(relation.matrix, halo), relation.attributes) for relation in links.relations]


def _numbered(matrix: Sparse, first_row: int) -> tuple[Sparse, int]:
    return matrix, int(first_row)


def _add_closed_share(shares: Floats, adjacency: Sparse, other: tuple[Sparse, int]) -> Floats:
    return shares + closed_share(adjacency, *other, Workers(1))


def _among(nodes: Array, links: LinkArrays, rows: Array) -> LinkArrays:
    return links.rows(rows).columns(nodes)
