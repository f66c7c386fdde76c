"""One node's prediction, made again with something removed."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl
import scipy.sparse as sp

from vicinal.arrays import Array, Doubles, Indices
from vicinal.collective.base import NodeClassifier
from vicinal.collective.classifier import CollectiveClassifier
from vicinal.encoding import Features
from vicinal.explanations.cutout import keep_links, links_of
from vicinal.network import BLANK, Network

_LEAST_PROBABILITY = 1e-37


class Trial:
    """Hides the label of `node`. Effects are on the class `chosen`, which by default is the predicted one."""

    def __init__(self, model: NodeClassifier, network: Network, node: int, chosen: int | None = None) -> None:
        self.model, self.node = model, node
        self.network = network.hiding(np.arange(network.n_nodes) == node)
        self.features, self._labels = model._features(network), model._labels(self.network)
        logits = _logits(model, self.network, self.features, self._labels)
        self.logits, self.probabilities = logits[node], softmax(logits).astype(np.float32)
        self.predicted = model._decide(self.probabilities)
        self.chosen = int(self.predicted[node]) if chosen is None else chosen

    @property
    def probability(self) -> float:
        return float(self.probabilities[self.node, self.chosen])

    def without_neighbours(self, neighbours: Array) -> Doubles:
        """The node's logits once its links to `neighbours` are cut."""
        links = self.network.links
        rows, others = links_of(links, self.node)
        kept = np.delete(np.arange(len(links)), rows[np.isin(others, neighbours)])
        return self._own_logits(replace(self.network, links=keep_links(links, kept)), self.features)

    def without_features(self, positions: Array) -> Doubles:
        """The node's logits with zeros at `positions` among the dense and then the sparse features."""
        dense, sparse = self.features.dense.copy(), self.features.sparse.copy()
        dense[self.node, positions[positions < dense.shape[1]]] = 0
        own = slice(sparse.indptr[self.node], sparse.indptr[self.node + 1])
        sparse.data[own][np.isin(sparse.indices[own] + dense.shape[1], positions)] = 0
        sparse.eliminate_zeros()  # Some models look only at whether a word is there.
        return self._own_logits(self.network, replace(self.features, dense=dense, sparse=sparse))

    def effects_alone(self, removals: Sequence[Array]) -> Doubles:
        """Roughly what each `without_features` would do to the log-odds, all from one prediction.

        It is made on unlinked copies of the node, each of which lacks some features.
        """
        own = self.features.rows(np.full(len(removals) + 1, self.node, np.int32)).stacked()
        copies = np.repeat(np.arange(len(removals)), [len(positions) for positions in removals])
        removed = sp.csr_array((np.ones(len(copies), np.float32), (copies, np.concatenate(removals))), shape=own.shape)
        left, n_dense = sp.csr_array(own - own.multiply(removed)), self.features.dense.shape[1]
        labels = np.full(own.shape[0], BLANK, np.int32)
        network = Network(
            ids=pl.Series(np.arange(len(labels))).cast(pl.String),
            links=keep_links(self.network.links, np.empty(0, np.int64)),
            labels=labels,
            classes=self.network.classes,
        )
        features = replace(self.features, dense=left[:, :n_dense].toarray(), sparse=left[:, n_dense:])
        odds = log_odds(_logits(self.model, network, features, labels), self.chosen)
        return np.asarray(odds[-1] - odds[:-1])

    def with_effects(self, removed: pl.DataFrame, without: Sequence[Doubles]) -> pl.DataFrame:
        """`removed` with what each row adds to the log-odds and the probability, the largest effect first."""
        rows = np.array([self.logits, *without])
        odds, probability = log_odds(rows, self.chosen), softmax(rows)[:, self.chosen]
        added = {"log_odds": odds[0] - odds[1:], "probability": probability[0] - probability[1:]}
        table = pl.DataFrame(removed.to_dict() | added)
        return table.sort(pl.col("log_odds").abs(), descending=True, maintain_order=True)

    def _own_logits(self, network: Network, features: Features) -> Doubles:
        return np.array(_logits(self.model, network, features, self._labels)[self.node])


def softmax(logits: Doubles) -> Doubles:
    return np.asarray(np.exp(logits - np.logaddexp.reduce(logits, axis=1, keepdims=True)))


def log_odds(logits: Doubles, chosen: int) -> Doubles:
    return np.asarray(logits[:, chosen] - np.logaddexp.reduce(np.delete(logits, chosen, axis=1), axis=1))


def _logits(model: NodeClassifier, network: Network, features: Features, labels: Indices) -> Doubles:
    """Finite log-probabilities, up to a constant in each row. Only those of blank nodes mean anything."""
    if not isinstance(model, CollectiveClassifier):
        return np.asarray(np.log(model._predict_blank(network, features, labels).clip(_LEAST_PROBABILITY)), float)
    # Its probabilities have a floor, at which a hub's lie whatever is removed.
    learned = model._apply(model._stack.logits, network, features, labels, 0)
    logits = np.repeat(learned.min(axis=1, keepdims=True) + np.log(_LEAST_PROBABILITY), len(model.classes_), axis=1)
    logits[:, model._outputs] = learned
    return np.asarray(logits, float)
