"""What `classify` and `predict` share: their flags, and how they give their results."""

import json
import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

from vicinal.cli.console import tell

if TYPE_CHECKING:
    from vicinal.api.filled import Filled
    from vicinal.network import Network

Switch = Annotated[bool, Parameter(negative=(), show_default=False)]


def limit_polars(threads: int | None) -> None:
    """Polars fixes the size of its pool when it is first imported."""
    if threads is not None and threads > 0:
        os.environ["POLARS_MAX_THREADS"] = str(threads)


def introduce(network: "Network", out: Path | None) -> None:
    from vicinal.tables.describe import describe
    from vicinal.tables.writer import check_writable

    check_writable(out, network.n_rows)
    tell("\n".join(describe(network)))


def deliver(outcome: "Filled", out: Path | None, as_json: bool) -> None:
    """Write the table and the summary. With `as_json` and no `out`, the table's rows go into the object."""
    from vicinal.tables.writer import write_table

    if out or not as_json:
        write_table(outcome.table(), out)
    tell("\n".join(["", *outcome.summary()]))
    if as_json:
        print(json.dumps(outcome.as_json() | ({} if out else {"predictions": outcome.table().to_dicts()})))


def mention(*paths: Path | None) -> None:
    if written := [str(path) for path in paths if path]:
        tell(f"Wrote {', '.join(written)}")
