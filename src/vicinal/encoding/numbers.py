"""Numbers, booleans and dates as standard scores."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from vicinal.arrays import Doubles, Floats

# Beyond this kurtosis a few rows would hold most of a column's variance; a normal distribution has 3.
_HEAVY_TAILED = 10.0
LARGEST_SCORE = 8.0
# Some programs write the largest float for a gap. Held to this, differences and their ratios stay finite.
_LARGEST_VALUE, _SMALLEST_SPREAD = 1e150, 1e-150


@dataclass(frozen=True)
class Scaler:
    """Standardises a block of columns. Heavy tails are compressed first, and a gap becomes the mean plus a flag."""

    centre: Doubles
    spread: Doubles
    compressed: Doubles
    mean: Doubles
    deviation: Doubles
    flagged: Doubles
    """Positions of the columns that had gaps."""

    @classmethod
    def fit(cls, values: Doubles, own: Sequence[slice]) -> Self:
        """`own` holds the rows that each column exists for. Outside them it is NaN, but has no gaps."""
        fitted = [_fit_column(column[np.isfinite(column)]) for column in values.T]
        centre, spread, compressed, mean, deviation = np.array(fitted, float).reshape(-1, 5).T
        flagged = np.flatnonzero([not np.isfinite(values[rows, k]).all() for k, rows in enumerate(own)]).astype(float)
        return cls(centre, spread, compressed, mean, deviation, flagged)

    @property
    def sources(self) -> list[int]:
        """The input column behind each output column."""
        return [*range(len(self.centre)), *self.flagged.astype(int).tolist()]

    def transform(self, values: Doubles, own: Sequence[slice]) -> Floats:
        scores = np.zeros((len(values), len(self.sources)), np.float32)
        for k, column in enumerate(values.T):
            scaled = (column.clip(-_LARGEST_VALUE, _LARGEST_VALUE) - self.centre[k]) / self.spread[k]
            scaled = np.arcsinh(scaled) if self.compressed[k] else scaled
            standard = ((scaled - self.mean[k]) / self.deviation[k]).clip(-LARGEST_SCORE, LARGEST_SCORE)
            scores[:, k] = np.where(np.isfinite(column), standard, 0)
        for flag, k in enumerate(self.flagged.astype(int), start=len(self.centre)):
            scores[own[k], flag] = ~np.isfinite(values[own[k], k])
        return scores


def _fit_column(present: Doubles) -> tuple[float, float, bool, float, float]:
    if not len(present):
        return 0.0, 1.0, False, 0.0, 1.0
    present = present.clip(-_LARGEST_VALUE, _LARGEST_VALUE)
    centre = float(np.median(present))
    distances = np.abs(present - centre)
    if distances.max() < _SMALLEST_SPREAD:
        return centre, 1.0, False, 0.0, 1.0
    # The floor keeps the fourth powers below finite.
    spread = max(float(np.median(distances[distances > 0])), float(distances.max()) * 1e-60, _SMALLEST_SPREAD)
    scaled = (present - centre) / spread
    squares = np.square(scaled - scaled.mean())
    compressed = bool(np.square(squares).mean() > _HEAVY_TAILED * squares.mean() ** 2)
    scaled = np.arcsinh(scaled) if compressed else scaled
    return centre, spread, compressed, float(scaled.mean()), float(scaled.std())
