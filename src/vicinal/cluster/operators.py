"""Sparse products across workers. Only the rows at the far ends of links travel."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import scipy.sparse as sp

from vicinal.arrays import Array, Floats, NodeArray, Sparse
from vicinal.cluster.sharded import Sharded
from vicinal.collective.default.products import Linear, Operator, SomeRows
from vicinal.compiled import Workers


class Halo:
    """For each part, the nodes that its own are linked to, and which part holds each of them."""

    def __init__(self, adjacency: Sharded) -> None:
        self.layout = layout = adjacency.layout
        self.nodes = layout.each(lambda matrix: np.unique(matrix.indices), adjacency)
        self._wanted = [
            [layout.submit(holder, _within, nodes, rows.start, rows.stop) for holder, rows in enumerate(layout.parts)]
            for nodes in [layout.submit(part, np.copy, nodes) for part, nodes in enumerate(self.nodes.blocks)]
        ]

    def apply(self, function: Callable[..., Any], near: Sharded, *arrays: Sharded) -> Sharded:
        """``function(rows of near in the halo, *blocks of arrays)`` for each part."""
        layout, blocks = self.layout, []
        for part, wanted in enumerate(self._wanted):
            pieces = [
                layout.submit(holder, np.take, near.blocks[holder], rows, 0) for holder, rows in enumerate(wanted)
            ]
            blocks.append(
                layout.submit(part, partial(_joined, function), pieces, *(each.blocks[part] for each in arrays))
            )
        return Sharded(layout, blocks)

    def sum_back(self, by_halo: Sharded) -> Sharded:
        """Add up, at each node, the rows that the parts hold for it."""
        layout, blocks = self.layout, []
        for holder, rows in enumerate(layout.parts):
            pieces = [
                layout.submit(part, _rows_within, values, nodes, rows.start, rows.stop)
                for part, (values, nodes) in enumerate(zip(by_halo.blocks, self.nodes.blocks, strict=True))
            ]
            wanted = [each[holder] for each in self._wanted]
            blocks.append(layout.submit(holder, _summed, pieces, wanted, rows.stop - rows.start))
        return Sharded(layout, blocks)


def narrowed(matrix: Sparse, halo: Array) -> Sparse:
    """`matrix` with a column for each node of the halo only."""
    columns = np.searchsorted(halo, matrix.indices).astype(matrix.indices.dtype)
    return sp.csr_array((matrix.data, columns, matrix.indptr), shape=(matrix.shape[0], len(halo)))


def _within(nodes: Array, start: int, stop: int) -> Array:
    return _rows_within(nodes, nodes, start, stop) - start


def _rows_within(values: Array, nodes: Array, start: int, stop: int) -> Array:
    return values[slice(*np.searchsorted(nodes, [start, stop]))].copy()


def _joined(function: Callable[..., Any], pieces: list[Array], *blocks: Any) -> Any:
    return function(np.concatenate(pieces), *blocks)


def _summed(pieces: list[Floats], positions: list[Array], n_rows: int) -> Floats:
    total = np.zeros((n_rows, *pieces[0].shape[1:]), np.float32)
    for piece, rows in zip(pieces, positions, strict=True):
        total[rows] += piece
    return total


def _product(dense: Floats, matrix: Sparse, transposed: bool = False) -> Floats:
    operator = Operator(matrix, Workers(1))
    return (operator.T if transposed else operator) @ dense


@dataclass(frozen=True, eq=False)
class LinkOperator:
    matrix: Sharded
    """Narrowed to the halo."""
    halo: Halo
    symmetric: bool
    transposed: bool = False

    @property
    def n_columns(self) -> int:
        return len(self.matrix)

    @property
    def T(self) -> Linear:
        return self if self.symmetric else replace(self, transposed=not self.transposed)

    def rows(self, rows: Array) -> Linear:
        return SomeRows(self, rows, self.halo.layout.place)

    def __matmul__(self, dense: NodeArray) -> NodeArray:
        if self.transposed:
            return self.halo.sum_back(self.halo.layout.each(partial(_product, transposed=True), dense, self.matrix))
        return self.halo.apply(_product, dense, self.matrix)


@dataclass(frozen=True, eq=False)
class FeatureOperator:
    """From weights on the client to node arrays, or the other way if `transposed`."""

    matrix: Sharded
    workers: Workers
    transposed: bool = False

    @property
    def n_columns(self) -> int:
        return self.matrix.shape[not self.transposed]

    @property
    def T(self) -> Linear:
        return replace(self, transposed=not self.transposed)

    def rows(self, rows: Array) -> Linear:
        return Operator(self.matrix[rows], self.workers)

    def __matmul__(self, dense: NodeArray) -> NodeArray:
        layout = self.matrix.layout
        if self.transposed:
            return sum(layout.each(partial(_product, transposed=True), dense, self.matrix).fetch())
        return layout.each(partial(_product, dense), self.matrix)
