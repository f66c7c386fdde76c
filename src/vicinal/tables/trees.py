"""Trees and their targets, from a file in any of the tree formats or from a table with a column of trees."""

import os
import re
import unicodedata
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

import numpy as np
import polars as pl

from vicinal.errors import InputError
from vicinal.structures.structure import Structure
from vicinal.structures.trees import Trees
from vicinal.tables.brackets import parse_newick, parse_penn, parse_terms
from vicinal.tables.json_trees import Record, parse_json
from vicinal.tables.options import ReadOptions
from vicinal.tables.table import Source, counted, listed, read_table
from vicinal.tables.targets import TARGET_NAMES, merged_targets, read_targets
from vicinal.tables.text import read_text

TreeFormat = Literal["newick", "penn", "term", "json"]
Per = Literal["tree", "node"]

_PARSERS: dict[str, Callable[[str, str], Iterator[Structure]]] = {
    "newick": parse_newick,
    "penn": parse_penn,
    "term": parse_terms,
}
_TABLE_SUFFIXES = (".csv", ".tsv", ".xlsx", ".xls", ".xlsm", ".ods", ".parquet", ".pq")
_TREE_NAMES = ("tree", "newick", "term", "parse", "expression", "structure")
_COMMENT_LINES = re.compile(r"\s*(?:(?:[#%]|//|```).*\s*)*")
_JSON_START = re.compile(r"[\s\[]*\{|\[\s*\]\s*$")
_PENN_START = re.compile(r"\([\s(]*[^\s(),:;'\[]+\s+[^\s,:)]")


def parse_trees(text: str, format: TreeFormat | None = None) -> list[Structure]:
    """The structures written in `text`. The format is recognised unless it is given."""
    return [structure for structure, _ in _parsed(text, "the text", format)]


def read_trees(
    source: Source,
    *,
    target: str | None = None,
    target_optional: bool = False,
    per: Per | None = None,
    format: TreeFormat | None = None,
    id: str | None = None,
    tree: str | None = None,
    **options: Any,
) -> Trees:
    """Read a file of Newick, Penn, term or JSON trees, or a table (a path or a frame) with a tree in each row.

    Parameters
    ----------
    target : str, optional
        A column of the table, a key beside a JSON tree, a field of the nodes, or `label` for their labels.
        By default one called target, label, class or y. The empty string means that there is none.
    per : {"tree", "node"}, optional
        Where a field's values are targets. By default at every node, unless only roots have one.
    format : {"newick", "penn", "term", "json"}, optional
    id, tree : str, optional
        The columns of a table that name and hold the trees.
    target_optional, **options
        As for `read_network`.
    """
    reading = ReadOptions(**options)
    is_path = isinstance(source, str | os.PathLike)
    name = os.fspath(source) if is_path else "the table"
    if tree is not None or not is_path or Path(name.lower().removesuffix(".gz")).suffix in _TABLE_SUFFIXES:
        trees, beside = _from_table(source, reading, target, format, id, tree)
    else:
        trees, beside = _from_text(read_text(source, reading.encoding), name, target, format)
    if target == "":
        return replace(trees, targets=None)
    # What stands beside the trees comes first: a column called `label` is not the label of a node.
    if trees.targets is None and (per == "node" or beside is None or (target or "label") != "label"):
        trees = _with_field_as_target(trees, target, per)
    if trees.targets is None and not target_optional:
        choices = [*(beside or ()), *trees.nodes().columns]
        raise InputError(
            f"{name} has no target{f' {target!r}' if target else ''}. Name one of {listed(choices, 12)} with --target "
            "('label' is the nodes' own labels), or put the trees in a table with a column of targets."
        )
    return trees


def _parsed(text: str, source: str, format: TreeFormat | None) -> Iterator[tuple[Structure, Record | None]]:
    text = unicodedata.normalize("NFC", text)
    format = format or _format_of(text)
    if format in _PARSERS:
        yield from ((structure, None) for structure in _PARSERS[format](text, source))
    elif format == "json":
        for number, (tree, record) in enumerate(parse_json(text, source), 1):
            yield _only_tree(tree, f"{source}, tree {number}", None) if isinstance(tree, str) else tree, record
    else:
        raise InputError(f"There is no tree format {format!r}. Choose from newick, penn, term, json.")


def _format_of(text: str) -> TreeFormat:
    body = _COMMENT_LINES.sub("", text, count=1).rstrip()
    if _JSON_START.match(body):
        return "json"
    if not body.startswith(("(", "[")):
        return "term"
    return "penn" if _PENN_START.match(body) and not body.endswith(";") else "newick"


def _only_tree(text: str, where: str, format: TreeFormat | None) -> Structure:
    found = [structure for structure, _ in _parsed(text, where, format)]
    if len(found) != 1:
        raise InputError(f"{where} holds {counted(len(found), 'tree')}. It must hold exactly one.")
    return found[0]


def _from_text(text: str, name: str, target: str | None, format: TreeFormat | None) -> tuple[Trees, list[str] | None]:
    """The trees, and the keys that stand beside them if any do."""
    parsed = list(_parsed(text, name, format))
    if not parsed:
        raise InputError(f"{name} holds no tree.")
    trees = Trees.of(structure for structure, _ in parsed)
    records = [record or {} for _, record in parsed]
    ids = [
        record.get("id") if record else structure.fields["id"][structure.root] if "id" in structure.fields else None
        for structure, record in parsed
    ]
    if None not in ids and len(set(ids)) == len(ids):
        trees = replace(trees, ids=pl.Series("tree", list(map(str, ids))))
    keys = list(dict.fromkeys(key for record in records for key in record if key not in ("tree", "root", "id")))
    if (key := _find(keys, target)) is not None:
        values = [None if record.get(key) in (None, "") else str(record[key]) for record in records]
        trees = replace(trees, targets=merged_targets(values, key))
    return trees, None if all(record is None for _, record in parsed) else keys


def _from_table(
    source: Source,
    options: ReadOptions,
    target: str | None,
    format: TreeFormat | None,
    id: str | None,
    tree: str | None,
) -> tuple[Trees, list[str] | None]:
    table = read_table(source, options, expected=[*filter(None, (target, id, tree)), *_TREE_NAMES, *TARGET_NAMES])
    column = table.require(tree, "--tree") if tree else table.first_of(_TREE_NAMES)
    if column is None:
        bracketed = [name for name in table.names if table[name].str.contains(r"[({]").sum() > len(table) / 2]
        if len(bracketed) != 1:
            raise InputError(f"{table.name}: name the column of trees with --tree. It has {listed(table.names, 12)}.")
        column = bracketed[0]
    cells = table[column].fill_null("")
    format = format or _format_of(max(cells, key=len))
    trees = Trees.of(_only_tree(cell, f"{table.where(row)}, cell {column!r}", format) for row, cell in enumerate(cells))
    id_name = table.require(id, "--id") if id else table.first_of(("id", "tree id", "name"))
    target_name = table.find(target) if target else table.first_of(TARGET_NAMES)
    if target_name == column:
        raise InputError(f"{table.name}: {column!r} cannot hold both the trees and the target.")
    others = [name for name in table.names if name not in (column, id_name, target_name) and table[name].count()]
    notes = [
        *table.remarks.notes,
        *([f"Only the trees are inputs, so {listed(others)} is not used."] if others else []),
    ]
    return replace(
        trees,
        ids=table[id_name] if id_name not in (None, target_name) else trees.ids,
        targets=read_targets(table, target_name) if target_name else None,
        notes=tuple(notes),
    ), others


def _find(names: list[str], target: str | None) -> str | None:
    by_key = {name.casefold(): name for name in names} | {name: name for name in names}
    wanted = [target, target.casefold()] if target else TARGET_NAMES
    return next((by_key[name] for name in wanted if name in by_key), None)


def _with_field_as_target(trees: Trees, target: str | None, per: Per | None) -> Trees:
    """Move a field, or the labels, from the inputs to the targets."""
    nodes = trees.nodes()
    has_words = "word" in nodes.columns
    name = _find([name for name in nodes.columns if name != "label"], target)
    if name is None and (target.casefold() == "label" if target else has_words):
        name = "label"
    if name is None:
        return trees
    at_roots = nodes[name].gather(trees.roots)
    below = nodes[name].scatter(trees.roots, None).drop_nulls()
    # In `(A,B)mammal;` the root's label is the target while the other labels are names, which stay inputs.
    are_names = name == "label" and not has_words and 2 * below.is_in(at_roots.implode()).sum() < len(below)
    per = per or ("tree" if are_names or below.is_empty() else "node")

    def hidden(structure: Structure) -> Structure:
        if name != "label":
            return replace(structure, fields={key: values for key, values in structure.fields.items() if key != name})
        stays = (np.arange(structure.n_nodes) != structure.root) & (are_names and per == "tree")
        return replace(
            structure, labels=tuple(x if keep else "" for x, keep in zip(structure.labels, stays, strict=True))
        )

    return replace(
        trees,
        structures=tuple(map(hidden, trees.structures)),
        label_is_target=name == "label",
        targets=merged_targets(at_roots, name) if per == "tree" else merged_targets(nodes[name], name, trees.offsets),
    )
