"""Node arrays that are cut by rows and live on the workers.

Every block is the result of a task whose inputs the scheduler remembers, so what a lost worker held is computed again.
"""

import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import pairwise
from typing import Any

import numpy as np
import scipy.sparse as sp
from numpy.lib.mixins import NDArrayOperatorsMixin

from vicinal.arrays import Array
from vicinal.compiled import Workers

Future = Any


@dataclass(frozen=True, eq=False)
class Layout:
    """Which rows each worker holds."""

    client: Any
    addresses: Sequence[str]
    starts: Array
    """The first row of each part, and then the number of rows."""

    @cached_property
    def parts(self) -> list[slice]:
        return [slice(*ends) for ends in pairwise(self.starts.tolist())]

    def submit(self, part: int, function: Callable[..., Any], *arguments: Any) -> Future:
        """Run a task on the worker of `part` or, if that is gone, on another."""
        where = {"workers": [self.addresses[part]], "allow_other_workers": True}
        return self.client.submit(_with_serial_blas, function, *arguments, pure=False, **where)

    def each(self, function: Callable[..., Any], *arrays: "Sharded") -> "Sharded":
        blocks = zip(*(array.blocks for array in arrays), strict=True)
        return Sharded(self, [self.submit(part, function, *arguments) for part, arguments in enumerate(blocks)])

    def place(self, array: Array) -> "Sharded":
        return Sharded(self, [self.submit(part, np.array, array[rows]) for part, rows in enumerate(self.parts)])


def _with_serial_blas(function: Callable[..., Any], *arguments: Any) -> Any:
    with Workers(1):
        return function(*arguments)


class Sharded(NDArrayOperatorsMixin):
    """Operators, NumPy functions and slices of columns apply to each block, so they must treat each row alone.

    Indexing by an array of rows fetches them.
    """

    def __init__(self, layout: Layout, blocks: list[Future]) -> None:
        self.layout, self.blocks = layout, blocks

    def __len__(self) -> int:
        return int(self.layout.starts[-1])

    @cached_property
    def shape(self) -> tuple[int, ...]:
        return (len(self), *self.layout.submit(0, operator.attrgetter("shape"), self.blocks[0]).result()[1:])

    @property
    def T(self) -> "_Transposed":
        return _Transposed(self)

    def fetch(self) -> list[Any]:
        return list(self.layout.client.gather(self.blocks))

    def fetch_rows(self, function: Callable[..., Any], rows: Array, *beside: Array) -> list[Any]:
        """``function(block, its rows, ...)`` for each part. `rows` are in order, and `beside` is cut alike."""
        layout, cuts = self.layout, np.searchsorted(rows, self.layout.starts)
        futures = [
            layout.submit(part, function, block, rows[a:b] - layout.starts[part], *(each[a:b] for each in beside))
            for part, (block, (a, b)) in enumerate(zip(self.blocks, pairwise(cuts), strict=True))
        ]
        return list(layout.client.gather(futures))

    def __getitem__(self, key: Any) -> Any:
        rows, *others = key if isinstance(key, tuple) else (key,)
        if isinstance(rows, slice):
            return self.layout.each(operator.itemgetter(key), self)
        order = np.argsort(rows, kind="stable")
        parts = self.fetch_rows(_indexed, *(np.broadcast_to(index, rows.shape)[order] for index in (rows, *others)))
        joined = sp.vstack(parts, format="csr") if sp.issparse(parts[0]) else np.concatenate(parts)
        return joined[np.argsort(order)]

    def __matmul__(self, weights: Any) -> "Sharded":
        return self.layout.each(lambda block: block @ weights, self)

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, out: Any = None, **options: Any) -> Any:
        # Blocks never change, so `a += b` makes a new array.
        return self.__array_function__(ufunc, (), inputs, options) if method == "__call__" else NotImplemented

    def __array_function__(self, function: Any, types: Any, arguments: Any, options: Any) -> "Sharded":
        found: list[Sharded] = []

        def mark(value: Any) -> Any:
            if isinstance(value, Sharded):
                found.append(value)
                return _Block(len(found) - 1)
            return [mark(item) for item in value] if isinstance(value, list) else value

        marked = mark(list(arguments))
        return self.layout.each(partial(_call, function, marked, options), *found)


@dataclass(frozen=True)
class _Block:
    position: int


def _call(function: Callable[..., Any], marked: list[Any], options: dict[str, Any], *blocks: Any) -> Any:
    def fill(value: Any) -> Any:
        if isinstance(value, _Block):
            return blocks[value.position]
        return [fill(item) for item in value] if isinstance(value, list) else value

    return function(*fill(marked), **options)


def _indexed(block: Any, rows: Array, *others: Array) -> Any:
    return block[(rows, *others) if others else rows]


@dataclass(frozen=True)
class _Transposed:
    array: Sharded

    def __matmul__(self, other: Sharded) -> Array:
        return np.asarray(sum(self.array.layout.each(lambda left, right: left.T @ right, self.array, other).fetch()))
