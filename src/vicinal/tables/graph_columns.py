"""What the readers of graph tables share: the target, and the choice and typing of the other columns."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from vicinal.network import Column, Kind
from vicinal.structures.items import Targets
from vicinal.tables.columns import as_kind, type_columns, without_missing
from vicinal.tables.labels import read_labels
from vicinal.tables.numbers import parse_numbers
from vicinal.tables.table import Table

_EDGE_PREFIX = "edges."


def read_targets(table: Table, name: str) -> Targets:
    """One target per row, both as a class and as a number."""
    labels, classes = read_labels(table, name)
    cells = pl.Series(name, [*classes, None], pl.String).gather(np.where(labels < 0, len(classes), labels))
    return Targets(name, cells, parse_numbers(without_missing(table[name], table), table).to_numpy())


@dataclass(frozen=True)
class ColumnChoices:
    """--ignore and --column. A name applies to every table that has it, and `edges.NAME` to the edge table alone."""

    ignore: Sequence[str]
    kinds: Mapping[str, str]

    def check(self, first: Table, *others: Table | None) -> None:
        """Refuse a name that no table has."""
        for flag, names in ("--ignore", self.ignore), ("--column", self.kinds):
            for name in names:
                if not any(table is not None and table.find(name.removeprefix(_EDGE_PREFIX)) for table in others):
                    first.require(name, flag)

    def kept(self, table: Table, used: Collection[str | None], of_edges: bool = False) -> list[str]:
        """The columns that are neither ignored nor `used` for something else."""
        ignored = _found(table, self.ignore, of_edges)
        return [name for name in table.names if name not in used and name not in ignored]

    def kinds_in(self, table: Table, of_edges: bool = False) -> dict[str, Kind]:
        return {name: as_kind(self.kinds[asked], asked) for name, asked in _found(table, self.kinds, of_edges).items()}

    def read(self, table: Table, used: Collection[str | None]) -> tuple[Column, ...]:
        return type_columns(table, self.kept(table, used), self.kinds_in(table))


def _found(table: Table, names: Iterable[str], of_edges: bool) -> dict[str, str]:
    found = {table.find(name.removeprefix(_EDGE_PREFIX) if of_edges else name): name for name in names}
    return {column: asked for column, asked in found.items() if column is not None}
