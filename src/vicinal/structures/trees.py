"""A collection of trees or graphs with their targets, as the estimators take it."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal, Self

import numpy as np
import polars as pl

from vicinal.arrays import Array, Offsets
from vicinal.errors import InputError
from vicinal.structures.items import Targets
from vicinal.structures.structure import Structure


@dataclass(frozen=True, eq=False, repr=False)
class Trees:
    """Structures, each with an id. Their labels and fields are the inputs, except a field called `id`."""

    structures: tuple[Structure, ...]
    ids: pl.Series
    targets: Targets | None = None
    label_is_target: bool = False
    """Whether the targets were taken out of the nodes' labels."""
    notes: tuple[str, ...] = ()
    """How the file was read, in sentences."""

    @classmethod
    def of(
        cls,
        structures: Iterable[Structure],
        targets: Iterable[Any] | None = None,
        per: Literal["tree", "node"] = "tree",
    ) -> Self:
        """`targets` has a value per structure, or per node with the structures end to end. None is a blank."""
        kept = tuple(structures)
        trees = cls(kept, pl.Series("tree", range(1, len(kept) + 1)).cast(pl.String))
        if targets is None:
            return trees
        found = Targets.of(targets, offsets=None if per == "tree" else trees.offsets)
        expected = len(kept) if per == "tree" else trees.offsets[-1]
        if len(found.cells) != expected:
            raise InputError(f"With per={per!r} these structures need {expected:,} targets, not {len(found.cells):,}.")
        return replace(trees, targets=found)

    def __len__(self) -> int:
        return len(self.structures)

    @cached_property
    def offsets(self) -> Offsets:
        """Structure `i` owns the node rows `offsets[i]:offsets[i + 1]`."""
        return np.cumsum([0, *(structure.n_nodes for structure in self.structures)])

    @property
    def roots(self) -> Offsets:
        """The node row of each root."""
        return self.offsets[:-1] + np.array([structure.root for structure in self.structures], np.int64)

    def nodes(self) -> pl.DataFrame:
        """Every node's label and fields as text, with null for a blank."""
        names = dict.fromkeys(["label", *(name for structure in self.structures for name in structure.fields)])
        cells: dict[str, list[str | None]] = {name: [] for name in names}
        for structure in self.structures:
            given = {**structure.fields, "label": structure.labels}
            for name, column in cells.items():
                values = given[name] if name in given else [None] * structure.n_nodes
                column += [None if value is None or value != value else str(value) or None for value in values]
        return pl.DataFrame(cells, dict.fromkeys(names, pl.String))

    def take(self, items: Array) -> Self:
        structures = tuple(self.structures[item] for item in items)
        targets = self.targets and self.targets.take(items)
        return replace(self, structures=structures, ids=self.ids.gather(items), targets=targets)

    def keys(self, per_item: bool) -> pl.DataFrame:
        """Nodes are numbered from 1 in the order in which they start in the file."""
        if per_item:
            return self.ids.to_frame()
        owners = np.repeat(np.arange(len(self)), np.diff(self.offsets))
        rows = np.arange(len(owners))
        keys = {
            "tree": self.ids.gather(owners),
            "node": rows - self.offsets[owners] + 1,
            "root": np.isin(rows, self.roots),
        }
        nodes = self.nodes()
        shown = [nodes[name] for name in ("id", "label", "word") if name in nodes and nodes[name].count()]
        return pl.DataFrame(keys).with_columns(shown)

    def __repr__(self) -> str:
        return f"Trees({len(self):,} structures, {self.offsets[-1]:,} nodes)"
