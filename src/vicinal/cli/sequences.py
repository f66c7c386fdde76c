"""vicinal sequences"""

import json
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, cast

from cyclopts import App, Parameter

from vicinal.cli import supervised
from vicinal.cli.console import progress_bar, tell
from vicinal.cli.flags import table_keywords
from vicinal.cli.options import TableOptions
from vicinal.cli.supervised import Family, Json, TrainingOptions
from vicinal.files import check_outputs

if TYPE_CHECKING:
    from vicinal.nn.recurrent.estimators import SequenceEstimator
    from vicinal.nn.scoring import Scores
    from vicinal.structures.sequences import Sequences

sequences = App(name="sequences", help="Learn from sequences.")

_FAMILY = Family("sequences", "SequenceClassifier", "SequenceRegressor")
_RIVALS = {
    "persistence": "Repeating the last value",
    "autoregression": "A linear autoregression",
    "baseline": "The best constant, chosen in hindsight,",
}


@Parameter(name="*", group="Reading sequences")
@dataclass(frozen=True, kw_only=True)
class _Layout:
    """How to read the sequences.

    Parameters
    ----------
    time
        In a table, the column of numbers or dates that orders the steps. --id names each row's sequence.
    format
        The kind of file. By default it is recognised.
    """

    time: str | None = None
    format: Literal["table", "fasta", "ts"] | None = None


@Parameter(name="*", group="Target")
@dataclass(frozen=True, kw_only=True)
class _Target:
    """What to learn.

    Parameters
    ----------
    target
        A column of the table, or a key of the FASTA headers.
    labels
        For FASTA, a second such file with a label for each letter.
    per
        Whether a table's target belongs to the sequence or to each step. By default the sequence, if it never varies.
    ahead
        Forecast the target this many steps ahead, from its own past and that of the other columns. By default 1 if
        there are no other columns.
    """

    target: str | None = None
    labels: Path | None = None
    per: Literal["sequence", "step"] | None = None
    ahead: int | None = None


@Parameter(name="*", group="Model")
@dataclass(frozen=True, kw_only=True)
class _Network:
    """The recurrent network.

    Parameters
    ----------
    method
        The kind of network, by default lstm.
    n_hidden
        Units in a hidden layer, by default 32.
    n_layers
        Hidden layers, by default 1.
    recency
        The share of its context that a Jordan network keeps at each step, by default 0.5.
    direction
        Whether to read backwards too. By default yes, except for the steps of a time series.
    training
        How to find gradients. By default BPTT, on overlapping pieces if sequences are long.
    window
        The steps that truncated BPTT goes back, by default 20.
    n_networks
        Networks to train and average. By default 5 for little data, and otherwise 1.
    """

    method: Literal["lstm", "elman", "jordan", "fully-recurrent", "memory-cell"] | None = None
    n_hidden: Annotated[int | None, Parameter(name="--hidden")] = None
    n_layers: Annotated[int | None, Parameter(name="--layers")] = None
    recency: float | None = None
    direction: Literal["forward", "both"] | None = None
    training: Literal["bptt", "truncated", "one-step", "rtrl"] | None = None
    window: int | None = None
    n_networks: Annotated[int | None, Parameter(name="--networks")] = None


_LAYOUT, _TARGET, _NETWORK, _TRAINING, _TABLES = _Layout(), _Target(), _Network(), TrainingOptions(), TableOptions()


@sequences.command(sort_key=0)
def train(
    data: Path,
    /,
    *,
    save: Path,
    as_json: Json = False,
    target: _Target = _TARGET,
    layout: _Layout = _LAYOUT,
    network: _Network = _NETWORK,
    options: TrainingOptions = _TRAINING,
    tables: TableOptions = _TABLES,
) -> None:
    """Train a model and save it.

    Parameters
    ----------
    data
        A table with a row per step, a FASTA file or a .ts file.
    save
        The model file to write.
    """
    check_outputs([save], [data, target.labels])
    items = _read(data, target, layout, tables)
    supervised.train(_make(items, target, network, options), items, save, as_json)


@sequences.command(sort_key=1)
def predict(
    model: Path,
    data: Path,
    /,
    *,
    out: Path | None = None,
    as_json: Json = False,
    device: str = "cpu",
    threads: int | None = None,
    layout: _Layout = _LAYOUT,
    tables: TableOptions = _TABLES,
) -> None:
    """Apply a saved model. A forecast goes on past the end of each sequence, in rows whose time is +1, +2 and so on.

    Parameters
    ----------
    model
        A file written by train.
    data
        The sequences. They need no targets, except as the history for a forecast.
    out
        The table to write. By default, CSV on standard output.
    device
        Where PyTorch runs.
    threads
        PyTorch's threads.
    """
    check_outputs([out], [model, data])
    fitted = cast("SequenceEstimator", _FAMILY.load(model, device, threads))
    target = _Target(target=fitted.target_name_, per="step")
    items = _read(data, target, layout, tables, target_optional=True, **fitted.key_columns_)
    supervised.predict(fitted, items.extended(fitted.ahead_) if fitted.ahead_ else items, out, as_json)


@sequences.command(sort_key=2)
def evaluate(
    data: Path,
    /,
    *,
    model: Path | None = None,
    folds: int = 5,
    as_json: Json = False,
    target: _Target = _TARGET,
    layout: _Layout = _LAYOUT,
    network: _Network = _NETWORK,
    options: TrainingOptions = _TRAINING,
    tables: TableOptions = _TABLES,
) -> None:
    """Cross-validate, or score a saved model. On a time series, each fold learns only from earlier times.

    Parameters
    ----------
    data
        A table with a row per step, a FASTA file or a .ts file.
    model
        A saved model to score, in place of cross-validation.
    folds
        The number of folds.
    """
    if model is None:
        items = _read(data, target, layout, tables)
        estimator = _make(items, target, network, options)
        is_series = estimator.plan(items).in_time
    else:
        estimator = cast("SequenceEstimator", _FAMILY.load(model, options.device, options.threads))
        target = replace(
            target, target=target.target or estimator.target_name_, per="sequence" if estimator.per_item_ else "step"
        )
        items = _read(data, target, layout, tables, **estimator.key_columns_)
        is_series = estimator.ahead_ > 0
    from vicinal.nn.recurrent.backtesting import backtest, score_steps

    if not is_series:
        supervised.evaluate(estimator, items, folds, as_json)
    elif model is not None:
        _print(score_steps(estimator, items), "with the saved model", as_json)
    else:
        with progress_bar() as progress:
            scores = backtest(estimator, items, folds, progress)
        _print(scores, f"in {folds} folds, each learned from the times before it", as_json)


def _print(scores: "Scores", how: str, as_json: bool) -> None:
    if as_json:
        print(json.dumps(scores))
        return
    main = f"RMSE {scores['rmse']:.4g}" if "rmse" in scores else f"Accuracy {scores['accuracy']:.3f}"
    print(f"{main} on {scores['n_scored']:,} targets, {how}.")
    for name, rival in _RIVALS.items():
        if name in scores:
            print(f"{rival} scores {scores[name]:.4g}.")


def _make(items: "Sequences", target: _Target, network: _Network, options: TrainingOptions) -> "SequenceEstimator":
    options = replace(options, task=options.task or items.task)
    model = cast("SequenceEstimator", _FAMILY.make(items, options, ahead=target.ahead, **vars(network)))
    plan = model.plan(items)
    if plan.ahead:
        tell(f"Forecasting {plan.ahead} step{'s' * (plan.ahead > 1)} ahead.")
    elif items.targets and items.targets.offsets is not None and network.direction is None:
        tell(
            "Each step's answer may use later steps too. If those would be unknown, add --direction forward."
            if plan.both_ways
            else "Each step's answer uses no later step, and no earlier target. See --direction and --ahead."
        )
    return model


def _read(data: Path, target: _Target, layout: _Layout, tables: TableOptions, **more: Any) -> "Sequences":
    from vicinal.tables.sequences import read_sequences

    more |= {name: value for name, value in vars(layout).items() if value is not None}
    more |= table_keywords(tables, "sequences", "id", "ignore", "columns")
    per = target.per or ("step" if target.ahead else None)
    items = read_sequences(data, target=target.target, labels=target.labels, per=per, **more)
    for note in items.notes:
        tell(note)
    return items
