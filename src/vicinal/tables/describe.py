"""How a network was read, in a few lines for the user to check."""

from collections.abc import Sequence

import numpy as np

from vicinal.network import Column, Network
from vicinal.tables.table import counted, listed

_MOST_LISTED = 20


def describe(network: Network) -> list[str]:
    """Lines on the nodes, each column, the links, and the reader's notes. Warnings are not repeated."""
    n_known = int(network.known.sum())
    labels = "no labels"
    if n_known:
        labels = (
            f"{n_known:,} labelled in {network.target_name!r} ({counted(len(network.classes), 'class', 'classes')}), "
            f"{network.n_nodes - n_known:,} blank"
        )
    lines = [f"{counted(network.n_nodes, 'node')} with ids in {network.id_name!r}: {labels}"]
    lines += _column_lines(network.columns)
    if network.matrix is not None:
        lines.append(f"  a matrix of {counted(network.matrix.shape[1], 'feature')}")
    return [*lines, _link_line(network), *_column_lines(network.links.attributes), *network.notes]


def _column_lines(columns: Sequence[Column]) -> list[str]:
    """A line for each column, except that a kind with very many columns gets one line in all."""
    groups: dict[str, list[Column]] = {}
    for column in columns:
        groups.setdefault(f"set aside: {column.set_aside}" if column.set_aside else column.kind, []).append(column)
    large = {kind: group for kind, group in groups.items() if len(columns) > _MOST_LISTED and len(group) > 5}
    summarised = {column for group in large.values() for column in group}
    pairs = [(column.name, _summary(column)) for column in columns if column not in summarised]
    pairs += [
        (counted(len(group), "column"), f"{kind} ({listed([column.name for column in group], 3)})")
        for kind, group in large.items()
    ]
    width = min(max((len(name) for name, _ in pairs), default=0), 30)
    return [f"  {name:<{width}}  {summary}" for name, summary in pairs]


def _summary(column: Column) -> str:
    if column.set_aside:
        return f"set aside: {column.set_aside}"
    parts: list[str] = [column.kind]
    if column.kind == "category":
        parts.append(counted(column.values.drop_nulls().n_unique(), "value"))
    elif column.kind in ("number", "date"):
        ends = np.array([column.values.min(), column.values.max()], np.float64)
        low, high = np.floor(ends).astype("datetime64[D]") if column.kind == "date" else map(_short, ends)
        parts.append(f"{low} to {high}")
    if n_gaps := column.values.null_count():
        parts.append(f"{n_gaps:,} missing")
    return ", ".join(parts)


def _short(number: float) -> str:
    return f"{number:,.0f}" if 1e4 <= abs(number) < 1e15 else f"{number:.5g}"


def _link_line(network: Network) -> str:
    links = network.links
    if not len(links):
        return "No links"
    parts = ["directed" if links.directed else "undirected"]
    if links.weight is not None:
        parts.append(f"weights {_short(links.weight.min())} to {_short(links.weight.max())}")
    proper = links.source != links.target
    if n_loops := len(links) - int(proper.sum()):
        parts.append(counted(n_loops, "self-loop"))
    is_linked = np.zeros(network.n_nodes, bool)
    is_linked[links.source[proper]] = is_linked[links.target[proper]] = True
    if n_alone := network.n_nodes - int(is_linked.sum()):
        parts.append(f"{counted(n_alone, 'node')} without links")
    return f"{counted(len(links), 'link')}: {', '.join(parts)}"
