"""Data frames, Parquet files and workbooks as batches of cells."""

import json
import os
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, Literal, cast
from urllib.parse import unquote

import polars as pl
import polars.selectors as cs

from vicinal.errors import InputError
from vicinal.network import Kind
from vicinal.tables.grid import Grid, tidy
from vicinal.tables.header import TOP_ROWS, HeaderSearch, name_key, position_name

_BATCH_ROWS = 1_000_000


def library_of(frame: object) -> str:
    """`pandas`, `polars` or `pyarrow` for a frame of that library or a subclass, without importing any."""
    packages = (kind.__module__.partition(".")[0] for kind in type(frame).__mro__)
    return next((package for package in packages if package in ("pandas", "polars", "pyarrow")), "")


def frame_grids(source: Any, name: str, lists: Collection[str] = ()) -> Iterator[Grid]:
    header = None
    if library_of(source) == "pandas" and hasattr(source, "columns"):
        frame, header = _from_pandas(source)
    elif isinstance(source, pl.LazyFrame):
        frame = source.collect()
    elif isinstance(source, pl.DataFrame):
        frame = source
    elif hasattr(source, "__arrow_c_stream__") and hasattr(source, "schema"):
        frame = pl.DataFrame(source)
    else:
        raise InputError(f"{name} is a {type(source).__name__}. Give a path, or a pandas, Polars or Arrow table.")
    for start in range(0, max(frame.height, 1) if frame.width else 0, _BATCH_ROWS):
        yield _as_grid(frame.slice(start, _BATCH_ROWS), header or frame.columns, start + 1, lists)


def _from_pandas(frame: Any) -> tuple[pl.DataFrame, list[str]]:
    index = frame.index
    holds_ids = any(name is not None for name in index.names) or (len(index) and index.dtype.kind not in "iu")
    if holds_ids and not set(index.names) & set(frame.columns):
        frame = frame.reset_index(allow_duplicates=True)
    columns = {}
    for position, (_, column) in enumerate(frame.items()):
        try:
            values = cast(pl.Series, pl.from_pandas(column.rename("cells")))
        except (ImportError, TypeError, ValueError, OverflowError):  # Mixed objects, or no pyarrow.
            values = series_of(
                [None if gap else cell for cell, gap in zip(column.tolist(), column.isna(), strict=True)]
            )
        is_category = column.dtype.name == "category"
        columns[position_name(position)] = values.cast(pl.String).cast(pl.Categorical) if is_category else values
    return pl.DataFrame(columns), [str(name) for name in frame.columns]


def series_of(objects: Sequence[Any]) -> pl.Series:
    """Python objects as a column: of their own type if they share one, and otherwise of their text."""
    cells = [cell.tolist() if hasattr(cell, "tolist") else cell for cell in objects]
    cells = [None if isinstance(cell, float) and cell != cell else cell for cell in cells]
    types = set(map(type, cells)) - {type(None)}
    if types == {int, float}:
        return pl.Series(cells, dtype=pl.Float64)
    if len(types) == 1 and types <= {int, float, bool, list, tuple}:
        with suppress(TypeError, OverflowError, pl.exceptions.PolarsError):
            return pl.Series(cells)
    return pl.Series([None if cell is None else str(cell) for cell in cells], dtype=pl.String)


def signature(path: Path) -> bytes:
    """The first four bytes of a regular file. A pipe can be read only once, so it gives none."""
    if not (os.access(path, os.R_OK) and path.is_file()):
        return b""
    with path.open("rb") as file:
        return file.read(4)


def is_parquet(path: Path) -> bool:
    return path.is_dir() or signature(path) == b"PAR1"


def parquet_scan(path: Path) -> pl.LazyFrame:
    """The rows of a Parquet file, or of every part under a folder, in the order of their names."""
    parts = [path]
    if path.is_dir():
        visible = (part for part in path.rglob("*") if not any(p[0] in "._" for p in part.relative_to(path).parts))
        parts = sorted(part for part in visible if part.is_file() and part.suffix.lower() in (".parquet", ".pq"))
        if not parts:
            raise InputError(f"{path} is a folder without Parquet files. Name the table's file.")
    # Folders named `year=2024` below the one given are columns; those above it are not.
    scans = [
        pl.scan_parquet(part.absolute(), glob=False, hive_partitioning=False).with_columns(
            _partition_columns(part.relative_to(path))
        )
        for part in parts
    ]
    return pl.concat(scans, how="diagonal_relaxed").drop("__index_level_0__", strict=False)


@contextmanager
def reading_parquet(path: Path) -> Iterator[None]:
    try:
        yield
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        raise InputError(f"Cannot read {path} as Parquet: {str(error).splitlines()[0]}. Export it again.") from None


def parquet_grids(path: Path, lists: Collection[str] = ()) -> Iterator[Grid]:
    with reading_parquet(path):
        scan = parquet_scan(path)
        n_rows = scan.select(pl.len()).collect().item()
        for start in range(0, max(n_rows, 1), _BATCH_ROWS):
            batch = scan.slice(start, _BATCH_ROWS).collect()
            yield _as_grid(batch, batch.columns, start + 1, lists)


def _partition_columns(part: Path) -> list[pl.Expr]:
    pairs = (folder.split("=", 1) for folder in part.parent.parts if "=" in folder)
    return [
        pl.lit(None if value == "__HIVE_DEFAULT_PARTITION__" else unquote(value), pl.String).alias(name)
        for name, value in pairs
    ]


def _as_grid(frame: pl.DataFrame, header: list[str], first_row: int, lists: Collection[str]) -> Grid:
    """The list columns named in `lists` become JSON, which keeps their items apart and an empty list from a gap."""
    kept = set(map(name_key, lists))
    columns: list[tuple[str, pl.Series]] = []
    for name, values in zip(header, frame, strict=True):
        is_kept = isinstance(values.dtype, pl.List | pl.Array) and kept & {name_key(name), str(len(columns) + 1)}
        columns += [(name, _as_json(values))] if is_kept else _flattened(name, values)
    frame = pl.DataFrame({position_name(position): values for position, (_, values) in enumerate(columns)})
    numbers = [position for position, dtype in enumerate(frame.dtypes) if dtype.is_numeric()]
    categories = [position for position, dtype in enumerate(frame.dtypes) if dtype in (pl.Categorical, pl.Enum)]
    booleans = [position for position, dtype in enumerate(frame.dtypes) if dtype == pl.Boolean]
    # Numbers need no tidying, and wait as bytes. pandas turns whole numbers with gaps into floats, so 1.0 is spelt 1.
    frame = frame.with_columns(cs.float().fill_nan(None).cast(pl.String).str.strip_suffix(".0").cast(pl.Binary))
    frame = frame.with_columns(cs.integer().cast(pl.String).cast(pl.Binary))
    frame = frame.with_columns(tidy(frame.select((~cs.binary()).cast(pl.String)))).cast(pl.String)
    stored: dict[int, Kind] = {**dict.fromkeys(numbers, "number"), **dict.fromkeys(categories, "category")}
    stored |= dict.fromkeys(booleans, "boolean")
    return Grid(frame, [name for name, _ in columns], first_row, stored=stored)


def _as_json(lists: pl.Series) -> pl.Series:
    cells = [None if cell is None else json.dumps(cell, ensure_ascii=False, default=str) for cell in lists.to_list()]
    return pl.Series(cells, dtype=pl.String)


def _flattened(name: str, values: pl.Series) -> list[tuple[str, pl.Series]]:
    """A column as one or more that can be cast to text: a vector gives a column per place, other lists give words."""
    dtype = values.dtype
    if isinstance(dtype, pl.Struct):
        return [part for field in values.struct.unnest() for part in _flattened(f"{name}.{field.name}", field)]
    if isinstance(dtype, pl.Array):
        return _flattened(name, values.arr.to_list())
    if isinstance(dtype, pl.List):
        lengths = values.list.len().drop_nulls().unique()
        if dtype.inner.is_float() and len(lengths) == 1:
            return [(f"{name}_{n + 1}", values.list.get(n, null_on_oob=True)) for n in range(lengths.item())]
        if not dtype.inner.is_nested():
            return [(name, values.cast(pl.List(pl.String)).list.join(" "))]
    if dtype == pl.Duration:
        return [(name, values.dt.total_milliseconds() / 1000)]
    if dtype == pl.Binary:
        return [(name, values.bin.encode("hex"))]
    if dtype.is_nested() or dtype == pl.Object:
        return [(name, pl.Series([None if cell is None else str(cell) for cell in values.to_list()], dtype=pl.String))]
    return [(name, values)]


def workbook_grids(path: Path, sheet: str | None, search: HeaderSearch, notes: list[str]) -> Iterator[Grid]:
    """The named sheet, or else the first whose header holds the most expected names."""
    import fastexcel

    try:
        book = fastexcel.read_excel(path.read_bytes())

        def load(name: str, dtype: Literal["string", "float"], n_rows: int | None = None) -> pl.DataFrame:
            loaded = book.load_sheet(name, header_row=None, skip_rows=0, n_rows=n_rows, dtypes=dtype)
            return pl.DataFrame(loaded) if loaded.width else pl.DataFrame()

        def merit(name: str) -> tuple[int, bool]:
            top = tidy(load(name, "string", TOP_ROWS))
            return search.by_name(top.fill_null("").rows())[0], not top.is_empty()

        names = [name for name in book.sheet_names if sheet is None or name_key(name) == name_key(sheet)]
        if not names:
            raise InputError(f"{path} has no sheet {sheet!r}. Its sheets are {', '.join(book.sheet_names)}.")
        chosen = max(names, key=merit) if len(names) > 1 else names[0]
        cells = _unrounded(tidy(load(chosen, "string")), load(chosen, "float"))
    except (fastexcel.FastExcelError, OSError) as error:
        reason = str(error).splitlines()[0]
        raise InputError(f"Cannot read {path} as a workbook ({reason}). Save it again as xlsx or CSV.") from None
    if len(names) > 1:
        notes.append(f"{path}: read the sheet {chosen!r}.")
    top = cells.head(TOP_ROWS).fill_null("").rows()
    first, has_header = search.locate(top)
    if first < len(top):
        cells = cells.slice(first + has_header)
        # Number cells arrive with a decimal point, whatever the workbook shows.
        gaps = zip(cells.null_count().row(0), cells.cast(pl.Float64, strict=False).null_count().row(0), strict=True)
        numbers = [position for position, (before, after) in enumerate(gaps) if before == after]
        header = top[first] if has_header else None
        yield Grid(cells, header, first + has_header + 1, n_skipped=first, stored=dict.fromkeys(numbers, "number"))


def _unrounded(cells: pl.DataFrame, numbers: pl.DataFrame) -> pl.DataFrame:
    """fastexcel spells numbers with nine decimals at most, so those that it rounded are spelt again."""
    return pl.DataFrame(
        text.zip_with((text.cast(pl.Float64, strict=False) == exact).fill_null(True), exact.cast(pl.String))
        for text, exact in zip(cells, numbers, strict=True)
    )
