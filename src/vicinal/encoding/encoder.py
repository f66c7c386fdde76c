"""Decides how each column becomes numbers, and applies that to any table with the same columns."""

import warnings
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from typing import Self

import numpy as np
import polars as pl
import scipy.sparse as sp

from vicinal.arrays import Doubles, Floats, Indices, Sparse
from vicinal.encoding import terms
from vicinal.encoding.numbers import Scaler
from vicinal.errors import DataWarning, InputError
from vicinal.network import Column, Kind
from vicinal.storage import State

# This many non-negative columns, each mostly zero, are a bag of counts and are weighted like words.
_BAG_COLUMNS = 50
_BAG_DENSITY = 0.25


@dataclass(frozen=True, eq=False)
class Features:
    """A table as numbers."""

    dense: Floats
    """Standard scores, and flags for gaps."""
    sparse: Sparse
    """One-hot categories, and a TF-IDF block of unit length for each text column or bag of counts."""

    def __len__(self) -> int:
        return len(self.dense)

    @property
    def width(self) -> int:
        return int(self.dense.shape[1] + self.sparse.shape[1])

    def rows(self, rows: Indices) -> Self:
        return replace(self, dense=self.dense[rows], sparse=self.sparse[rows])

    def stacked(self) -> Sparse:
        """The dense columns, then the sparse ones."""
        return sp.csr_array(sp.hstack([sp.csr_array(self.dense), self.sparse], format="csr", dtype=np.float32))


@dataclass(eq=False)
class ColumnEncoder:
    """Finds columns by name, so their order and any further columns do not matter."""

    kinds: dict[str, Kind]
    """The columns in use."""
    scaled: list[str]
    scaler: Scaler
    vocabularies: dict[str, list[str]]
    idf: dict[str, Floats]
    counted: list[str]
    """Numeric columns that form the bag of counts."""
    matrix_width: int
    matrix_is_counts: bool
    bag_idf: Floats

    @classmethod
    def fit(cls, columns: Sequence[Column], matrix: "Sparse | None" = None) -> Self:
        used = [column for column in columns if not column.set_aside]
        numeric = [column for column in used if column.kind not in ("category", "text")]
        counted = [column for column in numeric if _is_mostly_zero(column.values)]
        counted = counted if len(counted) >= _BAG_COLUMNS else []
        in_bag = {column.name for column in counted}
        scaled = [column for column in numeric if column.name not in in_bag]
        n_rows = len(used[0].values) if used else 0 if matrix is None else matrix.shape[0]
        is_counts = matrix is not None and _is_bag(matrix)
        vocabularies, idf = {}, {}
        for column in used:
            if column.kind in ("category", "text"):
                pairs = _pairs(column.kind, column.values)
                vocabularies[column.name] = terms.vocabulary(pairs)
                if column.kind == "text":
                    idf[column.name] = terms.inverse_frequency(terms.count(pairs, vocabularies[column.name], n_rows))
        return cls(
            kinds={column.name: column.kind for column in used},
            scaled=[column.name for column in scaled],
            scaler=Scaler.fit(_block([column.values for column in scaled], None if is_counts else matrix, n_rows)),
            vocabularies=vocabularies,
            idf=idf,
            counted=[column.name for column in counted],
            matrix_width=0 if matrix is None else matrix.shape[1],
            matrix_is_counts=is_counts,
            bag_idf=terms.inverse_frequency(
                _bag([column.values for column in counted], matrix if is_counts else None, n_rows)
            ),
        )

    def transform(self, columns: Sequence[Column], matrix: "Sparse | None" = None, *, n_rows: int) -> Features:
        values = self._find(columns)
        width = 0 if matrix is None else matrix.shape[1]
        if self.matrix_width and width != self.matrix_width:
            raise InputError(f"The model was trained on {self.matrix_width} features, but this network has {width}.")
        matrix = matrix if self.matrix_width else None
        plain, bagged = (None, matrix) if self.matrix_is_counts else (matrix, None)
        blocks = []
        for name, vocabulary in self.vocabularies.items():
            counts = terms.count(_pairs(self.kinds[name], values[name]), vocabulary, n_rows)
            blocks.append(terms.tf_idf(counts, self.idf[name]) if name in self.idf else counts)
        blocks.append(terms.tf_idf(_bag([values[name] for name in self.counted], bagged, n_rows), self.bag_idf))
        return Features(
            self.scaler.transform(_block([values[name] for name in self.scaled], plain, n_rows)),
            sp.csr_array(sp.hstack(blocks, format="csr", dtype=np.float32)),
        )

    def origins(self) -> list[tuple[str, str]]:
        """For each output column, dense ones first: the input column's name, and the word or category if any."""
        unnamed = [f"feature {k}" for k in range(self.matrix_width)]
        scaled = self.scaled + ([] if self.matrix_is_counts else unnamed)
        counted = self.counted + (unnamed if self.matrix_is_counts else [])
        return [
            *((scaled[source], "") for source in self.scaler.sources),
            *((name, term) for name, vocabulary in self.vocabularies.items() for term in vocabulary),
            *((name, "") for name in counted),
        ]

    def state(self) -> State:
        # As pairs, because a column's name must not be mistaken for a key of the file format.
        return asdict(self) | {name: list(getattr(self, name).items()) for name in ("kinds", "vocabularies", "idf")}

    @classmethod
    def from_state(cls, state: State) -> Self:
        tables = {name: dict(state[name]) for name in ("kinds", "vocabularies", "idf")}
        return cls(**state | tables | {"scaler": Scaler(**state["scaler"])})

    def _find(self, columns: Sequence[Column]) -> dict[str, pl.Series]:
        by_name = {column.name.casefold(): column for column in columns} | {column.name: column for column in columns}
        found = {name: by_name.get(name, by_name.get(name.casefold())) for name in self.kinds}
        if absent := [name for name, column in found.items() if column is None]:
            more = f" and {len(absent) - 5:,} more" if len(absent) > 5 else ""
            raise InputError(
                f"The model uses columns that this table lacks: {', '.join(map(repr, absent[:5]))}{more}. "
                "Add them, leaving the cells empty where the values are unknown."
            )
        return {name: _as_kind(column, self.kinds[name]) for name, column in found.items() if column}


def _as_kind(column: Column, kind: Kind) -> pl.Series:
    """The values of `column` as the model knows them, though this table alone may suggest another kind."""
    if kind in ("category", "text"):
        typed = column.cells if column.values.dtype != pl.String else None
        return (column.values if typed is None else typed).cast(pl.String)
    numbers = column.values.cast(pl.Float64, strict=False)
    unread = column.values.filter(numbers.is_null() & column.values.is_not_null()) if numbers.has_nulls() else ()
    if len(unread):
        warnings.warn(
            f"The model knows {column.name!r} as a {kind}, but {len(unread):,} of its values are not, such as "
            f"{unread[0]!r}. They count as missing.",
            DataWarning,
            stacklevel=2,
        )
    return numbers


def _pairs(kind: Kind, values: pl.Series) -> pl.DataFrame:
    return terms.words(values) if kind == "text" else terms.levels(values)


def _is_mostly_zero(values: pl.Series) -> bool:
    numbers = np.nan_to_num(values.to_numpy())
    return bool(np.count_nonzero(numbers) <= _BAG_DENSITY * len(numbers) and not (numbers < 0).any())


def _is_bag(matrix: Sparse) -> bool:
    n_rows, width = matrix.shape
    return bool(width >= _BAG_COLUMNS and matrix.nnz <= _BAG_DENSITY * n_rows * width and not (matrix.data < 0).any())


def _block(columns: list[pl.Series], matrix: "Sparse | None", n_rows: int) -> Doubles:
    block = np.empty((n_rows, len(columns) + (0 if matrix is None else matrix.shape[1])), order="F")
    for k, column in enumerate(columns):
        block[:, k] = column.to_numpy()
    if matrix is not None:
        block[:, len(columns) :] = matrix.toarray()
    return block


def _bag(columns: list[pl.Series], matrix: "Sparse | None", n_rows: int) -> Sparse:
    rows, counts = [np.empty(0, np.int32)], [np.empty(0, np.float32)]
    for column in columns:
        numbers = column.to_numpy()
        rows.append(np.flatnonzero(numbers > 0).astype(np.int32))
        counts.append(numbers[rows[-1]].clip(max=1e30).astype(np.float32))
    indptr = np.cumsum([len(part) for part in rows])
    bag = sp.csc_array((np.concatenate(counts), np.concatenate(rows), indptr), shape=(n_rows, len(columns))).tocsr()
    return bag if matrix is None else sp.csr_array(sp.hstack([bag, matrix], format="csr", dtype=np.float32))
