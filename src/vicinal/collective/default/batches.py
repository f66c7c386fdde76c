"""The parts of a network that one training step reads. The whole network is the simplest batch."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import cycle
from typing import Self

import numpy as np

from vicinal.arrays import Array, Floats, Sparse
from vicinal.collective.default.graph import Graph
from vicinal.collective.default.products import CSR, csr_arrays, inverse, rescaled
from vicinal.collective.default.relations import Relation
from vicinal.partition import partition

_MIN_NODES, _MAX_NODES = 900, 20_000
# Different ways to cut the network, so that no link is always dropped.
_CUTS = 8
# Batches of a network with up to this many numbers are built once, and those of larger ones at each use.
_MAX_KEPT_ENTRIES = 3_000_000


@dataclass(frozen=True, eq=False)
class Batch:
    nodes: Array
    dense: Floats
    """Dense features and structure, then a column of ones."""
    sparse: Sparse
    means: list[Relation]
    """Each relation's share of the mean over the neighbours inside the batch."""
    intact: Floats
    """The share of each node's links that stay inside the batch."""

    @classmethod
    def of(cls, graph: Graph, nodes: "Array | None" = None) -> Self:
        dense, sparse, structure, relations = (
            graph.features.dense,
            graph.features.sparse,
            graph.structure,
            graph.relations,
        )
        if nodes is None:
            nodes = np.arange(graph.n_nodes)
        else:
            dense, sparse, structure = dense[nodes], sparse[nodes], structure[nodes]
            relations = [relation.within(nodes) for relation in relations]
        inside = np.sum([relation.matrix.sum(axis=1) for relation in relations], axis=0)
        whole = graph.relation_degree[nodes]
        means = [replace(relation, matrix=rescaled(relation.matrix, inverse(inside))) for relation in relations]
        dense = np.hstack([dense, structure, np.ones((len(nodes), 1), np.float32)])
        return cls(nodes, dense, sparse, means, np.where(whole > 0, inside * inverse(whole), 1).astype(np.float32))

    def __len__(self) -> int:
        return len(self.nodes)

    @cached_property
    def forward(self) -> tuple[CSR, list[tuple[CSR, Floats]]]:
        """The sparse features, and `means` with their attributes, as kernels take them."""
        return csr_arrays(self.sparse), [(csr_arrays(mean.matrix), mean.attributes) for mean in self.means]

    @cached_property
    def backward(self) -> tuple[CSR, list[tuple[CSR, Floats]]]:
        """The transposes of `forward`."""
        means = [mean.transposed() for mean in self.means]
        return csr_arrays(self.sparse.T.tocsr()), [(csr_arrays(mean.matrix), mean.attributes) for mean in means]


class Batches:
    """An endless supply of batches, each a well-connected part of the network with its cut links dropped."""

    def __init__(self, graph: Graph, seed: int) -> None:
        self._graph, self._seed = graph, seed
        self._size = int(np.clip(graph.n_nodes // 40, _MIN_NODES, _MAX_NODES))
        self.per_pass = max(graph.n_nodes // self._size, 1)
        self.whole = Batch.of(graph)
        self.capacity = len(self.whole) if self.per_pass == 1 else 3 * self._size
        self._cuts: dict[int, list[Array]] = {}
        self._kept: dict[tuple[int, int], Batch] = {}

    def stream(self, rng: np.random.Generator) -> Iterator[Batch]:
        while self.per_pass == 1:
            yield self.whole
        for cut in cycle(rng.permutation(_CUTS).tolist()):
            for index in rng.permutation(len(self._parts(cut))).tolist():
                yield self._batch(cut, index)

    def _parts(self, cut: int) -> list[Array]:
        if cut not in self._cuts:
            graph, rng = self._graph, np.random.default_rng([self._seed, cut])
            part = partition(graph.adjacency, np.ones(graph.n_nodes, np.int32), -(-graph.n_nodes // self.per_pass), rng)
            ends = np.bincount(part).cumsum()[:-1]
            self._cuts[cut] = [nodes for nodes in np.split(np.argsort(part, kind="stable"), ends) if len(nodes)]
        return self._cuts[cut]

    def _batch(self, cut: int, index: int) -> Batch:
        batch = self._kept.get((cut, index)) or Batch.of(self._graph, self._parts(cut)[index])
        if self._graph.adjacency.nnz + self._graph.features.sparse.nnz + self.whole.dense.size <= _MAX_KEPT_ENTRIES:
            self._kept[cut, index] = batch
        return batch
