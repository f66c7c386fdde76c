"""Printing rows of results, as an aligned table or as JSON."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

from vicinal.cli.console import printable

_NUMBER_FORMATS = dict.fromkeys(("accuracy", "low", "high", "spread", "published"), ".1%") | {
    "seconds": ".1f",
    "runs": "d",
}


def print_json(rows: Sequence[Mapping[str, Any]], **more: object) -> None:
    """Print one object, leaving out of each row what it lacks."""
    present = [{name: value for name, value in row.items() if value is not None} for row in rows]
    print(json.dumps({"rows": present, **more}))


def print_table(rows: Sequence[Mapping[str, Any]], columns: Sequence[str]) -> None:
    """Print those of `columns` that some row has, with numbers aligned right."""
    laid_out = []
    for name in columns:
        if all(row[name] is None for row in rows):
            continue
        style = _NUMBER_FORMATS.get(name, "")
        cells = [name, *("" if row[name] is None else printable(format(row[name], style)) for row in rows)]
        width = max(map(len, cells))
        laid_out.append([cell.rjust(width) if style else cell.ljust(width) for cell in cells])
    for line in zip(*laid_out, strict=True):
        print("  ".join(line).rstrip())
