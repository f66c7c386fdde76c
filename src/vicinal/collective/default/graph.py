"""One network as the default method sees it: features, averaging operators and degrees. It holds no labels."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import scipy.sparse as sp

from vicinal.arrays import Floats, Sparse
from vicinal.collective.default.products import Operator, inverse, rescaled
from vicinal.compiled import Workers
from vicinal.encoding import Features
from vicinal.network import Network

_EMBEDDING_WIDTH = 64
_POWER_ITERATIONS = 5


@dataclass(frozen=True)
class LinkReading:
    """How links were read in training. Any other network is read in the same way."""

    directed: bool
    weighted: bool
    typical_weight: float
    degree_mean: float
    degree_deviation: float

    @classmethod
    def fit(cls, network: Network, adjacency: Sparse) -> Self:
        links = network.links
        proper = links.source != links.target
        # If every link is also listed backwards, direction says nothing.
        directed = links.directed and bool(proper.any()) and network.adjacency("out").nnz < adjacency.nnz
        weights = np.empty(0) if links.weight is None else links.weight[proper & (links.weight > 0)]
        weighted = bool(len(weights) and weights.min() < weights.max())
        degree = np.log1p(np.diff(adjacency.indptr))
        typical = float(np.median(weights)) if len(weights) else 1.0
        return cls(directed, weighted, typical, float(degree.mean()), max(float(degree.std()), 0.3))


class Graph:
    """Everything is built on first use and kept, since folds and layers share it."""

    def __init__(
        self,
        network: Network,
        features: Features,
        reading: LinkReading,
        workers: Workers,
        adjacency: "Sparse | None" = None,
    ) -> None:
        self.features, self.reading, self.workers = features, reading, workers
        self.n_nodes = network.n_nodes
        self._network = network
        self._given = network.adjacency() if adjacency is None else adjacency
        self.adjacency = self._damped(self._given)
        self.degree = np.asarray(self.adjacency.sum(axis=1), np.float32)

    @cached_property
    def relations(self) -> list[Sparse]:
        """The kinds of neighbour that are learned apart."""
        if not self.reading.directed:
            return [self.adjacency]
        outgoing = self._damped(self._network.adjacency("out"))
        return [outgoing, outgoing.T.tocsr()]

    @cached_property
    def relation_degrees(self) -> list[Floats]:
        return [np.asarray(matrix.sum(axis=1), np.float32) for matrix in self.relations]

    @cached_property
    def sum(self) -> Operator:
        return Operator(self.adjacency, self.workers, symmetric=True)

    @cached_property
    def returning(self) -> Floats:
        """The chance that a random walk is back after two links: the diagonal of ``mean @ mean``."""
        return np.asarray(inverse(self.degree) * (self.adjacency.power(2) @ inverse(self.degree)), np.float32)

    @cached_property
    def mean(self) -> Operator:
        return self._averaging(self.adjacency)

    @cached_property
    def relation_means(self) -> list[Operator]:
        return [self.mean if matrix is self.adjacency else self._averaging(matrix) for matrix in self.relations]

    @cached_property
    def weighted_mean(self) -> Operator:
        """By the weights as given, without damping."""
        return self._averaging(self._given)

    @cached_property
    def spread(self) -> Operator:
        """The symmetrically normalised adjacency."""
        factor = np.sqrt(inverse(self.degree))
        return Operator(rescaled(self.adjacency, factor, factor), self.workers, symmetric=True)

    @cached_property
    def smooth(self) -> Operator:
        """`spread` with a loop at each node."""
        looped = self.adjacency + sp.eye_array(self.n_nodes, dtype=np.float32, format="csr")
        factor = (self.degree + 1) ** -0.5
        return Operator(rescaled(sp.csr_array(looped), factor, factor), self.workers, symmetric=True)

    @cached_property
    def degrees(self) -> Floats:
        """Standardised log degrees: of all links first, then by relation and by weight where they differ."""
        counts = [np.diff(self.adjacency.indptr)]
        if len(self.relations) > 1:
            counts += [np.diff(matrix.indptr) for matrix in self.relations]
        if self.reading.weighted:
            counts.append(self._given.sum(axis=1, dtype=float) / self._weight_unit)
        logs = np.log1p(np.column_stack(counts), dtype=np.float32)
        return np.asarray((logs - self.reading.degree_mean) / self.reading.degree_deviation, np.float32)

    @cached_property
    def embedding(self) -> Floats:
        """Rows of unit length from the leading eigenvectors of the regularised adjacency, by subspace iteration."""
        factor = np.sqrt(inverse(self.degree + self.degree.mean()))
        operator = Operator(rescaled(self.adjacency, factor, factor), self.workers, symmetric=True)
        basis = np.random.default_rng(0).standard_normal((self.n_nodes, _EMBEDDING_WIDTH), np.float32)
        for _ in range(_POWER_ITERATIONS):
            basis = _orthonormal(operator @ (operator @ basis))
        embedding = operator @ basis
        embedding *= inverse(np.linalg.norm(embedding, axis=1))[:, None]
        return embedding

    @property
    def _weight_unit(self) -> float:
        return 1.0 if self._network.links.weight is None else self.reading.typical_weight

    def _damped(self, matrix: Sparse) -> Sparse:
        """A typical link counts 1, and one 1,000 times heavier counts 10, so that no single payment drowns the rest."""
        if self._network.links.weight is None:
            return matrix
        data = np.log2(1 + matrix.data.astype(float).clip(max=1e38) / self._weight_unit).astype(np.float32)
        return sp.csr_array((data, matrix.indices, matrix.indptr), shape=matrix.shape)

    def _averaging(self, matrix: Sparse) -> Operator:
        return Operator(rescaled(matrix, inverse(matrix.sum(axis=1))), self.workers)


def _orthonormal(basis: Floats) -> Floats:
    """Through the Gram matrix, which is far cheaper than QR. Directions that the graph lacks become zero."""
    values, vectors = np.linalg.eigh((basis.T @ basis).astype(float))
    kept = values > 1e-6 * max(values[-1], 1e-20)
    return np.asarray(basis @ (vectors * kept / np.sqrt(np.where(kept, values, 1))).astype(np.float32))
