import numpy as np
import pytest

from vicinal.collective.default.graph import Graph
from vicinal.collective.default.objective import CLASSES
from vicinal.collective.default.problem import Problem
from vicinal.collective.default.relations import LinkReading
from vicinal.compiled import Workers
from vicinal.encoding import ColumnEncoder
from vicinal.evaluation.folds import plan_folds


@pytest.fixture(scope="session")
def make_problem():
    def make(network, fold=None):
        encoder = ColumnEncoder.fit(network.columns, network.matrix)
        features = encoder.transform(network.columns, network.matrix, n_rows=network.n_nodes)
        graph = Graph.of(network, features, LinkReading.fit(network, network.adjacency()), Workers(1))
        targets = (network.labels[:, None] == np.arange(len(network.classes))).astype(np.float32)
        return Problem(graph, targets, plan_folds(network).fold if fold is None else fold, CLASSES, 0)

    return make
