"""Cross-validation and scores for the estimators of graphs, sequences and trees."""

from dataclasses import replace
from typing import Any

import numpy as np

from vicinal.arrays import Array, Mask, Progress
from vicinal.errors import InputError
from vicinal.nn.supervised import ItemClassifier, ItemEstimator, ItemsT, known_targets
from vicinal.nn.training import part
from vicinal.structures.items import Targets

Scores = dict[str, Any]


def score(model: ItemEstimator[ItemsT], items: ItemsT, scored: Mask | None = None) -> Scores:
    """Score a fitted model on the known targets, or on those of them in `scored`.

    Classes give `accuracy` and `baseline`, the share of the commonest class. Numbers give `rmse`, `mae` and
    `baseline`, the RMSE of their mean. `n_scored` counts the targets.
    """
    targets = known_targets(items)
    if model.per_item_ != (targets.offsets is None):
        learned = "one target per item" if model.per_item_ else "a target per node or step"
        raise InputError(f"The model learned {learned}, which is not how {targets.name!r} is given here.")
    return _summary(model, targets, _errors(model, items), scored)


def cross_validate(
    model: ItemEstimator[ItemsT],
    items: ItemsT,
    n_folds: int,
    *,
    scored: Mask | None = None,
    progress: Progress | None = None,
) -> Scores:
    """Like `score`, with each item predicted by a copy of `model` that never saw it. `folds` has each fold's score."""
    targets = known_targets(items)
    n_labelled = len(targets.owning(targets.known))
    if not 2 <= n_folds <= n_labelled:
        raise InputError(
            f"Cannot cut {n_labelled:,} labelled item(s) into {n_folds} folds. --folds must be at least 2 and at most "
            "the number of items; or train on one file and score another with --model."
        )
    folds = targets.deal(n_folds, model.task, max(model.random_state or 0, 0))
    errors = np.full(len(targets.cells), np.nan)
    per_fold = []
    for fold in range(n_folds):
        tested = np.flatnonzero(folds == fold)
        fitted = replace(model).fit(
            items.take(np.flatnonzero(folds != fold)), progress=part(progress, "Fold", fold, n_folds)
        )
        rows = targets.rows(tested)
        errors[rows] = _errors(fitted, items.take(tested))
        summary = _summary(model, targets.take(tested), errors[rows], None if scored is None else scored[rows])
        per_fold.append(summary["accuracy" if model.task == "classes" else "rmse"])
    return _summary(model, targets, errors, scored) | {"folds": per_fold}


def _errors(model: ItemEstimator[ItemsT], items: ItemsT) -> Array:
    """Per row: 1 for a wrong class and 0 for a right one, or the predicted number less the true one."""
    targets = known_targets(items)
    if isinstance(model, ItemClassifier):
        return np.asarray(model.predict_proba(items).argmax(axis=1) != model.class_positions(targets), float)
    return np.asarray(model.predict(items) - targets.require_numbers())


def _summary(model: ItemEstimator[ItemsT], targets: Targets, errors: Array, scored: Mask | None) -> Scores:
    rows = targets.known if scored is None else targets.known & scored
    errors = errors[rows]
    if model.task == "classes":
        commonest = targets.cells.filter(rows).unique_counts().to_numpy().max()
        scores = {"accuracy": 1 - errors.mean(), "baseline": commonest / len(errors)}
    else:
        scores = {
            "rmse": np.sqrt(np.square(errors).mean()),
            "mae": np.abs(errors).mean(),
            "baseline": targets.numbers[rows].std(),
        }
    return {name: float(value) for name, value in scores.items()} | {"n_scored": len(errors)}
