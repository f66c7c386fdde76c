"""The reasons for one prediction, in one call."""

import polars as pl

from vicinal.collective.base import NodeClassifier
from vicinal.errors import InputError
from vicinal.explanations.columns import column_effects, word_effects
from vicinal.explanations.cutout import count_neighbours, cut_out
from vicinal.explanations.explanation import Explanation, as_percent
from vicinal.explanations.neighbours import neighbour_effects
from vicinal.explanations.trial import Trial
from vicinal.network import Network
from vicinal.tables.ids import UNKNOWN, NodeIndex
from vicinal.tables.table import listed

_TESTED_PER_ROW_SHOWN = 3
# Up to this many nodes plus links, one prediction of the whole network takes a few seconds at most.
_PREDICTED_WHOLE = 600_000


def explain(
    model: NodeClassifier, network: Network, node: str | int, *, top: int = 8, label: str | int | None = None
) -> Explanation:
    """Find the neighbours, columns and words that moved one prediction, by predicting again without each.

    Parameters
    ----------
    model : a fitted node classifier
    network : Network
    node : str or int
        An id from the node table. If the node has a label, that is hidden from the model.
    top : int, default=8
        The most rows in each table.
    label : str or int, optional
        Explain the probability of this class, and not of the predicted one.
    """
    if not isinstance(model, NodeClassifier):
        raise InputError(f"explain needs a model that labels the nodes of a network, not a {type(model).__name__}.")
    model._check_fitted()
    if top < 1:
        raise InputError(f"--top must be at least 1, not {top}.")
    row, chosen = _find_node(network, str(node)), None if label is None else _find_class(model, str(label))
    part, centre = cut_out(network, row)
    is_affordable = network.n_nodes + len(network.links) <= _PREDICTED_WHOLE
    whole = Trial(model, network, row, chosen) if part is network or is_affordable else None
    trial = whole if whole and part is network else Trial(model, part, centre, whole.chosen if whole else chosen)
    n_tested, n_neighbours = _TESTED_PER_ROW_SHOWN * top, count_neighbours(network.links, row)
    neighbours, groups = neighbour_effects(trial, n_tested, n_tested)
    notes = [] if trial is whole else _cut_out_notes(trial, whole is not None, n_neighbours)
    if len(neighbours) < n_neighbours:
        notes.append(f"Only the {len(neighbours):,} neighbours most likely to matter were tested one by one.")
    if len(groups) and trial.probability in (0, 1) and not groups["log_odds"].abs().max():
        notes.append("The model is so sure that no removal of links shows in its probabilities.")
    return Explanation(
        node=network.ids[row],
        label=str(model.classes_[trial.chosen]),
        probability=(whole or trial).probability,
        given=network.classes[network.labels[row]] if network.known[row] else None,
        n_neighbours=n_neighbours,
        neighbours=neighbours.drop("row").head(top),
        groups=groups.head(top),
        columns=column_effects(trial, n_tested).head(top),
        words=word_effects(trial, n_tested).head(top),
        notes=tuple(notes),
    )


def _find_node(network: Network, node: str) -> int:
    ids = network.ids.head(network.n_rows)
    row = int(NodeIndex(ids).rows(pl.Series([node, node.strip()])).max())
    if row != UNKNOWN:
        return row
    alike = ids.filter(ids.str.to_lowercase().str.strip_chars_start("0") == node.strip().lower().lstrip("0"))
    remedy = f"Did you mean {alike[0]!r}?" if len(alike) else f"Name one such as {listed(ids.head(3).to_list())}."
    raise InputError(f"There is no node {node!r} in the id column {network.id_name!r}. {remedy}")


def _find_class(model: NodeClassifier, label: str) -> int:
    names = [str(name) for name in model.classes_]
    positions = {name.casefold(): k for k, name in enumerate(names)} | {name: k for k, name in enumerate(names)}
    if (position := positions.get(label, positions.get(label.casefold()))) is None:
        raise InputError(f"The model has no class {label!r}. Choose from {listed(names, 20)}.")
    return position


def _cut_out_notes(trial: Trial, is_predicted_whole: bool, n_neighbours: int) -> list[str]:
    source = f"come from a cut-out of {trial.network.n_nodes:,} nodes around this one"
    notes = [
        f"The effects {source}, where the probability is {as_percent(trial.probability)}."
        if is_predicted_whole
        else f"All the figures {source}, so the probability may differ from that in the predictions."
    ]
    if (n_kept := count_neighbours(trial.network.links, trial.node)) < n_neighbours:
        notes.append(
            f"The cut-out holds a sample of {n_kept:,} of the {n_neighbours:,} neighbours. Each counts for more "
            "there than in the whole network, so go by the groups."
        )
    return notes
