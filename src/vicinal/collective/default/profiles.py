"""What trees are told of a node: its columns and degrees, their means around it, and the labels near it."""

from collections.abc import Iterator

import numpy as np

from vicinal.arrays import Array, Floats, Mask
from vicinal.collective.default.graph import Graph
from vicinal.collective.default.products import inverse

_MAX_DENSE = 48
_MAX_SPARSE = 24
_MAX_OUTPUTS = 8
_MAX_REPEATS = 3
# Far means vary slowly, so they tell trees which region a node is in, without being tied to one graph.
_DISTANCES = (1, 2, 5)


def telling_columns(graph: Graph, rows: Array, targets: Floats) -> Array:
    """Positions, dense ones first, of the features that are most surely correlated with the `targets` of `rows`."""
    dense, sparse, signal = graph.features.dense, graph.features.sparse, targets - targets.mean(axis=0)
    if dense.shape[1] <= _MAX_DENSE and sparse.shape[1] <= _MAX_SPARSE:
        return np.arange(graph.features.width)
    if graph.n_rows < graph.n_nodes:
        # The columns of other tables are judged by the targets one and two links away.
        own = np.zeros((graph.n_nodes, signal.shape[1]), np.float32)
        own[rows] = signal
        near = graph.mean.T @ own
        signal = np.vstack([signal, (near + graph.mean.T @ near)[graph.n_rows :]])
        rows = np.r_[rows, graph.n_rows : graph.n_nodes]
    chosen, energy = [], np.square(signal).sum(axis=1)
    for values, most in ((dense[rows], _MAX_DENSE), (sparse[rows], _MAX_SPARSE)):
        squares = values * values
        # The second term keeps a rare word, in rows that happen to have small signals, from looking sure.
        noise = squares.T @ (energy + energy.mean())
        strength = np.square(values.T @ signal).sum(axis=1) * inverse(noise)
        chosen.append(np.sort(np.argsort(-strength, kind="stable")[:most]))
    return np.concatenate([chosen[0], dense.shape[1] + chosen[1]])


def commonest_outputs(targets: Floats) -> Array:
    """The outputs whose neighbour means are worth a feature. Of two classes, one says it all."""
    order = np.argsort(-targets.sum(axis=0), kind="stable")
    return order[: 1 if len(order) == 2 else _MAX_OUTPUTS]


def static_profile(graph: Graph, columns: Array, *, links: bool) -> Iterator[Floats]:
    """Yield blocks of features that need no labels, one row per node."""
    dense, sparse = graph.features.dense, graph.features.sparse
    is_dense = columns < dense.shape[1]
    own = [dense[:, columns[is_dense]], sparse[:, columns[~is_dense] - dense.shape[1]].toarray()]
    if not links:
        yield np.hstack(own)
        return
    near = np.hstack([*own, graph.structure])
    del own
    yield near
    # A rule may follow one kind of link several times over, which is affordable to show for a few columns.
    repeats = _MAX_REPEATS if near.shape[1] * len(graph.aspects) <= _MAX_DENSE // 2 else 1
    for aspect in graph.aspects:
        along = near
        for _ in range(repeats):
            yield (along := aspect @ along)
    for distance in range(1, max(_DISTANCES) + 1):
        near = graph.mean @ near
        if distance in _DISTANCES:
            yield near
    degree = graph.structure[:, :1]
    yield graph.mean @ np.square(degree) - np.square(graph.mean @ degree)


def label_profile(graph: Graph, surprise: Floats, visible: Mask) -> Floats:
    """How many visible labels are near each node, and their mean `surprise`: the target less its base rate.

    All zero if there are none. A node's own label is left out, so training rows look like those to be predicted.
    """
    seen = np.column_stack([surprise, np.ones(len(surprise), np.float32)]) * visible[:, None]
    sums, near = graph.sum @ seen, graph.mean @ seen
    # Walks of two links that come back home are taken out, and rounding removes the trace that this leaves.
    far = (graph.mean @ near - graph.returning[:, None] * seen).round(4)
    around = [(sums, 1.0), (far, 0.01), (graph.spread @ seen, 0.05)]
    around += [(aspect @ seen, 0.05) for aspect in graph.aspects]
    shares = [part[:, :-1] / (part[:, -1:] + doubt) for part, doubt in around]
    return np.hstack([sums, near[:, -1:], *shares], dtype=np.float32)
