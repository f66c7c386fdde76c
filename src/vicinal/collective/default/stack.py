"""The whole default method: which layers are tried, in what order, and which are kept."""

from dataclasses import asdict, dataclass, replace
from typing import Literal, Self

import numpy as np

from vicinal.arrays import Floats, Mask, Progress
from vicinal.collective.default.batches import Batches
from vicinal.collective.default.boosting import Boosting
from vicinal.collective.default.graph import Graph
from vicinal.collective.default.layer import Correction, Mixture, fit_mixture, mix
from vicinal.collective.default.objective import Objective
from vicinal.collective.default.problem import Problem
from vicinal.collective.default.relations import LinkReading
from vicinal.collective.default.spread import Spread
from vicinal.collective.default.training import Recurrent, Schedule, train
from vicinal.collective.default.weighing import Logits
from vicinal.storage import State

Effort = Literal["quick", "normal", "thorough"]

# Gains are shares of the held-out loss. Above the first, more networks are trained. Above the second, labels follow
# rules that are far from linear, a deep network is worth its cost, and only its own folds show the accuracy.
_PROMISING_GAIN, _LARGE_GAIN = 0.005, 0.08
# With fewer labels, held-out rows cannot tell a layer that helps from one that was lucky.
_MIN_LABELS = 50
_MAX_ROUNDS = 10

_SHALLOW = Schedule(
    rounds=3,
    residual=True,
    dropout=0.3,
    hidden=0.4,
    min_steps_per_check=5,
    max_checks=15,
    patience=2,
    improvement=0.005,
)
_DEEP = Schedule(
    rounds=_MAX_ROUNDS,
    residual=False,
    dropout=0.1,
    hidden=0.3,
    min_steps_per_check=20,
    max_checks=20,
    patience=2,
    improvement=0.02,
)
_EMBEDDING = replace(_SHALLOW, residual=False, min_steps_per_check=10, max_checks=30, patience=3)

_LAYERS: dict[str, type[Boosting | Recurrent]] = {layer.kind: layer for layer in (Boosting, Recurrent)}


@dataclass(frozen=True)
class _Budget:
    tree_rate: float
    max_trees: int
    persistence: int
    """Multiplies a schedule's patience and length."""
    work: float
    """Further networks are trained while their node updates stay below this."""


_BUDGETS = {"normal": _Budget(0.07, 200, 1, 4e6), "thorough": _Budget(0.03, 1500, 3, 2e8)}


@dataclass(frozen=True, eq=False)
class HeldOut:
    """Out-of-fold logits of the labelled nodes."""

    logits: Floats
    without_links: Floats
    typical: Mask
    """The nodes that were predicted by every layer that matters."""


@dataclass(frozen=True, eq=False)
class Stack:
    objective: Objective
    reading: LinkReading
    spread: Spread
    layers: list[tuple[Boosting | Recurrent, Floats]]
    """Each with its weights for `mix`."""
    embedder: Recurrent | None = None

    @classmethod
    def fit(cls, problem: Problem, effort: Effort, progress: Progress) -> tuple[Self, HeldOut]:
        progress("Spreading labels along the links", 0.05)
        spread, so_far = Spread.fit(problem)
        stack = cls(problem.objective, problem.graph.reading, spread, [])
        typical, without_links = problem.known, so_far.columns
        if effort == "quick" or problem.known.sum() < _MIN_LABELS:
            return stack, HeldOut(so_far.best, without_links, typical)
        budget = _BUDGETS[effort]

        progress("Growing trees", 0.25)
        boosting, correction = Boosting.fit(problem, so_far.best, rate=budget.tree_rate, max_trees=budget.max_trees)
        mixture = fit_mixture(problem, so_far, correction)
        if mixture.gain > 0:
            stack.layers.append((boosting, mixture.weights))
            so_far, without_links = mixture.held_out, _with_trees(problem, so_far, budget)

        batches, gain = Batches(problem.graph, problem.seed), mixture.gain
        for deep in (False, True) if problem.graph.adjacency.nnz else ():
            if problem.loss(so_far.best, typical) < problem.negligible_loss:
                break
            if deep != (gain > _LARGE_GAIN) and effort != "thorough":
                continue
            progress("Training the recurrent network", 0.7 if deep else 0.5)
            schedule = replace(_DEEP, rounds=_rounds_to_cross(problem.graph)) if deep else _SHALLOW
            recurrent, mixture, covered = _fit_recurrent(problem, so_far, batches, schedule, budget)
            if mixture.gain > 0:
                stack.layers.append((recurrent, mixture.weights))
                so_far, gain = mixture.held_out, max(gain, mixture.gain)
                typical = typical & covered if mixture.gain > _LARGE_GAIN else typical
        return stack, HeldOut(so_far.best, without_links, typical)

    def logits(self, graph: Graph, targets: Floats, visible: Mask) -> Floats:
        """For every node, given the `targets` that are `visible`. Only those of the other nodes mean anything."""
        first = self.spread.logits(graph, targets, visible, self.objective)
        logits, prior = first.best, self.objective.link(self.spread.rate)
        for layer, weights in self.layers:
            logits = mix(weights, logits, layer.correction(graph, targets, visible), prior, first.reached)
        return logits

    def with_embedder(self, problem: Problem) -> Self:
        """With a network that predicts unaided, since only such a one's state describes a node. Predictions stay."""
        unaided = [layer for layer, _ in self.layers if isinstance(layer, Recurrent) and not layer.residual]
        if unaided:
            return replace(self, embedder=replace(unaided[0], networks=unaided[0].networks[:1]))
        nothing = Logits.zeros(*problem.targets.shape)
        trained = train(problem, 0, nothing, Batches(problem.graph, problem.seed), _EMBEDDING)
        return replace(self, embedder=Recurrent(_EMBEDDING.rounds, False, [trained.weights]))

    def state(self) -> State:
        return {
            "reading": self.reading.state(),
            "spread": asdict(self.spread),
            "layers": [{"kind": layer.kind, "state": layer.state(), "mix": weights} for layer, weights in self.layers],
            "embedder": self.embedder and self.embedder.state(),
        }

    @classmethod
    def from_state(cls, state: State, objective: Objective) -> Self:
        layers = [(_LAYERS[each["kind"]].from_state(each["state"]), each["mix"]) for each in state["layers"]]
        embedder = state["embedder"] and Recurrent.from_state(state["embedder"])
        return cls(objective, LinkReading.from_state(state["reading"]), Spread(**state["spread"]), layers, embedder)


def _with_trees(problem: Problem, so_far: Logits, budget: _Budget) -> Floats:
    """The logits without links, given trees as well. Otherwise the links would be credited with what trees found."""
    if not problem.graph.features.dense.shape[1]:
        return so_far.columns
    correction = Boosting.fit(problem, so_far.columns, rate=0.2, max_trees=budget.max_trees, links=False)[1]
    return fit_mixture(problem, replace(so_far, links=so_far.columns, labels=so_far.columns), correction).held_out.best


def _fit_recurrent(
    problem: Problem, so_far: Logits, batches: Batches, schedule: Schedule, budget: _Budget
) -> tuple[Recurrent, Mixture, Mask]:
    """Train one network, and one for each further fold if the first helped and the budget allows."""
    longer = budget.persistence
    schedule = replace(schedule, max_checks=longer * schedule.max_checks, patience=longer * schedule.patience)
    trained = [train(problem, 0, so_far, batches, schedule)]
    mixture = fit_mixture(problem, so_far, trained[0].correction)
    n_networks = min(int(budget.work // trained[0].work), problem.n_folds)
    if n_networks > 1 and mixture.gain > _PROMISING_GAIN / longer:
        trained += problem.graph.workers.map(
            lambda k: train(problem, k, so_far, batches, schedule), range(1, n_networks)
        )
        parts = [vars(each.correction).values() for each in trained]
        mixture = fit_mixture(problem, so_far, Correction(*map(np.concatenate, zip(*parts, strict=True))))
    covered = problem.known & (problem.fold < len(trained))
    return Recurrent(schedule.rounds, schedule.residual, [each.weights for each in trained]), mixture, covered


def _rounds_to_cross(graph: Graph) -> int:
    """One more than the number of links within which a few nodes reach most of what they can reach."""
    starts = np.random.default_rng(0).choice(np.flatnonzero(graph.degree), 8)
    reached = np.zeros((graph.n_nodes, len(starts)), np.float32)
    reached[starts, np.arange(len(starts))] = 1
    sizes = []
    for _ in range(_MAX_ROUNDS):
        reached = np.sign(reached + graph.sum @ reached)
        sizes.append(reached.sum())
    return int(np.clip(np.searchsorted(sizes, 0.9 * sizes[-1]) + 2, _SHALLOW.rounds, _MAX_ROUNDS))
