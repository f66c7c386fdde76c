"""Estimators for collections of graphs, with a target per graph or per node."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np
import torch
from torch import Tensor

from vicinal.arrays import Array, Progress
from vicinal.nn.graph.batches import GraphEncoder
from vicinal.nn.graph.fixed_point import Aggregation, Solution, Transition
from vicinal.nn.graph.layered import LayeredGNN, Passing, grow_layers
from vicinal.nn.graph.solver import Solver, rough_solver
from vicinal.nn.supervised import Forward, ItemClassifier, ItemEstimator, ItemRegressor, Lesson, in_passes
from vicinal.nn.training import part, train
from vicinal.storage import State
from vicinal.structures.graphs import Graphs


@dataclass(kw_only=True, eq=False)
class _GraphEstimator(ItemEstimator[Graphs]):
    """A `LayeredGNN` on the encoded columns of nodes, links and graphs.

    Parameters
    ----------
    max_layers : int, default=5
        With 1 this is the standard fixed-point network.
    choose_layers : bool, default=True
        Keep the number of layers that does best on the held-out graphs, rather than all.
    passing, averaged : optional
        See `LayeredGNN`. With a target per node, layers pass on both and the last one answers. With a target per
        graph they pass on states and all answer, since a layer would only copy a graph's overfitted output.
    transition, aggregation, readout, n_state, n_hidden, mu
        See `FixedPointGNN`. `readout` applies to a target per graph.
    training_tolerance : float, default=0.03
        How closely training finds the fixed point. Lower is slower, and helps where distant nodes matter.
    degrees : bool, default=True
        Add each node's degree to its label.

    The other parameters are those of `ItemEstimator`, and apply to each layer.

    Attributes
    ----------
    network_ : LayeredGNN
    n_layers_ : int
    held_out_losses_ : list of float
        With each number of layers that was tried.
    """

    max_layers: int = 5
    choose_layers: bool = True
    passing: Passing | None = None
    averaged: bool | None = None
    transition: Transition = "nonlinear"
    aggregation: Aggregation = "sum"
    readout: Literal["pool", "first"] = "pool"
    n_state: int = 32
    n_hidden: int = 64
    mu: float = 0.7
    training_tolerance: float = 0.03
    degrees: bool = True
    max_epochs: int = 100
    batch_size: int = 64
    patience: int = 8

    @property
    def network_(self) -> LayeredGNN:
        assert isinstance(self.module_, LayeredGNN)
        return self.module_

    def _fit_inputs(self, items: Graphs) -> None:
        self.encoder_ = GraphEncoder.fit(items, self.degrees)
        self.n_layers_ = 1

    def _build(self) -> LayeredGNN:
        n_inputs, n_edge_inputs, n_graph_inputs = self.encoder_.widths
        network = LayeredGNN(
            n_inputs,
            self._n_outputs,
            passing=self.passing or ("states" if self.per_item_ else "both"),
            averaged=self.per_item_ if self.averaged is None else self.averaged,
            n_edge_inputs=n_edge_inputs,
            n_graph_inputs=n_graph_inputs,
            n_state=self.n_state,
            n_hidden=self.n_hidden,
            transition=self.transition,
            aggregation=self.aggregation,
            readout=self.readout if self.per_item_ else "node",
            mu=self.mu,
            power_rounds=1,
            tolerance=1e-4,
        )
        for _ in range(self.n_layers_ - 1):
            network.grow()
        return network

    def _forward(self, items: Graphs) -> Forward:
        encoded = self.encoder_.transform(items)
        return lambda positions: self.module_(*encoded.batch(positions, self.device)[0])

    def _train(self, lesson: Lesson[Graphs], held_out: Lesson[Graphs] | None, progress: Progress | None) -> None:
        network, rough = self.network_, rough_solver(self.training_tolerance)
        studied = checked = _LastLayer(network, self.encoder_, lesson.items, self.device)
        if held_out is not None and held_out.items is not lesson.items:
            checked = _LastLayer(network, self.encoder_, held_out.items, self.device)
        held_outputs: list[Tensor] = []

        def losses(batch: Array) -> Iterator[Tensor]:
            solution = studied.solve(batch, rough)
            yield lesson.loss(solution.outputs, lesson.targets.rows(batch)) + solution.penalty

        def rough_outputs(batch: Array) -> Tensor:
            return checked.solve(batch, rough).outputs

        def train_last() -> float:
            train(
                network.last,
                losses,
                lesson.positions,
                None if held_out is None else lambda: held_out.mean_loss(rough_outputs),
                self._schedule(),
                progress=part(progress, "Layer", len(network.layers) - 1, self.max_layers),
            )
            if held_out is None:
                return math.nan
            with torch.no_grad():
                held_outputs.append(in_passes(lambda batch: checked.solve(batch).outputs, held_out.positions))
            return float(held_out.loss(network.combine(held_outputs), held_out.targets.rows(held_out.positions)))

        def passed_on() -> Tensor:
            if checked is not studied:
                checked.advance()
            return studied.advance()

        self.held_out_losses_ = grow_layers(network, train_last, passed_on, self.max_layers, self.choose_layers)
        self.n_layers_ = len(network.layers)

    def _outputs(self, items: Graphs) -> Tensor:
        outputs = super()._outputs(items)
        if self.per_item_:  # A graph without nodes stands for a row that could not be read.
            outputs[torch.from_numpy(np.diff(items.node_offsets) == 0)] = math.nan
        return outputs

    def _get_state(self) -> State:
        return super()._get_state() | {"encoder": self.encoder_.state(), "n_layers": self.n_layers_}

    def _set_state(self, state: State) -> None:
        self.encoder_, self.n_layers_ = GraphEncoder.from_state(state["encoder"]), state["n_layers"]
        super()._set_state(state)


class _LastLayer:
    """Runs a network's last layer on batches of some graphs. What the frozen layers pass to it is found only once."""

    def __init__(self, network: LayeredGNN, encoder: GraphEncoder, graphs: Graphs, device: str) -> None:
        self.network, self.encoded, self.device = network, encoder.transform(graphs), device
        self.passed: Tensor | None = None

    def solve(self, positions: Array, solver: Solver | None = None) -> Solution:
        (x, *structure), nodes = self.encoded.batch(positions, self.device)
        passed = None if self.passed is None else self.passed[torch.from_numpy(nodes)]
        labels = self.network.labels(len(self.network.layers) - 1, x, passed)
        return self.network.last.solve(labels, *structure, solver=solver)

    @torch.no_grad()
    def advance(self) -> Tensor:
        """Keep and return what the last layer passes on, before the network grows."""
        sizes = torch.from_numpy(np.diff(self.encoded.graphs.node_offsets)).to(self.device)

        def passed_on(positions: Array) -> Tensor:
            return self.network.passed_on(self.solve(positions), torch.repeat_interleave(sizes[positions]))

        self.passed = in_passes(passed_on, np.arange(len(sizes)))
        return self.passed


@dataclass(kw_only=True, eq=False)
class GraphClassifier(_GraphEstimator, ItemClassifier[Graphs]):
    """Learns a class per graph or per node. The parameters are those of `_GraphEstimator` and `ItemEstimator`."""

    kind = "graph-classifier"


@dataclass(kw_only=True, eq=False)
class GraphRegressor(_GraphEstimator, ItemRegressor[Graphs]):
    """Learns a number per graph or per node, with the parameters of `GraphClassifier`."""

    kind = "graph-regressor"
