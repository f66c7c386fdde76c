"""A node table and an edge table as a network."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import chain

import numpy as np
import polars as pl

from vicinal.errors import InputError
from vicinal.network import BLANK, Column, Kind, Links, Network
from vicinal.tables.columns import as_kind, type_columns
from vicinal.tables.edges import SAMPLE_ROWS, Matched, ends_by_content, named_ends, scan_edges
from vicinal.tables.ids import ID_NAMES, NodeIndex, best_match, read_ids
from vicinal.tables.labels import giveaways, read_labels
from vicinal.tables.options import ReadOptions, as_names
from vicinal.tables.table import Source, Table, listed, read_table

_EDGE_PREFIX = "edges."


def read_network(
    nodes: Source,
    edges: Source | None = None,
    *,
    target: str | None = None,
    target_optional: bool = False,
    id: str | None = None,
    ends: Sequence[str] | None = None,
    weight: str | None = None,
    directed: bool | None = None,
    ignore: Sequence[str] = (),
    columns: Mapping[str, str] | None = None,
    allow_blank_ids: bool = False,
    header: bool = True,
    separator: str | None = None,
    encoding: str | None = None,
    missing: Sequence[str] | None = None,
    decimal: str | None = None,
    date_format: str | None = None,
    sheet: str | None = None,
    edge_sheet: str | None = None,
) -> Network:
    """Read a table of nodes and a table of links.

    A column is named in any letter case, or by its position from 1.

    Parameters
    ----------
    nodes, edges : path, or pandas, Polars or Arrow table
        Delimited text (gzipped or not), a workbook, a Parquet file or a folder of Parquet parts.
    target : str, optional
        The column of labels. Without it every label is blank.
    target_optional : bool, default=False
        Leave every label blank if the table has no such column, instead of refusing it.
    id : str, optional
        The column that the ends of links refer to.
    ends : pair of str, optional
        The columns that a link runs from and to.
    weight : str, optional
        The column of link weights, if it is not called `weight`.
    directed : bool, optional
        By default links are directed, unless Gephi's `Type` column says otherwise.
    ignore : sequence of str
        Columns to leave out. `edges.NAME` is the edge table's column, where both tables have one of that name.
    columns : mapping, optional
        The kind to read a column as: `number`, `boolean`, `date`, `category` or `text`.
        The column takes the name as it is spelt here.
    allow_blank_ids : bool, default=False
        Keep a row without an id as a node without links, and drop a link with an empty end.
    header : bool, default=True
        False if the node table has no header. Its columns are then `column_1`, `column_2` and so on.
    separator, encoding : str, optional
        Of text files.
    missing : sequence of str, optional
        Further spellings of a missing value, such as `NA`.
    decimal : {".", ","}, optional
    date_format : str, optional
        Such as `%d/%m/%Y`.
    sheet, edge_sheet : str, optional
        The sheets to read, of workbooks.
    """
    options = ReadOptions(
        separator=separator,
        encoding=encoding,
        missing=missing,
        decimal=decimal,
        date_format=date_format,
        sheet=sheet,
        header=header,
    )
    end_names = ends.split(",") if isinstance(ends, str) else as_names(ends)
    if len(end_names) not in (0, 2):
        raise InputError(f"--ends takes two columns, as in --ends from,to, but was given {listed(end_names)}.")
    table = read_table(nodes, options, expected=[*as_names(target), *as_names(id), *ID_NAMES], name="the node table")
    remarks = table.remarks

    target_name = None
    if target is not None:
        target_name = table.find(str(target)) if target_optional else table.require(str(target), "--target")
    names = [name for name in table.names if name != target_name]
    id_name = table.first_of(ID_NAMES) if id is None else table.require(str(id), "--id")
    if not names or (id_name is not None and id_name == target_name):
        raise InputError(f"{table.name}: {target_name!r} cannot be both the target and the id. Name the id with --id.")

    batches = iter(())
    if edges is not None:
        keys = table.cells[[id_name] if id_name else names[:50]]
        batches = scan_edges(edges, replace(options, sheet=edge_sheet), end_names, keys, remarks)
    first = next(batches, None)
    end_columns = named_ends(first, end_names) if first else None
    id_name = id_name or _likeliest_id(table, names, first, end_columns)
    table, ids = read_ids(table, id_name, allow_blank_ids)

    node_ignored, edge_ignored = _assign(as_names(ignore), table, first, "--ignore")
    kinds = {str(name): as_kind(kind, name) for name, kind in (columns or {}).items()}
    node_named, edge_named = _assign(kinds, table, first, "--column")

    links = Links(np.empty(0, np.int32), np.empty(0, np.int32), directed=directed is not False)
    if first:
        index = NodeIndex(ids)
        end_columns = end_columns or ends_by_content(first, index)
        weight = None if weight is None else first.require(str(weight), "--weight")
        others = [name for name in first.names if name not in (*end_columns, *edge_ignored) or name == weight]
        matched = Matched()
        for batch in chain([first], batches):
            matched.add(batch, end_columns, others, index, allow_blank_ids)
        _check_ends_match(table, id_name, names, first, end_columns, matched)
        remarks.notes.append(f"{first.name}: links run from {end_columns[0]!r} to {end_columns[1]!r}.")
        if index.respelt:
            remarks.notes.append("Matched ends such as {!r} to ids such as {!r}.".format(*index.respelt))
        matched.warn_of_dropped(first, table)
        links = matched.links(weight, directed, _kinds(edge_named, kinds))

    features = [name for name in names if name != id_name and name not in node_ignored]
    typed = type_columns(table, features, _kinds(node_named, kinds))
    labels, classes = (
        (np.full(len(ids), BLANK, np.int32), ()) if target_name is None else read_labels(table, target_name)
    )
    if not target_optional and (telling := giveaways(typed, labels)):
        remarks.warn(
            f"{table.name}: {listed(telling)} gives the label away: its value all but fixes {target_name!r}. "
            "If it is derived from the label, or unknown where the label is blank, leave it out with --ignore."
        )
    return Network(
        ids=ids,
        links=links,
        labels=labels,
        classes=classes,
        columns=tuple(_as_asked(column, node_named) for column in typed),
        id_name=id_name,
        target_name=target_name or str(target or "label"),
        notes=tuple(remarks.notes),
        warnings=tuple(remarks.warnings),
    )


def _as_asked(column: Column, named: Mapping[str, str]) -> Column:
    asked = named.get(column.name, column.name)
    return column if asked == column.name or asked.isdecimal() else replace(column, name=asked)


def _kinds(named: Mapping[str, str], kinds: Mapping[str, Kind]) -> dict[str, Kind]:
    return {column: kinds[asked] for column, asked in named.items()}


def _assign(
    asked: Iterable[str], nodes: Table, edges: Table | None, flag: str
) -> tuple[dict[str, str], dict[str, str]]:
    """For each table, the columns that an option names, with the names as they were given."""
    of_nodes, of_edges = {}, {}
    for name in asked:
        if (found := nodes.find(name)) is not None:
            of_nodes[found] = name
        elif edges is not None and (found := edges.find(name.removeprefix(_EDGE_PREFIX))) is not None:
            of_edges[found] = name
        elif not name.startswith(_EDGE_PREFIX):
            nodes.require(name, flag)
        elif edges:
            edges.require(name.removeprefix(_EDGE_PREFIX), flag)
    return of_nodes, of_edges


def _sample_of_ends(edges: Table, ends: Sequence[str]) -> pl.Series:
    return pl.concat([edges[name].gather_every(len(edges) // SAMPLE_ROWS + 1).rename("end") for name in ends])


def _likeliest_id(nodes: Table, names: list[str], edges: Table | None, ends: tuple[str, str] | None) -> str:
    """Where no column has a usual name: the one that the links refer to, or else the first that could be a key."""
    if edges:
        name, share = best_match(nodes, names, _sample_of_ends(edges, ends or edges.names[:20]))
        if share > 0:
            return name
    return next((name for name in names[:50] if nodes[name].n_unique() == len(nodes)), names[0])


def _check_ends_match(
    nodes: Table, id_name: str, names: list[str], edges: Table, ends: tuple[str, str], matched: Matched
) -> None:
    """Refuse links that seem to refer to something other than the id column."""
    share = matched.n_ends_found / (2 * matched.n_rows)
    none_kept = matched.n_dropped == matched.n_rows
    if share > 0.9:
        return
    better, better_share = best_match(nodes, names, _sample_of_ends(edges, ends))
    if better != id_name and better_share > max(0.5, 2 * share):
        remedy = f"The column {better!r} matches {better_share:.0%} of them: use --id {better}."
    elif share < 0.05 or none_kept:
        remedy = "Check that the tables belong together, and name the columns with --id and --ends."
    else:
        return
    raise InputError(
        f"{edges.name}: only {share:.0%} of the ends in {listed(ends)} are ids of {nodes.name}. The ends look like "
        f"{listed(list(filter(None, matched.unknown))[:2])}, and the ids in {id_name!r} like "
        f"{listed(nodes[id_name].drop_nulls().head(2).to_list())}. {remedy}"
    )
