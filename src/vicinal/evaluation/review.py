"""Two lists for the person who will do the checking."""

import heapq

import numpy as np
import polars as pl

from vicinal.evaluation.validation import Validation


def suspect_labels(validation: Validation) -> pl.DataFrame:
    """Given labels for which the model, without seeing them, preferred another class. The likeliest errors come first.

    Columns: `id`, `given`, `suggested`, and the out-of-fold probabilities `p_given` and `p_suggested`.
    """
    network, probabilities = validation.network, validation.probabilities
    best = probabilities.argmax(axis=1)
    rows = np.flatnonzero(network.known & (best != network.labels))
    given, suggested = probabilities[rows, network.labels[rows]], probabilities[rows, best[rows]]
    classes = pl.Series(network.classes, dtype=pl.String)
    return pl.DataFrame(
        {
            "id": network.ids.gather(rows),
            "given": classes.gather(network.labels[rows]),
            "suggested": classes.gather(best[rows]),
            "p_given": given,
            "p_suggested": suggested,
        }
    ).sort(pl.col("p_given") / pl.col("p_suggested"), maintain_order=True)


def label_next(validation: Validation, n_rows: int) -> pl.DataFrame:
    """Up to `n_rows` blank rows whose labels would remove the most doubt: their own, and their blank neighbours'.

    Rows are picked one by one, each discounting the doubt that it settles, so that they do not cluster.
    Columns: `id`, `predicted`, `confidence` and `blank_neighbours`.
    """
    network, adjacency = validation.network, validation.network.adjacency()
    indptr, neighbours, blank = adjacency.indptr, adjacency.indices, network.blank
    adjacency.data[:] = 1
    doubt = np.where(blank, 1 - validation.probabilities.max(axis=1), 0).astype(float)
    # The part of a node's doubt that one more labelled neighbour removes.
    sway = 1 / (2 + adjacency @ network.known.astype(float))

    def worth(node: int) -> float:
        around = neighbours[indptr[node] : indptr[node + 1]]
        return float(doubt[node] * (1 + doubt[around] @ sway[around]))

    rows = np.flatnonzero(blank)
    at_first = (doubt * (1 + adjacency @ (doubt * sway)))[rows]
    order = np.argsort(-at_first, kind="stable")[: 20 * n_rows]
    queue, picked = list(zip((-at_first[order]).tolist(), rows[order].tolist(), strict=True)), list[int]()
    while queue and len(picked) < n_rows:
        node = heapq.heappop(queue)[1]
        # Worth only falls, so a row that still leads after it is counted again is the best.
        if queue and (now := -worth(node)) > queue[0][0]:
            heapq.heappush(queue, (now, node))
            continue
        picked.append(node)
        around = neighbours[indptr[node] : indptr[node + 1]]
        doubt[around] *= 1 - sway[around]
        doubt[node] = 0
    chosen = np.array(picked, np.int64)
    return pl.DataFrame(
        {
            "id": network.ids.gather(chosen),
            "predicted": pl.Series(network.classes, dtype=pl.String).gather(validation.predicted[chosen]),
            "confidence": validation.confidence[chosen],
            "blank_neighbours": (adjacency[chosen] @ blank.astype(float)).astype(np.int64),
        }
    )
