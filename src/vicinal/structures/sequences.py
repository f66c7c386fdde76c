"""A collection of sequences of unequal length, with their steps end to end."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Any, Literal, Self

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from vicinal.arrays import Array, Doubles, Mask, Offsets
from vicinal.errors import InputError
from vicinal.network import Column
from vicinal.structures.items import Targets, Task, spans


@dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class Sequences:
    """Sequence `i` owns the steps `offsets[i]:offsets[i + 1]`, in order of time."""

    ids: pl.Series
    offsets: Offsets
    columns: tuple[Column, ...]
    times: Doubles
    time_cells: pl.Series
    """The times as they were written."""
    targets: Targets | None = None
    task: Task | None = None
    """What the targets are, where the file says so."""
    scored_from: float = -np.inf
    """Targets before this time are history: a forecast may read them, but is not scored on them."""
    key_columns: dict[str, str] = field(default_factory=dict)
    """From a table: its `id` and `time` columns, or the empty string where it had none."""
    notes: tuple[str, ...] = ()
    """How the file was read, in sentences."""

    @classmethod
    def of(
        cls,
        sequences: Iterable[ArrayLike | str],
        targets: Iterable[Any] | None = None,
        per: Literal["sequence", "step"] = "sequence",
    ) -> Self:
        """From strings of symbols, or from arrays of shape (n_steps,) or (n_steps, n_channels) with NaN for a gap.

        `targets` has a value per sequence, or per step with the sequences end to end. None is a blank.
        """
        parts = [np.array(list(part)) if isinstance(part, str) else np.asarray(part) for part in sequences]
        if not parts or not all(part.ndim in (1, 2) and len(part) for part in parts):
            raise InputError("Give one or more sequences, each a string or an array with a row for each of its steps.")
        if len({part.shape[1:] for part in parts}) > 1:
            raise InputError("Every sequence must have the same number of channels.")
        lengths = np.array([len(part) for part in parts])
        offsets = np.r_[0, lengths.cumsum()]
        columns = []
        for number, values in enumerate(np.concatenate(parts).reshape(offsets[-1], -1).T, 1):
            if values.dtype.kind in "biuf":
                columns.append(Column(f"channel_{number}", "number", pl.Series(values.astype(float), nan_to_null=True)))
            else:
                name = "symbol" if number == 1 else f"symbol_{number}"
                columns.append(Column(name, "category", pl.Series(values.tolist(), dtype=pl.String)))
        found = None if targets is None else Targets.of(targets, offsets=offsets if per == "step" else None)
        expected = offsets[-1] if per == "step" else len(parts)
        if found and len(found.cells) != expected:
            raise InputError(f"With per={per!r} these sequences need {expected:,} targets, not {len(found.cells):,}.")
        steps = np.arange(1, offsets[-1] + 1) - np.repeat(offsets[:-1], lengths)
        return cls(
            ids=pl.Series("id", range(1, len(parts) + 1)).cast(pl.String),
            offsets=offsets,
            columns=tuple(columns),
            times=steps.astype(float),
            time_cells=pl.Series("step", steps),
            targets=found,
        )

    def __len__(self) -> int:
        return len(self.ids)

    @property
    def lengths(self) -> Offsets:
        return np.diff(self.offsets)

    @property
    def owners(self) -> Offsets:
        """The sequence of each step."""
        return np.repeat(np.arange(len(self)), self.lengths)

    @property
    def shares_a_clock(self) -> bool:
        """Whether times are dates, years or the like, and not a count of each sequence's own steps from 0 or 1."""
        return not np.isin(self.times[self.offsets[:-1]], (0, 1)).all()

    def take(self, items: Array) -> Self:
        return self._gather(items, *spans(self.offsets, items))

    def before(self, time: float) -> Self:
        """What was known before `time`."""
        kept: Mask = self.times < time
        lengths = np.bincount(self.owners[kept], minlength=len(self))
        return self._gather(np.flatnonzero(lengths), np.flatnonzero(kept), np.r_[0, lengths[lengths > 0].cumsum()])

    def extended(self, n_steps: int) -> Self:
        """With blank steps after the end of each sequence, for forecasts to fill. Their times read +1, +2 and so on."""
        offsets = self.offsets + n_steps * np.arange(len(self) + 1)
        owners = np.repeat(np.arange(len(self)), self.lengths + n_steps)
        beyond = (np.arange(offsets[-1]) - offsets[owners] - self.lengths[owners] + 1).clip(0)
        rows = np.arange(offsets[-1]) - n_steps * owners - beyond
        # The inputs of added steps repeat the last ones, and no forecast reads them.
        longer = self._gather(np.arange(len(self)), rows, offsets)
        added = np.flatnonzero(beyond)
        targets = longer.targets and replace(
            longer.targets,
            cells=longer.targets.cells.scatter(added, None),
            numbers=np.where(beyond, np.nan, longer.targets.numbers),
        )
        time_cells = longer.time_cells.cast(pl.String).scatter(added, [f"+{n}" for n in beyond[added]])
        return replace(longer, targets=targets, time_cells=time_cells)

    def _gather(self, items: Array, rows: Array, offsets: Offsets) -> Self:
        targets = self.targets
        if targets and targets.offsets is not None:
            targets = Targets(targets.name, targets.cells.gather(rows), targets.numbers[rows], offsets)
        elif targets:
            targets = targets.take(items)
        columns = tuple(
            replace(
                each, values=each.values.gather(rows), cells=None if each.cells is None else each.cells.gather(rows)
            )
            for each in self.columns
        )
        return replace(
            self,
            ids=self.ids.gather(items),
            offsets=offsets,
            columns=columns,
            times=self.times[rows],
            time_cells=self.time_cells.gather(rows),
            targets=targets,
        )

    def keys(self, per_item: bool) -> pl.DataFrame:
        return self.ids.to_frame() if per_item else pl.DataFrame([self.ids.gather(self.owners), self.time_cells])

    def __repr__(self) -> str:
        return f"Sequences({len(self):,} sequences, {self.offsets[-1]:,} steps, {len(self.columns):,} columns)"
