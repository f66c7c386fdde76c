"""The default method as an estimator."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar, get_args

import numpy as np
import polars as pl

from vicinal.arrays import Floats, Indices, Mask, Progress
from vicinal.collective.base import NodeClassifier
from vicinal.collective.default.graph import Graph
from vicinal.collective.default.objective import CLASSES
from vicinal.collective.default.problem import Problem
from vicinal.collective.default.relations import LinkReading
from vicinal.collective.default.stack import Effort, Stack
from vicinal.compiled import Workers
from vicinal.encoding import Features
from vicinal.errors import InputError
from vicinal.evaluation import review
from vicinal.evaluation.assessment import assess
from vicinal.evaluation.folds import plan_folds, stratified_folds
from vicinal.evaluation.validation import Validation
from vicinal.network import BLANK, Network
from vicinal.storage import State

_N_FOLDS = 5


@dataclass(kw_only=True, eq=False)
class CollectiveClassifier(NodeClassifier):
    """Label nodes from their columns, their links and the labels around them, with nothing to tune.

    Linear scores that spread labels and features along the links are blended on held-out labels. Boosted trees and a
    recurrent neural collective classifier (RNCC) are added where held-out labels show that they help.

    Parameters
    ----------
    effort : {"quick", "normal", "thorough"}, default="normal"
        `quick` stops after the linear scores; `thorough` trains more and longer.
    learn_embeddings : bool, default=False
        Also learn a representation of each node, for `transform`.
    balanced : bool, default=False
        Choose labels as if all classes were equally common. The probabilities stay as they are.
    validate_by : str, optional
        Hold out whole groups of this column, or its latest dates.
    random_state : int or None, default=0
    n_jobs : int or None, default=None
        Threads to use; None means all cores. It never changes the result.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        Labels as spelt in the node table.
    assessment_ : Assessment
        The expected accuracy with its interval, and other figures from held-out labels.
    """

    kind: ClassVar[str] = "collective"

    effort: Effort = "normal"
    learn_embeddings: bool = False

    def transform(self, network: Network) -> Floats:
        """Return the (n_nodes, 32) representation that the RNCC has learned of each node, without its own label."""
        self._check_fitted()
        if self._stack.embedder is None:
            raise InputError("This model has learned no embeddings. Fit it with learn_embeddings=True.")
        return self._apply(
            self._stack.embedder.embedding, network, self._features(network), self._labels(network), _N_FOLDS
        )

    def suspect_labels(self) -> pl.DataFrame:
        """The given labels of the last `fit` that are probably wrong, the likeliest errors first."""
        return review.suspect_labels(self._last_fit())

    def label_next(self, n_rows: int = 100) -> pl.DataFrame:
        """The blank rows of the last `fit` that would be most useful to label, the most useful first."""
        return review.label_next(self._last_fit(), n_rows)

    def _last_fit(self) -> Validation:
        self._check_fitted()
        if not hasattr(self, "_validation"):
            raise InputError("A saved model does not keep the rows that it was trained on. Call fit for this list.")
        return self._validation

    def _fit(self, network: Network, features: Features, progress: Progress) -> None:
        if self.effort not in get_args(Effort):
            raise InputError(f"There is no effort {self.effort!r}. Choose from {', '.join(get_args(Effort))}.")
        adjacency, known = network.adjacency(), network.known
        folds = plan_folds(
            network, n_folds=_N_FOLDS, seed=self._seed, validate_by=self.validate_by, adjacency=adjacency
        )
        # Inside, classes go in order of first appearance, so that their names cannot change the result.
        seen, first = np.unique(network.labels[known], return_index=True)
        self._outputs = seen[np.argsort(first)]
        targets = self._targets(network.labels)
        with Workers(self.n_jobs) as workers:
            graph = Graph(network, features, LinkReading.fit(network, adjacency), workers, adjacency)
            problem = Problem(graph, targets, folds.fold, CLASSES, self._seed, folds.scheme == "scattered")
            self._stack, held_out = Stack.fit(problem, self.effort, progress)
            if self.learn_embeddings:
                progress("Learning embeddings", 0.85)
                self._stack = self._stack.with_embedder(problem)
            progress("Filling in the blanks", 0.95)
            logits = np.where(known[:, None], held_out.logits, self._stack.logits(graph, targets, known))
        probabilities, alone = self._probabilities(logits), self._decide(self._probabilities(held_out.without_links))
        judged = folds.judged & held_out.typical
        self._validation = Validation(network, probabilities, self._decide(probabilities), folds, judged, alone)
        self.assessment_ = assess(self._validation)

    def _fit_validated(self, network: Network, progress: Progress) -> Validation:
        return self.fit(network, progress=progress)._validation

    def _predict_proba(self, network: Network, features: Features, labels: Indices) -> Floats:
        return self._probabilities(self._apply(self._stack.logits, network, features, labels, _N_FOLDS))

    def _predict_blank(self, network: Network, features: Features, labels: Indices) -> Floats:
        return self._probabilities(self._apply(self._stack.logits, network, features, labels, 0))

    def _apply(
        self,
        compute: Callable[[Graph, Floats, Mask], Floats],
        network: Network,
        features: Features,
        labels: Indices,
        n_folds: int,
    ) -> Floats:
        """A given label would come back to its own node through the links, so each of `n_folds` is hidden in turn."""
        labels = np.where(np.isin(labels, self._outputs), labels, np.int32(BLANK))
        targets, known = self._targets(labels), labels != BLANK
        with Workers(self.n_jobs) as workers:
            graph = Graph(network, features, self._stack.reading, workers)
            result = compute(graph, targets, known)
            if n_folds:
                fold = stratified_folds(labels, n_folds, np.random.default_rng(self._seed))
                for k in range(fold.max() + 1):
                    result[fold == k] = compute(graph, targets, known & (fold != k))[fold == k]
        return result

    def _targets(self, labels: Indices) -> Floats:
        return np.asarray(labels[:, None] == self._outputs, np.float32)

    def _probabilities(self, logits: Floats) -> Floats:
        probabilities = np.zeros((len(logits), len(self.classes_)), np.float32)
        probabilities[:, self._outputs] = CLASSES.mean(logits)
        return probabilities

    def _get_state(self) -> State:
        return super()._get_state() | {"outputs": self._outputs, "stack": self._stack.state()}

    def _set_state(self, state: State) -> None:
        super()._set_state(state)
        self._outputs, self._stack = state["outputs"], Stack.from_state(state["stack"], CLASSES)
