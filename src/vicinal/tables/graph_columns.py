"""Which columns of the tables of graphs are inputs, and as what kind."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass

from vicinal.network import Column, Kind
from vicinal.tables.columns import as_kind, type_columns
from vicinal.tables.table import Table

_EDGE_PREFIX = "edges."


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
