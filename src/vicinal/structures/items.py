"""What a collection of graphs, sequences or trees offers to the estimators, and its targets."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any, Literal, Protocol, Self

import numpy as np
import polars as pl

from vicinal.arrays import Array, Doubles, Mask, Offsets
from vicinal.errors import InputError

Task = Literal["classes", "numbers"]

# A target of whole numbers with no more values than this is taken for classes.
_MOST_NUMBERED_CLASSES = 20


def spans(offsets: Offsets, chosen: Array) -> tuple[Offsets, Offsets]:
    """The rows of the `chosen` items end to end, and their new offsets. Item `i` owns `offsets[i]:offsets[i + 1]`."""
    starts = offsets[chosen]
    lengths = offsets[chosen + 1] - starts
    packed = np.zeros(len(chosen) + 1, np.int64)
    np.cumsum(lengths, out=packed[1:])
    return np.arange(packed[-1]) + np.repeat(starts - packed[:-1], lengths), packed


@dataclass(frozen=True, eq=False)
class Targets:
    """What is to be learned: one value per item, or one per node or step. Any of them may be blank."""

    name: str
    cells: pl.Series
    """Each value as text, with null for a blank."""
    numbers: Doubles
    """Each value as a number, with NaN for a blank or for other text."""
    offsets: Offsets | None = None
    """None for one value per item. Otherwise item `i` owns the rows `offsets[i]:offsets[i + 1]`."""

    @classmethod
    def of(cls, values: Iterable[Any], name: str = "target", offsets: Offsets | None = None) -> Self:
        """From strings or numbers, with None or NaN for a blank."""
        series = pl.Series(name, values if isinstance(values, np.ndarray | pl.Series) else list(values), strict=False)
        cells = (series.fill_nan(None) if series.dtype.is_float() else series).cast(pl.String)
        numbers = cells.cast(pl.Float64, strict=False).to_numpy()
        return cls(name, cells, np.where(np.isfinite(numbers), numbers, np.nan), offsets)

    @property
    def known(self) -> Mask:
        return self.cells.is_not_null().to_numpy()

    @property
    def task(self) -> Task:
        """Classes, unless the values are all numbers and are too many or too fine to be names."""
        values = np.unique(self.numbers[self.known])
        if len(values) <= 2 or np.isnan(values).any():
            return "classes"
        return "classes" if len(values) <= _MOST_NUMBERED_CLASSES and (values % 1 == 0).all() else "numbers"

    def rows(self, items: Array) -> Array:
        """The rows that belong to `items`, in their order."""
        return items if self.offsets is None else spans(self.offsets, items)[0]

    def take(self, items: Array) -> Self:
        rows, offsets = (items, None) if self.offsets is None else spans(self.offsets, items)
        return replace(self, cells=self.cells.gather(rows), numbers=self.numbers[rows], offsets=offsets)

    def owning(self, rows: Mask) -> Offsets:
        """The items that own any of `rows`."""
        found = np.flatnonzero(rows)
        return found if self.offsets is None else np.unique(np.searchsorted(self.offsets, found, side="right") - 1)

    def require_numbers(self) -> Doubles:
        wrong = np.flatnonzero(self.known & np.isnan(self.numbers))
        if len(wrong):
            raise InputError(
                f"The target {self.name!r} holds {self.cells[int(wrong[0])]!r}, which is not a number ({len(wrong):,} "
                "such values in all). Mend or blank them, or learn classes with --task classes."
            )
        return self.numbers

    def deal(self, n_folds: int, task: Task, seed: int) -> Offsets:
        """A fold for every item, or -1 if it has no target. With one target per item, folds share its distribution."""
        order = np.random.default_rng(seed).permutation(self.owning(self.known))
        if self.offsets is None:
            values = self.numbers[order] if task == "numbers" else self.cells.gather(order).rank("dense").to_numpy()
            order = order[np.argsort(values, kind="stable")]
        folds = np.full(len(self.cells) if self.offsets is None else len(self.offsets) - 1, -1, np.int64)
        # Each round of dealing is shuffled, or the first fold would always get the smallest of its round.
        rounds = np.tile(np.arange(n_folds), (len(order) // n_folds + 1, 1))
        folds[order] = np.random.default_rng(seed).permuted(rounds, axis=1).ravel()[: len(order)]
        return folds


class Items(Protocol):
    """A collection of graphs, sequences or trees."""

    @property
    def targets(self) -> Targets | None: ...

    def __len__(self) -> int: ...

    def take(self, items: Array) -> Self:
        """The items at these positions, with their targets."""

    def keys(self, per_item: bool) -> pl.DataFrame:
        """The columns that name each item, or each node or step, in a table of predictions."""
