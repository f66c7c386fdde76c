"""The main job in one call."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import narwhals as nw
import polars as pl

from vicinal.api.filled import Filled
from vicinal.api.models import make_classifier
from vicinal.api.tasks import refuse_flag, train
from vicinal.arrays import Progress
from vicinal.collective.base import NodeClassifier, NodeModel
from vicinal.errors import InputError
from vicinal.evaluation.assessment import check_share
from vicinal.files import PathLike, check_outputs
from vicinal.network import Network
from vicinal.tables.inputs import graph_format
from vicinal.tables.lists import JSON
from vicinal.tables.reader import input_files, read_network
from vicinal.tables.table import Source
from vicinal.tables.writer import check_writable, like, write_table

_ROWS_TO_LABEL_NEXT = 500


def classify(
    nodes: Source,
    edges: Source | None = None,
    *,
    target: str | Sequence[str],
    task: str | None = None,
    method: str = "auto",
    effort: str = "normal",
    balanced: bool = False,
    validate_by: str | None = None,
    text_model: PathLike | None = None,
    coverage: float | None = None,
    min_confidence: float | None = None,
    save: PathLike | None = None,
    report: PathLike | None = None,
    suspect_labels: PathLike | None = None,
    label_next: PathLike | None = None,
    embeddings: PathLike | None = None,
    random_state: int | None = 0,
    n_jobs: int | None = None,
    progress: Progress | None = None,
    **reading: Any,
) -> Any:
    """Fill in the blank labels of a node table.

    Parameters
    ----------
    nodes, edges, target, task, **reading
        As in `read_network`.
    method : str, default="auto"
    effort : {"quick", "normal", "thorough"}, default="normal"
    balanced : bool, default=False
        Choose labels as if all classes were equally common.
    validate_by : str, optional
        Hold out whole groups of this column, or its latest dates.
    text_model : str, optional
        Also embed text columns with this sentence encoder: a name on Hugging Face, or a folder.
    coverage : float, optional
        Add a column `label_set` that holds the true class for this share of rows. For a numeric target, the share
        that `low` and `high` hold, by default 0.9.
    min_confidence : float, optional
        Leave rows blank whose confidence is lower.
    save, report, suspect_labels, label_next, embeddings : path, optional
        Where to write the model, the HTML report, the given labels that are probably wrong, the blank rows that
        would be most useful to label, and each node's learned representation.
    random_state : int, default=0
    n_jobs : int, optional
        Threads to use; by default, all cores.
    progress : callable, optional
        Called with the name of a stage and the share of the job that is done.

    Returns
    -------
    A frame of the same kind as `nodes`, or a Polars one for a path, with a row for each node: its id, its label,
    `status`, `confidence` and `p_<class>`. Several labels have a `p_` column each, and a number has `low` and `high`.
    """
    extras = Extras(save, report, suspect_labels, label_next, embeddings)
    extras.check(None, nodes, edges)
    model = prepare(
        method,
        effort,
        coverage,
        min_confidence,
        extras,
        balanced=balanced,
        validate_by=validate_by,
        text_model=None if text_model is None else os.fspath(text_model),
        random_state=random_state,
        n_jobs=n_jobs,
    )
    network = read_network(nodes, edges, target=target, task=task, **reading)
    extras.check_task(network)
    outcome = train(model, network, coverage, min_confidence, progress or (lambda stage, done: None))
    extras.write(outcome)
    return like(_typed_as_given(outcome.table(), network, nodes), nodes)


def prepare(
    method: str, effort: str, coverage: float | None, min_confidence: float | None, extras: "Extras", **params: Any
) -> NodeClassifier:
    """The unfitted model, once the settings are known to be sound."""
    check_share("--coverage", coverage)
    check_share("--min-confidence", min_confidence)
    model = make_classifier(method, **params)
    if extras.embeddings and not hasattr(model, "transform"):
        raise InputError(f"--method {method} learns no embeddings. Use auto or rncc.")
    if extras.embeddings and "learn_embeddings" in model.get_params():
        model.set_params(learn_embeddings=True)
    if effort != "normal" and "effort" not in model.get_params():
        raise InputError(f"--effort does not apply to --method {method}. Leave it out.")
    return model if effort == "normal" else model.set_params(effort=effort)


def read_for(model: NodeModel, nodes: Source, edges: Source | None, **reading: Any) -> Network:
    """Read tables as those were read that `model` was trained on. They may lack the target."""
    columns = model.encoder_.kinds | reading.pop("columns", {})
    return read_network(
        nodes,
        edges,
        target=model._target_columns,
        task=model.task,
        target_optional=True,
        columns=columns,
        as_trained=model.reading_,
        **reading,
    )


def write_if_graph(outcome: Filled, out: Path | None) -> Path | None:
    """Write `out` if it names a graph file. Returns where the table of predictions is still to go."""
    if out is None or not graph_format(out):
        return out
    from vicinal.tables.graph_writer import write_graph

    write_graph(outcome.network, outcome.table(), out)
    return Path(os.devnull)


@dataclass(frozen=True)
class Extras:
    """The files that a run may write beside the predictions."""

    save: PathLike | None
    report: PathLike | None
    suspect_labels: PathLike | None
    label_next: PathLike | None
    embeddings: PathLike | None

    def check(self, out: PathLike | None, nodes: Source, edges: Source | None) -> None:
        check_outputs([out, *vars(self).values()], input_files(nodes, edges))
        for table in (None if graph_format(out) else out, self.suspect_labels, self.label_next, self.embeddings):
            check_writable(table)

    def check_task(self, network: Network) -> None:
        refuse_flag("--label-next", network.task == "numbers" and self.label_next, network.task)

    def write(self, outcome: Filled) -> None:
        if self.save:
            outcome.model.save(self.save)
        if self.suspect_labels:
            write_table(outcome.suspect_labels(), self.suspect_labels)
        if self.label_next:
            write_table(outcome.label_next(_ROWS_TO_LABEL_NEXT), self.label_next)
        if self.embeddings:
            write_table(outcome.embeddings(), self.embeddings)
        if self.report:
            outcome.write_report(self.report)


def _typed_as_given(table: pl.DataFrame, network: Network, nodes: Source) -> pl.DataFrame:
    """Give ids and labels the types that they had in the user's frame, so that the two can be joined."""
    frame = nw.from_native(nodes, pass_through=True)
    if not isinstance(frame, nw.DataFrame | nw.LazyFrame):
        return table
    schema = frame.collect_schema()
    values = {each.target_name: each.class_values or () for each in network.targets or [network]}
    for name in [network.id_name, *([network.target_name] if network.list_style else values)]:
        given, column = schema.get(name), pl.col(name)
        if given is None or table.schema[name] != pl.String:
            continue
        if name == network.target_name and network.list_style == JSON and given != nw.String:
            table = table.with_columns(column.str.json_decode(pl.List(pl.String)))
            if isinstance(given, nw.List) and given.inner.is_integer():
                table = table.with_columns(column.cast(pl.List(pl.Int64)))
        elif given == nw.Boolean or any(isinstance(value, bool) for value in values.get(name, ())):
            table = table.with_columns(column.str.to_lowercase() == "true")
        elif given.is_integer() or given.is_float():
            table = table.with_columns(column.cast(getattr(pl, type(given).__name__)))
    return table
