"""The base of every estimator that learns from a collection of graphs, sequences or trees."""

import math
from abc import abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass, fields
from typing import ClassVar, Generic, Self, TypeVar

import numpy as np
import polars as pl
import torch
from torch import Tensor, nn
from torch.nn import functional

from vicinal.arrays import Array, Doubles, Floats, Mask, Progress
from vicinal.errors import InputError
from vicinal.estimator import Estimator
from vicinal.network import match_classes
from vicinal.nn.training import History, Schedule, seeded, set_weights, train, weights_of
from vicinal.storage import State
from vicinal.structures.items import Items, Targets, Task

ItemsT = TypeVar("ItemsT", bound=Items)

Forward = Callable[[Array], Tensor]
"""From the positions of a batch of items to its (n_rows, n_outputs) outputs, in the order of `Targets.rows`."""

_ITEMS_PER_PASS = 256
# With fewer labelled items than this, nodes or steps are held out instead, or nothing is.
_FEWEST_TO_SPLIT = 10


@dataclass(frozen=True, eq=False)
class Lesson(Generic[ItemsT]):
    """Items with the answers to learn or to be scored on."""

    items: ItemsT
    targets: Targets
    answers: Tensor
    """Per row of `targets`: the position of its class, or its standardised number."""
    counted: Mask
    """The rows that count. The others are blank, or belong to another lesson."""

    @property
    def positions(self) -> Array:
        """The items that have a row that counts."""
        return self.targets.owning(self.counted)

    def loss(self, outputs: Tensor, rows: Array) -> Tensor:
        """The mean cross-entropy or squared error over those of `rows` that count, or 0 if none does."""
        counted = self.counted[rows]
        if not counted.all():
            outputs, rows = outputs[torch.from_numpy(counted)], rows[counted]
        answers = self.answers[torch.from_numpy(rows)].to(outputs.device)
        if answers.is_floating_point():
            return (outputs[:, 0] - answers).square().sum() / max(len(rows), 1)
        return functional.cross_entropy(outputs, answers, reduction="sum") / max(len(rows), 1)

    def mean_loss(self, forward: Forward) -> float:
        positions = self.positions
        return float(self.loss(in_passes(forward, positions), self.targets.rows(positions)))


def in_passes(forward: Forward, positions: Array) -> Tensor:
    """The outputs for any number of items, found a few at a time."""
    return torch.cat(
        [forward(batch) for batch in np.array_split(positions, math.ceil(len(positions) / _ITEMS_PER_PASS))]
    )


@dataclass(kw_only=True, eq=False)
class ItemEstimator(Estimator, Generic[ItemsT]):
    """Learns a target per item, or per node or step, from a collection of items (see `structures.items.Items`).

    A family of models subclasses this once, and then mixes in the task::

        @dataclass(kw_only=True, eq=False)
        class _TreeEstimator(ItemEstimator[Trees]): ...

        @dataclass(kw_only=True, eq=False)
        class TreeClassifier(_TreeEstimator, ItemClassifier[Trees]):
            kind = "tree-classifier"

    The family writes `_fit_inputs`, `_build` and `_forward`, and adds what `_fit_inputs` learned to `_get_state` and
    `_set_state` (before calling the inherited one, which calls `_build`). It may change defaults by naming a field
    again, and may override `_losses`, `_lengths`, `_held_out_rows` or the whole of `_train`.

    Parameters
    ----------
    max_epochs, batch_size, learning_rate, weight_decay, patience, averaging
        See `training.Schedule`.
    validation_fraction : float, default=0.1
        The share of the labelled items that is held out to stop training. With 0, every epoch runs.
    random_state : int or None, default=0
        Seeds every random choice. None is the same as 0.
    n_jobs : int or None, default=None
        PyTorch's threads; None means one. More help only wide models, and can change the result by rounding.
    device : str, default="cpu"

    Attributes
    ----------
    module_ : torch.nn.Module
    per_item_ : bool
        Whether there is one output per item, or one per node or step.
    target_name_ : str
    """

    task: ClassVar[Task]

    max_epochs: int = 200
    batch_size: int = 32
    learning_rate: float = 3e-3
    weight_decay: float = 0.01
    patience: int = 20
    averaging: float = 1.0
    validation_fraction: float = 0.1
    random_state: int | None = 0
    n_jobs: int | None = None
    device: str = "cpu"

    def fit(self, items: ItemsT, *, validation: ItemsT | None = None, progress: Progress | None = None) -> Self:
        """Learn from the targets that are known. `validation`, if given, replaces the held-out share."""
        targets = known_targets(items)
        with seeded(self.random_state, self.device, self.n_jobs) as device:
            self.target_name_, self.per_item_ = targets.name, targets.offsets is None
            self._fit_targets(targets)
            self._fit_inputs(items)
            self.module_ = self._build().to(device)
            self._train(*self._lessons(items, validation), progress)
        return self

    @abstractmethod
    def _fit_inputs(self, items: ItemsT) -> None:
        """Learn how to turn the items' columns or symbols into numbers."""

    @abstractmethod
    def _build(self) -> nn.Module:
        """A module with fresh weights and `self._n_outputs` outputs."""

    @abstractmethod
    def _forward(self, items: ItemsT) -> Forward:
        """Encode `items` once, and return the function that runs `self.module_` on a batch, on `self.device`."""

    def _losses(self, lesson: Lesson[ItemsT], forward: Forward, batch: Array) -> Iterator[Tensor]:
        """See `training.Losses`."""
        yield lesson.loss(forward(batch), lesson.targets.rows(batch))

    def _lengths(self, items: ItemsT) -> Array | None:
        """Return each item's length to have similar lengths batched together."""
        return None

    def _train(self, lesson: Lesson[ItemsT], held_out: Lesson[ItemsT] | None, progress: Progress | None) -> None:
        forward = self._forward(lesson.items)
        check = forward if held_out is None or held_out.items is lesson.items else self._forward(held_out.items)
        self.history_: History = train(
            self.module_,
            lambda batch: self._losses(lesson, forward, batch),
            lesson.positions,
            None if held_out is None else lambda: held_out.mean_loss(check),
            self._schedule(),
            progress=progress,
            lengths=self._lengths(lesson.items),
        )

    def _schedule(self) -> Schedule:
        params = self.get_params()
        return Schedule(**{field.name: params[field.name] for field in fields(Schedule) if field.name in params})

    def _lessons(self, items: ItemsT, validation: ItemsT | None) -> tuple[Lesson[ItemsT], Lesson[ItemsT] | None]:
        targets = known_targets(items)
        answers, known = self._answers(targets)
        if validation is not None:
            others = known_targets(validation)
            held_out = Lesson(validation, others, *self._answers(others))
            if (others.offsets is None) != self.per_item_ or not held_out.counted.any():
                raise InputError(f"The validation data's {others.name!r} is not the kind of target that is learned.")
            return Lesson(items, targets, answers, known), held_out
        if not 0 <= self.validation_fraction <= 0.5:
            raise InputError(f"validation_fraction must lie between 0 and 0.5, not {self.validation_fraction}.")
        held = known & (self._held_out_rows(targets) if self.validation_fraction else False)
        lesson = Lesson(items, targets, answers, known & ~held)
        return lesson, Lesson(items, targets, answers, held) if held.any() else None

    def _held_out_rows(self, targets: Targets) -> Mask:
        """Whole items if there are enough, and otherwise single nodes or steps."""
        if len(targets.owning(targets.known)) < _FEWEST_TO_SPLIT:
            targets = Targets(targets.name, targets.cells, targets.numbers)
        held = np.zeros(len(targets.cells), bool)
        if targets.known.sum() >= _FEWEST_TO_SPLIT:
            folds = targets.deal(round(1 / self.validation_fraction), self.task, self.random_state or 0)
            held[targets.rows(np.flatnonzero(folds == 0))] = True
        return held

    def _outputs(self, items: ItemsT) -> Tensor:
        self._check_fitted()
        if len(items) == 0:
            return torch.empty(0, self._n_outputs)
        with seeded(self.random_state, self.device, self.n_jobs) as device, torch.no_grad():
            self.module_.to(device).eval()
            return in_passes(self._forward(items), np.arange(len(items))).cpu()

    @property
    @abstractmethod
    def _n_outputs(self) -> int: ...

    @abstractmethod
    def _fit_targets(self, targets: Targets) -> None: ...

    @abstractmethod
    def _answers(self, targets: Targets) -> tuple[Tensor, Mask]:
        """What the module should give for each row, and which rows have such an answer."""

    @abstractmethod
    def predict(self, items: ItemsT) -> Array:
        """Return one value per item, or one per node or step."""

    def _get_state(self) -> State:
        return {"target_name": self.target_name_, "per_item": self.per_item_, "weights": weights_of(self.module_)}

    def _set_state(self, state: State) -> None:
        self.target_name_, self.per_item_ = state["target_name"], state["per_item"]
        with seeded(0):
            self.module_ = self._build()
        set_weights(self.module_, state["weights"])


@dataclass(kw_only=True, eq=False)
class ItemClassifier(ItemEstimator[ItemsT]):
    """The part of an estimator that learns classes. `classes_` holds them as spelt in the data."""

    task: ClassVar[Task] = "classes"

    def predict_proba(self, items: ItemsT) -> Floats:
        """Return (n_rows, n_classes) probabilities, with a row per item, or per node or step."""
        return self._outputs(items).softmax(dim=1).numpy()

    def predict(self, items: ItemsT) -> Array:
        """Return the most probable class of each item, or of each node or step."""
        return self.most_probable(self.predict_proba(items))

    def most_probable(self, probabilities: Array) -> Array:
        """The class that each row favours, or None for a row of NaN."""
        return np.where(np.isnan(probabilities[:, 0]), np.array(None), self.classes_[probabilities.argmax(axis=1)])

    def class_positions(self, targets: Targets) -> Array:
        """Where each target is in `classes_`, in any spelling, or -1 if it is blank or new."""
        names = _distinct(targets)
        found = dict(zip(names, match_classes(names, self.classes_.tolist()), strict=True))
        return targets.cells.replace_strict(found, default=-1, return_dtype=pl.Int64).to_numpy(writable=True)

    @property
    def _n_outputs(self) -> int:
        return len(self.classes_)

    def _fit_targets(self, targets: Targets) -> None:
        classes = _distinct(targets)
        if len(classes) == 1:
            raise InputError(
                f"The target {targets.name!r} has only one class, {classes[0]!r}. At least two are needed."
            )
        self.classes_: Array = np.array(classes, dtype=object)

    def _answers(self, targets: Targets) -> tuple[Tensor, Mask]:
        positions = self.class_positions(targets)
        return torch.from_numpy(positions), positions >= 0

    def _get_state(self) -> State:
        return super()._get_state() | {"classes": self.classes_.tolist()}

    def _set_state(self, state: State) -> None:
        self.classes_ = np.array(state["classes"], dtype=object)
        super()._set_state(state)


@dataclass(kw_only=True, eq=False)
class ItemRegressor(ItemEstimator[ItemsT]):
    """The part of an estimator that learns a number. The module sees it less `centre_` and divided by `scale_`."""

    task: ClassVar[Task] = "numbers"

    def predict(self, items: ItemsT) -> Doubles:
        """Return a number for each item, or for each node or step."""
        return np.asarray(self._outputs(items)[:, 0].numpy(), np.float64) * self.scale_ + self.centre_

    @property
    def _n_outputs(self) -> int:
        return 1

    def _fit_targets(self, targets: Targets) -> None:
        numbers = targets.require_numbers()
        self.centre_, self.scale_ = float(np.nanmean(numbers)), float(np.nanstd(numbers)) or 1.0

    def _answers(self, targets: Targets) -> tuple[Tensor, Mask]:
        return torch.from_numpy((targets.require_numbers() - self.centre_) / self.scale_).float(), targets.known

    def _get_state(self) -> State:
        return super()._get_state() | {"centre": self.centre_, "scale": self.scale_}

    def _set_state(self, state: State) -> None:
        self.centre_, self.scale_ = state["centre"], state["scale"]
        super()._set_state(state)


def known_targets(items: Items) -> Targets:
    """The targets of `items`, which must have some."""
    if items.targets is None:
        raise InputError("The data has no target. Name its column with --target.")
    if not items.targets.known.any():
        raise InputError(f"The target {items.targets.name!r} is blank everywhere. Fill in some of its values.")
    return items.targets


def _distinct(targets: Targets) -> list[str]:
    return targets.cells.drop_nulls().unique().sort().to_list()
