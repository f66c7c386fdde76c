"""A node table and an edge table as a network."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain

import numpy as np
import polars as pl

from vicinal.errors import InputError
from vicinal.network import BLANK, Column, Kind, Links, Network
from vicinal.tables.columns import as_kind, type_columns
from vicinal.tables.edges import SAMPLE_ROWS, Matched, ends_by_content, named_ends, scan_edges
from vicinal.tables.frames import library_of
from vicinal.tables.header import name_key, name_keys
from vicinal.tables.ids import ID_NAMES, NodeIndex, best_match, possible_keys, read_ids
from vicinal.tables.labels import giveaways, read_labels
from vicinal.tables.options import ReadOptions, as_names
from vicinal.tables.table import Source, Table, listed, read_table

_EDGE_PREFIX = "edges."
_TOTALS = ("total", "totals", "grandtotal", "sum")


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
        Leave every label blank if the table has no such column, instead of refusing it. The table may then lack any of
        `columns` too: that is for the saved model to judge.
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
    expected = [*as_names(target), *as_names(id), *ID_NAMES]
    has_spare_index = id is None and _has_spare_index(nodes)
    nodes = nodes.assign(index=nodes.index) if has_spare_index else nodes
    table = read_table(nodes, options, expected=expected, name="the node table")

    target_name = None
    if target is not None:
        target_name = table.find(str(target)) if target_optional else table.require(str(target), "--target")
    names = [name for name in table.names if name != target_name]
    usual = (found for found in map(table.find, ID_NAMES) if found not in (None, target_name))
    id_name = next(usual, None) if id is None else table.require(str(id), "--id")
    if not names or (id_name is not None and id_name == target_name):
        raise InputError(f"{table.name}: {target_name!r} cannot be both the target and the id. Name the id with --id.")

    keys = [id_name] if id_name else possible_keys(table, names)
    batches: Iterator[Table] = iter(())
    if edges is not None:
        batches = scan_edges(edges, replace(options, sheet=edge_sheet), end_names, table.cells[keys], table.remarks)
    first = next(batches, None)
    end_columns = named_ends(first, end_names) if first else None
    id_name = id_name or _likeliest_id(table, keys, first, end_columns)
    table, ids = read_ids(table, id_name, allow_blank_ids)

    node_ignored, edge_ignored = _assign(as_names(ignore), table, first, "--ignore")
    kinds = {str(name): as_kind(kind, name) for name, kind in (columns or {}).items()}
    node_named, edge_named = _assign(kinds, table, first, None if target_optional else "--column")

    links = Links(np.empty(0, np.int32), np.empty(0, np.int32), directed=directed is not False)
    if first:
        index = NodeIndex(ids)
        end_columns = end_columns or ends_by_content(first, index)
        weight = None if weight is None else first.require(str(weight), "--weight")
        if weight in end_columns:
            raise InputError(f"{first.name}: {weight!r} cannot be both the weight and an end of a link.")
        others = [name for name in first.names if name not in (*end_columns, *edge_ignored) or name == weight]
        matched = Matched()
        for batch in chain([first], batches):
            matched.add(batch, end_columns, others, index, allow_blank_ids)
        _check_ends_match(table, id_name, names, first, end_columns, matched)
        table.remarks.notes.append("The ends of a link are {!r} and {!r}.".format(*end_columns))
        if index.respelt:
            table.remarks.notes.append("Matched ends such as {!r} to ids such as {!r}.".format(*index.respelt))
        matched.warn_of_dropped(first, table)
        links = matched.links(weight, directed, _kinds(edge_named, kinds))
    _warn_of_totals(table, ids, links)

    skipped = {id_name, *node_ignored, *(["index"] if has_spare_index else [])}
    typed = type_columns(table, [name for name in names if name not in skipped], _kinds(node_named, kinds))
    labels, classes = read_labels(table, target_name) if target_name else (np.full(len(ids), BLANK, np.int32), ())
    if not target_optional and (telling := giveaways(typed, labels)):
        table.remarks.warn(
            f"{table.name}: {listed(telling)} {'gives' if len(telling) == 1 else 'give'} the label away. If a column "
            f"is derived from {target_name!r}, or unknown where that is blank, leave it out with --ignore."
        )
    return Network(
        ids=ids,
        links=replace(links, attributes=_as_asked(links.attributes, edge_named)),
        labels=labels,
        classes=classes,
        columns=_as_asked(typed, node_named),
        id_name=id_name,
        target_name=target_name or str(target or "label"),
        notes=tuple(table.remarks.notes),
        warnings=tuple(table.remarks.warnings),
    )


def _has_spare_index(nodes: Source) -> bool:
    """Whether this is a pandas frame whose links may refer to its index, for want of an id column."""
    if library_of(nodes) != "pandas" or not hasattr(nodes, "columns"):
        return False
    taken = {name_key(str(name)) for name in nodes.columns} & set(map(name_key, ["index", *ID_NAMES]))
    return nodes.index.name is None and nodes.index.dtype.kind in "iu" and not taken


def _assign(
    asked: Iterable[str], nodes: Table, edges: Table | None, flag: str | None
) -> tuple[dict[str, str], dict[str, str]]:
    """For each table, the columns that an option names, with the names as given. Without `flag`, any may be absent."""
    of_nodes, of_edges = {}, {}
    for name in asked:
        bare = name.removeprefix(_EDGE_PREFIX)
        if (found := nodes.find(name)) is not None:
            of_nodes[found] = name
        elif edges is not None and (found := edges.find(bare)) is not None:
            of_edges[found] = name
        elif flag and bare == name:
            nodes.require(name, flag)
        elif flag and edges:
            edges.require(bare, flag)
    return of_nodes, of_edges


def _kinds(named: Mapping[str, str], kinds: Mapping[str, Kind]) -> dict[str, Kind]:
    return {column: kinds[asked] for column, asked in named.items()}


def _as_asked(columns: Sequence[Column], named: Mapping[str, str]) -> tuple[Column, ...]:
    """The columns under the names that they were asked for by, which is how a saved model knows them."""
    bare = {name: asked.removeprefix(_EDGE_PREFIX) for name, asked in named.items()}
    names = {name: asked for name, asked in bare.items() if name_key(asked) in name_keys(name)}
    return tuple(replace(column, name=names.get(column.name, column.name)) for column in columns)


def _warn_of_totals(nodes: Table, ids: pl.Series, links: Links) -> None:
    last = len(ids) - 1
    if name_key(ids[last]).rstrip(":") in _TOTALS and last not in links.source and last not in links.target:
        nodes.remarks.warn(f"{nodes.where(last)}: {ids[last]!r} was read as a node. If it is a row of sums, remove it.")


def _sample_of_ends(edges: Table, ends: Sequence[str]) -> pl.Series:
    return pl.concat([edges[name].gather_every(len(edges) // SAMPLE_ROWS + 1).rename("end") for name in ends])


def _likeliest_id(nodes: Table, keys: list[str], edges: Table | None, ends: tuple[str, str] | None) -> str:
    """Where no column has a usual name: the one that the links refer to, or else the likeliest key."""
    return best_match(nodes, keys, _sample_of_ends(edges, ends or edges.names[:20]))[0] if edges else keys[0]


def _check_ends_match(
    nodes: Table, id_name: str, names: list[str], edges: Table, ends: tuple[str, str], matched: Matched
) -> None:
    """Refuse links that seem to refer to something other than the id column."""
    if nodes.separator and nodes.has_header and id_name in matched.unknown:
        raise InputError(
            f"{nodes.name} seems to have no header: its first row holds {id_name!r}, which links name as a node. "
            "Add a header, or add --no-header and name columns by position, as in --target 2."
        )
    share = matched.n_ends_found / (2 * matched.n_rows)
    none_kept = matched.n_dropped == matched.n_rows
    if share > 0.9:
        return
    better, better_share = best_match(nodes, possible_keys(nodes, names), _sample_of_ends(edges, ends))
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
