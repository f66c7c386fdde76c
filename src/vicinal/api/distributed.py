"""The main job on a Dask cluster."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from vicinal.api.filled import warned
from vicinal.api.outcome import Outcome
from vicinal.arrays import Indices, Progress
from vicinal.cluster.connection import connected
from vicinal.cluster.graph import ClusterGraph
from vicinal.cluster.reading import SpreadNetwork, read_spread
from vicinal.collective.base import NodeClassifier, check_labels
from vicinal.collective.classifier import CollectiveClassifier
from vicinal.collective.stacked import N_FOLDS
from vicinal.compiled import Workers
from vicinal.errors import InputError
from vicinal.evaluation.cautions import class_cautions
from vicinal.evaluation.filling import STATUSES
from vicinal.evaluation.folds import fold_generator, lie_apart, scattered_folds
from vicinal.network import Network
from vicinal.tables.describe import describe
from vicinal.tables.inputs import input_kind, shown_name

if TYPE_CHECKING:
    from vicinal.api.classifying import Job


@dataclass(frozen=True, eq=False)
class _ClusterOutcome(Outcome):
    has_evidence: Any = None

    @property
    def status(self) -> Indices:
        status = np.where(self.has_evidence, STATUSES.index("predicted"), STATUSES.index("no_evidence"))
        status[self.confidence < (self.min_confidence or 0)] = STATUSES.index("uncertain")
        return np.where(self.network.known, STATUSES.index("given"), status).astype(np.int32)


def train_on_cluster(
    job: "Job", model: NodeClassifier, progress: Progress, on_read: Callable[[Network, list[str]], None] | None
) -> Outcome:
    options, nodes = dict(job.reading), job.nodes
    target, task = options.pop("target"), options["task"]
    edges = job.edges[0] if isinstance(job.edges, tuple | list) and len(job.edges) == 1 else job.edges
    if not isinstance(nodes, str | os.PathLike) or not isinstance(edges, str | os.PathLike):
        raise InputError("A cluster needs the paths of one node table and one edge table that its workers can read.")
    if (kind := input_kind(nodes)) != "table":
        raise InputError(f"{shown_name(nodes)} is a {kind}, and a cluster reads only tables. Leave out --cluster.")
    if not isinstance(model, CollectiveClassifier) or not isinstance(target, str) or task not in (None, "classes"):
        raise InputError("A cluster runs the default method on one column of classes. Leave out --cluster.")
    refuse_on_cluster(
        validate_by=model.validate_by,
        text_model=model.text_model,
        link_on=options.get("link_on"),
        allow_blank_ids=options.get("allow_blank_ids"),
    )
    with connected(job.cluster) as client, Workers(model.n_jobs) as workers:
        progress("Reading", 0.01)
        spread = read_spread(client, nodes, edges, target, options)
        if on_read:
            on_read(spread.network, _description(spread))
        network, graph = spread.network, ClusterGraph(spread.features, spread.links, spread.reading, workers)
        check_labels(network)
        model._begin_fit(network, spread.encoder)
        model._had_links = True  # They are on the workers, not in `network`.
        folds = scattered_folds(network, N_FOLDS, fold_generator(model._seed))
        del spread
        reached = model._fit_on(network, graph, folds, progress).reached
        exposure, degree = (
            graph.fetch(each) for each in (graph.mean @ graph.place(network.known * np.float32(1)), graph.degree)
        )
    found = class_cautions(model._validation)
    if lie_apart(exposure, degree > 0, network):
        found.append(
            "The blank rows differ from the labelled ones: far fewer of their neighbours have a label. On a cluster "
            "labels are held out at random, so the estimate is too high."
        )
    probabilities, has_evidence = model._validation.probabilities, reached | bool(model.encoder_.kinds)
    return _ClusterOutcome(
        model, network, warned(found), probabilities, job.coverage, job.min_confidence, model._validation, has_evidence
    )


def refuse_on_cluster(**given: object) -> None:
    for name, value in given.items():
        if value:
            raise InputError(f"--{name.replace('_', '-')} is not available on a cluster. Leave out one of the two.")


def _description(spread: SpreadNetwork) -> list[str]:
    network, columns = spread.network, [line for line in describe(spread.sample) if line.startswith(" ")]
    size = f"{network.n_nodes:,} nodes ({network.known.sum():,} labelled) and {spread.n_links:,} links"
    opening = (
        f"{size}, on {len(spread.links.blocks)} workers. The columns, in a sample of {spread.sample.n_nodes:,} rows:"
    )
    return [opening, *columns, *network.notes]
