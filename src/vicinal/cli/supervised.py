"""What `graphs`, `trees` and `sequences` share: the options of training, and the three verbs once the data is read.

A command checks its outputs with `files.check_outputs`, reads its items, and calls `train`, `predict` or `evaluate`.
"""

import json
from dataclasses import dataclass
from pathlib import Path
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Annotated, Any, Literal

from cyclopts import Parameter

from vicinal.cli.console import printable, progress_bar, tell
from vicinal.errors import InputError

if TYPE_CHECKING:
    from vicinal.arrays import Mask
    from vicinal.nn.supervised import ItemEstimator
    from vicinal.structures.items import Items

Json = Annotated[bool, Parameter(name="--json", negative="", help="Print one JSON object and nothing else.")]


@Parameter(name="*", group="Training")
@dataclass(frozen=True, kw_only=True)
class TrainingOptions:
    """The options of every command that trains.

    Parameters
    ----------
    task
        Whether the target holds classes or numbers (regression). By default, text or a few whole numbers are classes.
    epochs
        The most passes over the data. Training stops sooner when held-out data no longer improves.
    seed
        Seeds every random choice.
    threads
        PyTorch's threads. One is usually quickest for models of this size.
    device
        Where PyTorch runs: cpu, cuda, cuda:1 and so on.
    """

    task: Literal["classes", "numbers", "regression"] | None = None
    epochs: int | None = None
    seed: int = 0
    threads: int | None = None
    device: str = "cpu"


@dataclass(frozen=True)
class Family:
    """One command's estimators."""

    command: str
    """The command's name, which is also the plural of its items."""
    classifier: str
    regressor: str
    """Names in `vicinal.nn`."""

    def make(self, items: "Items", options: TrainingOptions, **params: Any) -> "ItemEstimator[Any]":
        """An unfitted estimator that suits the target. Of `params`, those that are None keep their defaults."""
        from vicinal.nn.supervised import known_targets

        targets = known_targets(items)
        task = options.task or targets.task
        if options.task is None and targets.task == "classes":
            _check_guess(items)
        params |= {"max_epochs": options.epochs, "random_state": options.seed}
        params |= {"n_jobs": options.threads, "device": options.device}
        estimator = resolve_name(f"vicinal.nn:{self.classifier if task == 'classes' else self.regressor}")
        model: ItemEstimator[Any] = estimator(**{name: value for name, value in params.items() if value is not None})
        return model

    def load(self, path: Path, device: str = "cpu", threads: int | None = None) -> "ItemEstimator[Any]":
        """Open a saved model, which must be of this family."""
        from vicinal.api.models import load

        model: ItemEstimator[Any] = load(path)
        if type(model).__name__ not in (self.classifier, self.regressor):
            raise InputError(
                f"{path} holds a {type(model).__name__}, which does not apply to {self.command}. "
                f"Give a model saved by `vicinal {self.command} train`."
            )
        return model.set_params(device=device, n_jobs=threads)


def train(
    model: "ItemEstimator[Any]", items: "Items", save: Path, as_json: bool, validation: "Items | None" = None
) -> None:
    """Fit `model`, save it, and say what it learned."""
    from vicinal.nn.supervised import known_targets

    with progress_bar() as progress:
        model.fit(items, validation=validation, progress=progress)
    model.save(save)
    n_targets = int(known_targets(items).known.sum())
    summary = {"model": str(save), "target": model.target_name_, "task": model.task}
    sentence = f"Learned {model.target_name_!r} as {model.task} from {n_targets:,} targets. Saved to {save}."
    print(json.dumps(summary | {"n_items": len(items), "n_targets": n_targets}) if as_json else printable(sentence))


def predict(model: "ItemEstimator[Any]", items: "Items", out: Path | None, as_json: bool) -> None:
    """Write one row per item, node or step: its keys, the prediction, and for classes the probabilities."""
    import polars as pl

    from vicinal.nn.supervised import ItemClassifier
    from vicinal.tables.writer import write_table

    if isinstance(model, ItemClassifier):
        probabilities = model.predict_proba(items).astype(float).round(6)
        added = [
            pl.Series(model.target_name_, model.most_probable(probabilities).tolist(), pl.String),
            pl.Series("confidence", probabilities.max(axis=1)),
            *(pl.Series(f"p_{name}", column) for name, column in zip(model.classes_, probabilities.T, strict=True)),
        ]
    else:
        added = [pl.Series(model.target_name_, model.predict(items))]
    table = items.keys(model.per_item_)
    for column in added:
        name = column.name
        while name in table.columns:
            name = f"vicinal_{name}"
        table = table.with_columns((column.fill_nan(None) if column.dtype.is_float() else column).alias(name))
    if out is not None or not as_json:
        write_table(table, out)
    if as_json:
        print(json.dumps({"n_rows": len(table)} | ({"out": str(out)} if out else {"rows": table.to_dicts()})))


def evaluate(
    model: "ItemEstimator[Any]", items: "Items", n_folds: int, as_json: bool, scored: "Mask | None" = None
) -> None:
    """Score a fitted `model`, or cross-validate an unfitted one. `scored` limits the targets that count."""
    from vicinal.nn.scoring import cross_validate, score

    if model.__sklearn_is_fitted__():
        scores, how = score(model, items, scored), "with the saved model"
    else:
        with progress_bar() as progress:
            scores = cross_validate(model, items, n_folds, scored=scored, progress=progress)
        how = f"in {n_folds} folds, which range from {min(scores['folds']):.3f} to {max(scores['folds']):.3f}"
    if as_json:
        print(json.dumps(scores))
    elif model.task == "classes":
        print(f"Accuracy {scores['accuracy']:.3f} on {scores['n_scored']:,} targets, {how}.")
        print(f"Always answering the commonest class scores {scores['baseline']:.3f}.")
    else:
        print(f"RMSE {scores['rmse']:.4g} on {scores['n_scored']:,} targets, {how}.")
        print(f"Always answering the mean scores {scores['baseline']:.4g}.")


def _check_guess(items: "Items") -> None:
    """Speak up where taking the target for classes may not be what the user meant."""
    import numpy as np

    from vicinal.nn.supervised import known_targets

    targets = known_targets(items)
    numeric = ~np.isnan(targets.numbers)
    n_numbers = len(np.unique(targets.numbers[numeric]))
    if n_numbers > 20 and numeric.sum() > targets.known.sum() / 2:
        targets.require_numbers()  # Numbers with a few stray words would make a class of every value.
    elif n_numbers > 2:
        tell(f"The {n_numbers} numbers in {targets.name!r} are taken for classes. For a quantity, use --task numbers.")
