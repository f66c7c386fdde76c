"""What every layer is trained on."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from vicinal.arrays import Array, Floats, Indices, Mask
from vicinal.collective.default.graph import Graph
from vicinal.collective.default.objective import Objective
from vicinal.collective.default.scores import Views


@dataclass(frozen=True, eq=False)
class Problem:
    graph: Graph
    targets: Floats
    """(n_nodes, n_outputs), zero where unknown."""
    fold: Indices
    """The fold of each labelled node, and -1 for the others."""
    objective: Objective
    seed: int
    scattered: bool = True
    """Whether part of a fold may be held out alone, as it may not if folds are regions or groups."""

    @property
    def n_folds(self) -> int:
        return int(self.fold.max()) + 1

    @cached_property
    def known(self) -> Mask:
        return self.fold >= 0

    @cached_property
    def rate(self) -> Floats:
        """(1, n_outputs), the mean of all known targets."""
        return self.views(np.array([self.n_folds])).rate

    @property
    def prior(self) -> Floats:
        return self.objective.link(self.rate)

    @property
    def label_weight(self) -> float:
        """What a label counts for when no fold is held out, so that scores keep the scale that they were blended at."""
        return 1 - 1 / self.n_folds

    def sample(self, nodes: Mask, most: int) -> Array:
        """The positions of `nodes` in order, thinned at random to `most`."""
        rows = np.flatnonzero(nodes)
        return rows if len(rows) <= most else np.sort(self.rng(0).choice(rows, most, replace=False))

    def visible(self, k: int) -> Mask:
        """The labels that may be seen while fold `k` is held out."""
        return np.asarray(self.known & (self.fold != k))

    def views(self, folds: Array) -> Views:
        visible = np.column_stack([self.visible(k) for k in folds])
        sums = np.array([self.targets[column].sum(axis=0, dtype=float) for column in visible.T], np.float32)
        rate = self.objective.base_rate(sums, visible.sum(axis=0, dtype=np.float32)[:, None])
        weight = np.where(folds < self.n_folds, 1, self.label_weight).astype(np.float32)
        return Views(self.targets, visible, rate, self.objective, weight)

    def units(self, rows: Array) -> Array:
        """What to hold out in turn when weights are fitted on `rows`: their folds, or two halves of a single fold."""
        fold = self.fold[rows]
        return fold if len(np.unique(fold)) > 1 else self.rng(0).permutation(len(rows)) % 2

    def rng(self, *purpose: int) -> np.random.Generator:
        return np.random.default_rng([self.seed, *purpose])
