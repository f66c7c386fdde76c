"""The flags of commands that read one table and no links, and refusing a flag that would have no effect."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, Any

from cyclopts import Group, Parameter

from vicinal.cli.options import TableOptions
from vicinal.errors import InputError

Repeatable = Annotated[list[str] | None, Parameter(negative=(), json_list=False)]

_FLAG_NAMES = {"n_hidden": "hidden", "n_layers": "layers", "n_networks": "networks"}


@Parameter(name="*", group=Group("Reading tables", sort_key=100))
@dataclass(frozen=True, kw_only=True)
class TableFlags:
    """How to read the table.

    Parameters
    ----------
    no_header
        The table has no header. Name its columns by position, from 1.
    separator
        The character between cells, or tab or space.
    encoding
        The encoding of a text file, such as windows-1250.
    missing
        Further spellings of a missing value, as NA,-999.
    decimal
        The decimal mark: a point or a comma.
    sheet
        The sheet of a workbook to read.
    """

    no_header: Annotated[bool, Parameter(negative=(), show_default=False)] = False
    separator: str | None = None
    encoding: str | None = None
    missing: Annotated[Repeatable, Parameter(allow_leading_hyphen=True)] = None
    decimal: str | None = None
    sheet: str | None = None

    def keywords(self, **more: Any) -> dict[str, Any]:
        """A reader's keywords for these flags, and for `more` of those in `TableOptions`."""
        return TableOptions(**vars(self), **more).keywords()


def refuse(flags: Mapping[str, Any], where: str) -> None:
    """Refuse the first of `flags` that was given. `where` ends the sentence "--flag has no effect"."""
    for name, value in flags.items():
        if value is not None and value is not False:
            raise InputError(f"--{_FLAG_NAMES.get(name, name).replace('_', '-')} has no effect {where}. Leave it out.")
