"""Tables of class against class: what was mistaken for what, and what links to what."""

from dataclasses import dataclass

import numpy as np

from vicinal.arrays import Array
from vicinal.evaluation.assessment import Assessment
from vicinal.network import Network

# More columns than this do not fit across a printed page.
_MOST_CLASSES = 45
_MISTAKES_NAMED = 3


@dataclass(frozen=True)
class Matrix:
    """The commonest classes first. Beyond `_MOST_CLASSES`, the rarest share the last row and column."""

    names: list[str]
    counts: list[list[int]]
    n_merged: int


@dataclass(frozen=True)
class Confusion:
    matrix: Matrix
    scores: list[tuple[str, int, float | None, float | None]]
    """The name, held-out count, recall and precision of each class that has a row of its own."""
    mistakes: list[tuple[str, str, int]]
    """The commonest: given class, predicted class, and rows."""


@dataclass(frozen=True)
class Mixing:
    matrix: Matrix
    n_links: int
    same: float
    """The share of links between labelled nodes that stay within a class."""
    same_by_chance: float


def confusion(assessment: Assessment, network: Network) -> Confusion:
    names, counts = network.classes, assessment.confusion
    given, predicted = np.nonzero(counts)
    rows = counts[given, predicted]
    wrong = np.flatnonzero(given != predicted)
    worst = wrong[np.argsort(-rows[wrong], kind="stable")[:_MISTAKES_NAMED]]
    totals, recall, precision = counts.sum(axis=1), assessment.recall, assessment.precision
    return Confusion(
        _matrix(network, given, predicted, rows),
        [(names[k], int(totals[k]), recall[k], precision[k]) for k in _shown(network)],
        [(names[given[k]], names[predicted[k]], int(rows[k])) for k in worst],
    )


def mixing(network: Network) -> Mixing | None:
    """From given labels only, since predicted ones would echo the model. None if no link joins two of them."""
    links, known = network.links, network.known
    counted = known[links.source] & known[links.target] & (links.source != links.target)
    if not counted.any():
        return None
    source, target = network.labels[links.source[counted]], network.labels[links.target[counted]]
    ends, others = np.r_[source, target], np.r_[target, source]
    by_chance = np.square(np.bincount(ends) / len(ends)).sum()
    return Mixing(_matrix(network, ends, others), len(source), float(np.mean(source == target)), float(by_chance))


def _shown(network: Network) -> Array:
    sizes = np.bincount(network.labels[network.known], minlength=len(network.classes))
    order = np.argsort(-sizes, kind="stable")
    return order if len(order) <= _MOST_CLASSES else order[: _MOST_CLASSES - 1]


def _matrix(network: Network, rows: Array, columns: Array, weights: "Array | None" = None) -> Matrix:
    shown = _shown(network)
    names = [network.classes[k] for k in shown]
    if n_merged := len(network.classes) - len(shown):
        names.append(f"{n_merged:,} others")
    place = np.full(len(network.classes), len(shown))
    place[shown] = np.arange(len(shown))
    counts = np.bincount(place[rows] * len(names) + place[columns], weights, len(names) ** 2)
    return Matrix(names, counts.astype(int).reshape(len(names), -1).tolist(), n_merged)
