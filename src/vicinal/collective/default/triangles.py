"""How many of a node's neighbours know each other, which no averaging over neighbours can tell."""

import numpy as np

from vicinal.arrays import Floats, Indices, Offsets, Sparse
from vicinal.collective.default.products import csr_arrays
from vicinal.compiled import kernel

MAX_PAIRS = 45


def clustering(adjacency: Sparse) -> Floats:
    """The share of each node's pairs of neighbours that are linked: exact up to `MAX_PAIRS`, and sampled beyond.

    `adjacency` is symmetric, with each row in order.
    """
    indptr, neighbours, _ = csr_arrays(adjacency)
    shares = np.zeros(adjacency.shape[0], np.float32)
    _clustering(indptr, neighbours, shares)
    return shares


@kernel
def _clustering(indptr: Offsets, neighbours: Indices, shares: Floats) -> None:
    for node in range(len(shares)):
        start, degree = indptr[node], indptr[node + 1] - indptr[node]
        n_pairs = degree * (degree - 1) // 2
        n_tried, closed = min(n_pairs, MAX_PAIRS), 0
        for k in range(n_tried):
            # Pairs are numbered by their first member and the step, round the list, to their second.
            pair = k if n_pairs == n_tried else int(n_pairs * ((k + 1) * 0.6180339887498949 % 1))
            first, wanted = neighbours[start + pair % degree], neighbours[start + (pair + pair // degree + 1) % degree]
            low, high = indptr[first], indptr[first + 1]
            while high - low > 1:
                middle = (low + high) // 2
                low, high = (middle, high) if neighbours[middle] <= wanted else (low, middle)
            closed += neighbours[low] == wanted
        shares[node] = closed / max(n_tried, 1)
