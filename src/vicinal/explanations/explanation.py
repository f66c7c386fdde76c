"""The result of `vicinal.explain`."""

from dataclasses import dataclass
from typing import Any

import polars as pl

_HEADINGS = {
    "neighbours": "Neighbours",
    "groups": "Neighbours of one label, removed together",
    "columns": "Columns",
    "words": "Words",
}
_WIDEST_CELL = 40


@dataclass(frozen=True, eq=False, repr=False)
class Explanation:
    """What moved one node towards the class `label`, or away from it.

    Each table is a Polars frame, the largest effect first, whose last two columns are `log_odds` and `probability`:
    the figure as it is, minus the figure with that row removed. So a positive effect speaks for `label`.

    Attributes
    ----------
    node, label : str
    probability : float
        Of `label`.
    given : str or None
        The node's own label, which was hidden from the model.
    n_neighbours : int
    neighbours : DataFrame
        `id`, `label`, `predicted` (for a blank neighbour), `relation` and `direction` ("out", "in" or "both").
    groups : DataFrame
        Neighbours that share `label`, `predicted` and `relation`, with their number, `n_neighbours`.
    columns : DataFrame
        `column` and its `value`, which is null for a gap.
    words : DataFrame
        `column` and `word`, for text columns.
    notes : tuple of str
        Where the figures are approximate, and why.
    """

    node: str
    label: str
    probability: float
    given: str | None
    n_neighbours: int
    neighbours: pl.DataFrame
    groups: pl.DataFrame
    columns: pl.DataFrame
    words: pl.DataFrame
    notes: tuple[str, ...]

    def to_dict(self) -> dict[str, Any]:
        """Plain values, ready for JSON."""
        return vars(self) | {name: getattr(self, name).to_dicts() for name in _HEADINGS} | {"notes": list(self.notes)}

    def __repr__(self) -> str:
        hidden = "" if self.given is None else f" Its given label, {self.given!r}, was hidden."
        lines = [
            f"{self.node!r} is {self.label!r} with probability {as_percent(self.probability)}.{hidden}",
            f"Each figure is what would be lost by removing that row: + speaks for {self.label!r}, and - against.",
        ]
        for name, heading in _HEADINGS.items():
            table = getattr(self, name)
            if name == "neighbours":
                heading += f" ({len(table):,} of {self.n_neighbours:,})" if len(table) else ": none"
            elif table.is_empty() or (name == "groups" and table["n_neighbours"].max() == 1):
                continue
            lines += ["", heading, *_lines(table)]
        return "\n".join([*lines, *(f"\n{note}" for note in self.notes)])


def as_percent(probability: float) -> str:
    """Rounding must not claim certainty."""
    return "over 99.9%" if probability >= 0.9995 else "under 0.1%" if probability < 0.0005 else f"{probability:.1%}"


def _lines(table: pl.DataFrame) -> list[str]:
    if table.is_empty():
        return []
    if "predicted" in table.columns:
        guessed = pl.format("blank, predicted {}", "predicted")
        table = table.with_columns(pl.coalesce("label", guessed)).drop("predicted")
    if "value" in table.columns:
        table = table.with_columns(pl.col("value").fill_null("(missing)"))
    named = [
        [column.name.removeprefix("n_"), *map(_short, column)]
        for column in table.drop("log_odds", "probability")
        if column.is_not_null().any()
    ]
    padded = [[cell.ljust(max(map(len, cells))) for cell in cells] for cells in named]
    odds = ["log-odds", *(f"{effect:+8.3f}" for effect in table["log_odds"])]
    points = ["probability", *(f"{effect:+11.2%}" for effect in table["probability"])]
    return ["  " + "  ".join(row) for row in zip(*padded, odds, points, strict=True)]


def _short(cell: object) -> str:
    text = "" if cell is None else " ".join(str(cell).split())
    return text if len(text) <= _WIDEST_CELL else f"{text[: _WIDEST_CELL - 15]}...{text[-12:]}"
