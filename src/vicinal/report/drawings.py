"""A few predictions, each drawn among the neighbours that moved it."""

import time
from dataclasses import dataclass
from math import ceil, sqrt
from typing import Any

import numpy as np
import polars as pl

from vicinal.collective.base import NodeClassifier
from vicinal.evaluation.validation import Validation
from vicinal.explanations.columns import column_effects
from vicinal.explanations.cutout import count_neighbours, cut_out
from vicinal.explanations.explanation import as_percent
from vicinal.explanations.neighbours import neighbour_effects
from vicinal.explanations.trial import Trial

_MOST_DRAWN, _N_GROUPS, _N_COLUMNS = 8, 4, 3
_CONFIDENCE_RANKS = {"A sure prediction": 0.9, "A typical prediction": 0.5, "A doubtful prediction": 0.02}
# With a method that is slow to predict, no further drawing is begun after this much processor time.
_SECONDS = 15.0
_ROW_HEIGHT, _RADIUS_ACROSS, _RADIUS_UP = 46, 90, 115


@dataclass(frozen=True)
class Drawing:
    title: str
    id: str
    given: str | None
    predicted: str
    confidence: str
    n_neighbours: int
    neighbours: list[dict[str, Any]]
    """Rows of `neighbour_effects`, with a place `x`, `y` relative to the node."""
    between: list[tuple[dict[str, Any], dict[str, Any]]]
    """Pairs of `neighbours` that are linked to each other."""
    columns: list[dict[str, Any]]
    is_cut_out: bool


def drawings(model: NodeClassifier, validation: Validation, suspects: pl.DataFrame) -> list[Drawing]:
    found, start = [], time.process_time()
    for node, title in _examples(validation, suspects).items():
        if time.process_time() - start < _SECONDS:
            found.append(_drawing(model, validation, node, title))
    return found


def _examples(validation: Validation, suspects: pl.DataFrame) -> dict[int, str]:
    """Linked rows across the range of confidence, with few enough links to draw them all if there are such rows."""
    network, links = validation.network, validation.network.links
    proper = links.source != links.target
    n_links = np.bincount(np.r_[links.source[proper], links.target[proper]], minlength=network.n_nodes)
    linked = (network.blank if network.blank.any() else network.known) & (n_links > 0)
    legible = linked & (n_links >= _MOST_DRAWN // 2) & (n_links <= _MOST_DRAWN)
    rows = np.flatnonzero(legible if legible.sum() >= 0.05 * linked.sum() else linked)
    rows = rows[np.argsort(validation.confidence[rows], kind="stable")]
    examples = {int(rows[int(rank * len(rows))]): title for title, rank in _CONFIDENCE_RANKS.items() if len(rows)}
    if len(suspects) and (node := network.ids.index_of(suspects["id"][0])) is not None and n_links[node]:
        examples[node] = "A given label that may be wrong"
    return examples


def _drawing(model: NodeClassifier, validation: Validation, node: int, title: str) -> Drawing:
    network, predicted = validation.network, int(validation.predicted[node])
    part, centre = cut_out(network, node)
    trial = Trial(model, part, centre, predicted)
    n_neighbours = count_neighbours(network.links, node)
    effects = neighbour_effects(trial, _MOST_DRAWN, _N_GROUPS if n_neighbours > _MOST_DRAWN else 0)[0]
    neighbours = effects.sort("log_odds", descending=True, maintain_order=True).to_dicts()
    for neighbour, (x, y) in zip(neighbours, _places(len(neighbours)), strict=True):
        neighbour |= {"x": x, "y": y}
    rows = [neighbour["row"] for neighbour in neighbours]
    pairs = np.argwhere(np.triu(trial.network.adjacency()[rows][:, rows].toarray()))
    return Drawing(
        title=title,
        id=network.ids[node],
        given=network.classes[network.labels[node]] if network.known[node] else None,
        predicted=network.classes[predicted],
        confidence=as_percent(validation.confidence[node]),
        n_neighbours=n_neighbours,
        neighbours=neighbours,
        between=[(neighbours[i], neighbours[j]) for i, j in pairs],
        columns=column_effects(trial, _N_COLUMNS + 1).head(_N_COLUMNS).to_dicts(),
        is_cut_out=part is not network,
    )


def _places(n_places: int) -> list[tuple[int, int]]:
    """Down the left of an ellipse and then down the right, evenly spaced in height so that captions never collide."""
    places = []
    for side, n_rows in ((-1, ceil(n_places / 2)), (1, n_places // 2)):
        for row in range(n_rows):
            y = (row - (n_rows - 1) / 2) * _ROW_HEIGHT
            places.append((round(side * _RADIUS_ACROSS * sqrt(1 - (y / _RADIUS_UP) ** 2)), round(y)))
    return places
