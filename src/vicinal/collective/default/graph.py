"""One network as the default method sees it: features, averaging operators and degrees. It holds no labels."""

from functools import cached_property

import numpy as np
import scipy.sparse as sp

from vicinal.arrays import Array, Floats, Sparse
from vicinal.collective.default.products import Operator, inverse, rescaled
from vicinal.collective.default.relations import LinkReading, Relation
from vicinal.collective.default.triangles import clustering
from vicinal.compiled import Workers
from vicinal.encoding import Features, terms
from vicinal.network import Network

_EMBEDDING_WIDTH = 64
_POWER_ITERATIONS = 5
_MAX_LEANING_ATTRIBUTES = 3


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
        self.n_nodes, self.n_rows = network.n_nodes, network.n_rows
        self._network = network
        self.adjacency = reading.damped(network, network.adjacency() if adjacency is None else adjacency)
        self.degree = np.asarray(self.adjacency.sum(axis=1), np.float32)
        self._attributes = reading.attributes(network.links)

    @cached_property
    def relations(self) -> list[Relation]:
        """The kinds of neighbour that are learned apart."""
        if self.reading.directed or self.reading.n_apart or self._attributes.shape[1]:
            return self.reading.relations(self._network, self._attributes)
        return [Relation(self.adjacency, np.empty((self.adjacency.nnz, 0), np.float32))]

    @cached_property
    def relation_degree(self) -> Floats:
        """The sum over relations, in which a neighbour counts once for each."""
        return np.asarray(sum(relation.matrix.sum(axis=1) for relation in self.relations), np.float32)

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
    def aspects(self) -> list[Operator]:
        """Means over some of the neighbours: by relation, and leaning to links where an attribute is high or low."""
        found = [relation.matrix for relation in self.relations] if len(self.relations) > 1 else []
        if self._attributes.shape[1]:
            attributes, directed = self._attributes[:, :_MAX_LEANING_ATTRIBUTES], self.reading.directed
            whole = self.reading.merged(self._network, attributes, "out" if directed else "both")
            for way in [whole, whole.transposed()] if directed else [whole]:
                leaning = (np.exp(sign * values.clip(-4, 4)) for values in way.attributes.T for sign in (2, -2))
                pattern = way.matrix.indices, way.matrix.indptr
                found += [sp.csr_array((data, *pattern), shape=way.matrix.shape) for data in leaning]
        return [self._averaging(matrix) for matrix in found]

    @property
    def links_differ(self) -> bool:
        """Whether links differ by more than direction."""
        return bool(self.reading.n_apart or self._attributes.shape[1])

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
    def structure(self) -> Floats:
        """Standardised log degrees, of all links first and then by relation; clustering; and the links' attributes."""
        matrices = [self.adjacency, *(relation.matrix for relation in self.relations if len(self.relations) > 1)]
        logs = np.log1p(np.column_stack([np.diff(matrix.indptr) for matrix in matrices]), dtype=np.float32)
        parts = [(logs - self.reading.degree_mean) / self.reading.degree_deviation, 3 * clustering(self.adjacency) - 1]
        for ends, copies in self._ends():
            count = np.maximum(np.bincount(ends, minlength=self.n_nodes), 1)
            for column in self._attributes.T:
                values = np.tile(column, copies)
                mean = np.bincount(ends, values, self.n_nodes) / count
                low, high = mean.astype(np.float32), mean.astype(np.float32)
                np.minimum.at(low, ends, values)
                np.maximum.at(high, ends, values)
                parts += [mean, low, high]
        return np.column_stack(parts).astype(np.float32)

    @property
    def role(self) -> Floats:
        """How busy a node and its neighbours are, as the inputs of a linear model."""
        own = self.structure
        return np.hstack([own, own[:, :1] ** 2 / 2, self.mean @ own, np.ones_like(own[:, :1])])

    @cached_property
    def type_bag(self) -> Sparse:
        """The types of each node's links, like the words of a text. This is how rare types count."""
        links, n_types = self._network.links, len(self.reading.types)
        codes = np.tile(self.reading.type_codes(links), 2)
        ends = np.r_[links.source, links.target]
        counts = sp.csr_array((np.ones(len(ends), np.float32), (ends, codes)), shape=(self.n_nodes, n_types + 1))
        return terms.tf_idf(sp.csr_array(counts[:, :n_types]), np.ones(n_types, np.float32))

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

    @cached_property
    def contacts(self) -> Operator:
        """Each node's neighbours as features of unit length, outgoing and incoming apart."""
        matrices = [relation.matrix for relation in self.relations] if len(self.relations) <= 2 else [self.adjacency]
        parts = [rescaled(matrix, np.sqrt(inverse(matrix.power(2).sum(axis=1)))) for matrix in matrices]
        return Operator(sp.csr_array(sp.hstack(parts, format="csr")), self.workers)

    def _ends(self) -> list[tuple[Array, int]]:
        """The nodes at the ends of links, each end apart if direction counts, and how often they list each link."""
        links = self._network.links
        if not self._attributes.shape[1]:
            return []
        return (
            [(links.source, 1), (links.target, 1)]
            if self.reading.directed
            else [(np.r_[links.source, links.target], 2)]
        )

    def _averaging(self, matrix: Sparse) -> Operator:
        return Operator(rescaled(matrix, inverse(matrix.sum(axis=1))), self.workers)


def _orthonormal(basis: Floats) -> Floats:
    """Through the Gram matrix, which is far cheaper than QR. Directions that the graph lacks become zero."""
    values, vectors = np.linalg.eigh((basis.T @ basis).astype(float))
    kept = values > 1e-6 * max(values[-1], 1e-20)
    return np.asarray(basis @ (vectors * kept / np.sqrt(np.where(kept, values, 1))).astype(np.float32))
