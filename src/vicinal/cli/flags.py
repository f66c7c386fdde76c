"""The table flags of commands that read one table and no links."""

from dataclasses import fields
from typing import Any

from vicinal.cli.options import TableOptions
from vicinal.errors import InputError
from vicinal.tables.options import ReadOptions


def table_keywords(tables: TableOptions, command: str, *also: str) -> dict[str, Any]:
    """The keywords for the flags that were given. One that is neither for a single table nor in `also` is refused."""
    keywords = tables.keywords()
    for name in sorted(keywords.keys() - {field.name for field in fields(ReadOptions)} - set(also)):
        flag = "column" if name == "columns" else name.replace("_", "-")
        raise InputError(f"--{flag} does not apply to `vicinal {command}`. Leave it out.")
    return keywords
