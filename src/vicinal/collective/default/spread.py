"""Layer 1: a blend of linear scores, fitted on out-of-fold rows."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np

from vicinal.arrays import Floats, Mask
from vicinal.collective.default.blend import cross_fit_blend
from vicinal.collective.default.graph import Graph
from vicinal.collective.default.objective import Objective
from vicinal.collective.default.problem import Problem
from vicinal.collective.default.scores import RECIPES, Needs, Scoring, Views, designs

_PENALTY = 10.0
# The embedding helps small networks with many classes. On larger ones it costs more than all the other scores.
_MAX_SPECTRAL_NODES = 100_000
# Folds are computed side by side as long as one array of them has no more cells than this.
_MAX_CELLS = 40_000_000
# Rows times outputs, beyond which a few dozen weights get no better.
_BLEND_CELLS = 400_000
_MIN_BLEND_ROWS = 2_000


@dataclass(frozen=True, eq=False)
class Logits:
    """(n_nodes, n_outputs) logits by what was used to reach them, and whether any label was within reach."""

    columns: Floats
    links: Floats
    labels: Floats
    reached: Mask

    @property
    def best(self) -> Floats:
        return np.where(self.reached[:, None], self.labels, self.links)


@dataclass(frozen=True, eq=False)
class Spread:
    rate: Floats
    label_weight: float
    typical_terms: float
    spectral: bool
    linear: dict[str, Floats]
    blends: list[Floats]
    """For each level of `Needs`, the (n_contexts, n_scores) weights."""

    @classmethod
    def fit(cls, problem: Problem) -> tuple[Self, Logits]:
        """The layer, and the out-of-fold logits of the labelled nodes."""
        graph = problem.graph
        typical_terms = max(graph.features.sparse.nnz / graph.n_nodes, 1.0)
        spectral = graph.n_nodes <= _MAX_SPECTRAL_NODES
        inputs = designs(graph, typical_terms)
        shape = problem.targets.shape
        held_out = Logits(*(np.zeros(shape, np.float32) for _ in Needs), np.zeros(graph.n_nodes, bool))
        enough = max(_BLEND_CELLS // shape[1], _MIN_BLEND_ROWS)
        blends: list[Floats] = []
        gathered: list[tuple[Scoring, list[tuple[Needs, Floats]]]] = []
        # The view after the last fold hides nothing, and gives the linear models that are kept.
        n_views, together = problem.n_folds + 1, max(_MAX_CELLS // problem.targets.size, 1)
        for first in range(0, n_views, together):
            folds = np.arange(first, min(first + together, n_views))
            views = problem.views(folds)
            linear = {name: views.fit(design, RECIPES[name]) for name, design in inputs.items()}
            rows = np.flatnonzero(np.isin(problem.fold, folds))
            if not len(rows):
                continue
            scoring = Scoring(graph, views, rows, problem.fold[rows] - first)
            scores = scoring.scores(inputs, linear, spectral=spectral)
            if blends:
                _apply(blends, scoring, scores, held_out)
                continue
            gathered.append((scoring, list(scores)))
            if sum(len(part.rows) for part, _ in gathered) >= enough or folds[-1] >= problem.n_folds - 1:
                blends = _fit_blends(problem, gathered, enough, held_out)
                gathered.clear()
        kept = {name: weights[:, -1:].copy() for name, weights in linear.items()}
        return cls(problem.rate, problem.label_weight, typical_terms, spectral, kept, blends), held_out

    def logits(self, graph: Graph, targets: Floats, visible: Mask, objective: Objective) -> Logits:
        views = Views(targets, visible[:, None], self.rate, objective, np.float32([self.label_weight]))
        scoring = Scoring(graph, views, np.arange(graph.n_nodes), np.zeros(graph.n_nodes, np.intp))
        logits = Logits(*(np.zeros_like(targets) for _ in Needs), np.zeros(graph.n_nodes, bool))
        scores = scoring.scores(designs(graph, self.typical_terms), self.linear, spectral=self.spectral)
        _apply(self.blends, scoring, scores, logits)
        return logits


def _contexts(scoring: Scoring) -> Floats:
    """What a score's weight may vary with. Level `k` of `Needs` uses the first ``k + 1`` rows."""
    degree = scoring.graph.structure[scoring.rows, 0]
    unsupported = 1 / (1 + scoring.labelled_neighbours)
    return np.array([np.ones_like(degree), 0.3 * degree.clip(-3, 3), unsupported - 0.4], np.float32)


def _apply(blends: list[Floats], scoring: Scoring, scores: Iterable[tuple[Needs, Floats]], out: Logits) -> None:
    contexts = _contexts(scoring)
    sums = np.zeros((len(blends), *scoring.rate.shape), np.float32)
    for index, (needs, score) in enumerate(scores):
        for level in range(needs, len(blends)):
            sums[level] += (blends[level][:, index] @ contexts[: level + 1])[:, None] * score
    out.columns[scoring.rows], out.links[scoring.rows], out.labels[scoring.rows] = sums
    out.reached[scoring.rows] = scoring.nearness > 0


def _fit_blends(
    problem: Problem, gathered: list[tuple[Scoring, list[tuple[Needs, Floats]]]], enough: int, out: Logits
) -> list[Floats]:
    """Fit a blend for each level of `Needs` on at most `enough` rows, and write the logits of all gathered rows."""
    rows = np.concatenate([scoring.rows for scoring, _ in gathered])
    sample = np.sort(np.random.default_rng(0).permutation(len(rows))[:enough])
    rows, objective = rows[sample], problem.objective
    needs = np.array([need for need, _ in gathered[0][1]])
    contexts = np.hstack([_contexts(scoring) for scoring, _ in gathered])[:, sample]
    scores = np.array([np.vstack([part[k][1] for _, part in gathered])[sample] for k in range(len(needs))])
    scores = objective.centred(scores)
    scale = 1 / np.sqrt(np.square(scores).mean(axis=(1, 2))).clip(1e-3)
    # The base rate differs between folds only by the labels that they hide. Magnified, it would give them away.
    scale[0] = 1
    scores *= scale[:, None, None]
    reached = np.concatenate([scoring.nearness for scoring, _ in gathered])[sample] > 0
    blends, honest = [], []
    for level in Needs:
        used, fitted = needs <= level, reached if level == Needs.LABELS else np.ones(len(rows), bool)
        chosen = scores[used].compress(fitted, axis=1)
        varied = (contexts[: level + 1, None, fitted, None] * chosen).reshape(
            (level + 1) * len(chosen), *chosen.shape[1:]
        )
        usual = np.eye(1, len(varied), dtype=np.float32)[0]
        penalty = np.full(len(varied), min(_PENALTY, 1 + len(rows) / 20))
        kept = rows[fitted]
        weights, logits = cross_fit_blend(varied, problem.targets[kept], problem.units(kept), objective, usual, penalty)
        blends.append(np.zeros((level + 1, len(needs)), np.float32))
        blends[-1][:, used] = weights.reshape(level + 1, -1) * scale[used]
        honest.append((kept, logits))
    for scoring, part in gathered:
        _apply(blends, scoring, part, out)
    for (kept, logits), array in zip(honest, (out.columns, out.links, out.labels), strict=True):
        array[kept] = logits
    return blends
