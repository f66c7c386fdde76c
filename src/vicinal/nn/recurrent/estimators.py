"""Recurrent networks that learn a class or a number for each sequence or each step, or forecast one."""

import warnings
from dataclasses import dataclass, replace
from functools import partial
from typing import ClassVar, Literal, NamedTuple, Self, cast, get_args

import numpy as np
import torch
from torch import Tensor, nn

from vicinal.arrays import Array, Floats, Mask, Progress, Sparse
from vicinal.encoding import ColumnEncoder
from vicinal.errors import DataWarning, InputError
from vicinal.network import Column
from vicinal.nn.embedding import SparseEmbedding
from vicinal.nn.pacing import suited
from vicinal.nn.recurrent import history
from vicinal.nn.recurrent.networks import LSTM, Elman, FullyRecurrent, Jordan, MemoryCells, RecurrentNetwork
from vicinal.nn.recurrent.scanner import Scanner
from vicinal.nn.recurrent.teaching import Teacher
from vicinal.nn.supervised import Forward, ItemClassifier, ItemEstimator, ItemRegressor, Lesson, known_targets
from vicinal.nn.training import part, train
from vicinal.storage import State
from vicinal.structures.items import spans
from vicinal.structures.sequences import Sequences

SequenceMethod = Literal["lstm", "elman", "jordan", "fully-recurrent", "memory-cell"]
Training = Literal["auto", "bptt", "truncated", "one-step", "rtrl"]
Direction = Literal["auto", "forward", "both"]

_NETWORKS = {"lstm": LSTM, "elman": Elman, "fully-recurrent": FullyRecurrent, "memory-cell": MemoryCells}
_ONLINE = ("truncated", "one-step", "rtrl")
_SAVED = ("ahead", "both_ways", "key_columns", "n_networks", "autoregression", "typical_change")
_LIMITS = {"n_hidden": 2048, "n_layers": 32, "n_networks": 100}
_FEWEST_TO_HOLD_OUT = 10
_MOST_DENSE_INPUTS = 200
_MOST_STEPS_FOR_SEVERAL = 50_000


class Plan(NamedTuple):
    """How one data set is to be learned."""

    ahead: int
    both_ways: bool
    in_time: bool
    """Whether to hold out later times, in place of whole sequences."""


@dataclass(kw_only=True, eq=False)
class SequenceEstimator(ItemEstimator[Sequences]):
    """docs/sequences.md describes these parameters and their automatic values, and `ItemEstimator` the others."""

    method: SequenceMethod = "lstm"
    n_hidden: int = 32
    n_layers: int = 1
    recency: float = 0.5
    training: Training = "auto"
    window: int = 20
    direction: Direction = "auto"
    ahead: int | None = None
    n_networks: int | None = None
    dropout: float = 0.0
    batch_size: int = 16
    learning_rate: float = 0.01
    validation_fraction: float = 0.2

    def plan(self, items: Sequences) -> Plan:
        """Settle what the parameters leave to the data."""
        self._check_parameters()
        targets = known_targets(items)
        kinds = {column.kind for column in items.columns if not column.set_aside}
        ahead = int(not kinds and targets.offsets is not None) if self.ahead is None else self.ahead
        if not kinds and not ahead:
            raise InputError("There is no column to learn from. Add one, or forecast the target itself with --ahead 1.")
        if self.direction == "both" and (ahead or self.training in _ONLINE):
            raise InputError("Forecasts and online training cannot read backwards. Leave out --direction both.")
        if targets.offsets is None:
            both_ways, in_time = True, False
        else:
            # Later steps are known in a string of symbols, but not in a table of days or visits.
            is_timed = items.shares_a_clock or items.key_columns.get("time", "").casefold() not in ("", "position")
            both_ways = kinds <= {"category", "text"} and not is_timed
            in_time = items.shares_a_clock and self.direction != "both" and bool(np.ptp(items.times[targets.known]))
            in_time |= bool(ahead) or len(targets.owning(targets.known)) < _FEWEST_TO_HOLD_OUT
        both_ways &= not ahead and self.training not in _ONLINE
        return Plan(ahead, both_ways if self.direction == "auto" else self.direction == "both", in_time)

    def fit(self, items: Sequences, *, validation: Sequences | None = None, progress: Progress | None = None) -> Self:
        """Learn from the targets that are known. `validation`, if given, replaces the held-out share."""
        self.ahead_, self.both_ways_, in_time = self.plan(items)
        self.key_columns_ = items.key_columns
        few_steps = items.offsets[-1] <= _MOST_STEPS_FOR_SEVERAL and self.training not in _ONLINE
        self.n_networks_ = self.n_networks or (5 if few_steps else 1)
        self.autoregression_, self.typical_change_ = np.empty(0), 1.0
        if self.ahead_ and not (history.scorable(items, self.ahead_) & known_targets(items).known).any():
            raise InputError(f"No target has another {self.ahead_:,} or more steps before it. Lower --ahead.")
        if self.ahead_ and self.task == "numbers":
            known_targets(items).require_numbers()
            self.autoregression_ = history.fit_autoregression(items, self.ahead_)
        if in_time and validation is None and self.validation_fraction:
            items, validation = self._past_and_future(items)
        return super().fit(items, validation=validation, progress=progress)

    def _past_and_future(self, items: Sequences) -> tuple[Sequences, Sequences | None]:
        """Cut before anything is fitted, so that not even a column's mean comes from the held-out future."""
        targets = known_targets(items)
        times = np.sort(items.times[targets.known & history.scorable(items, self.ahead_)])
        cut = times[min(int(len(times) * (1 - self.validation_fraction)), len(times) - 1)]
        past, future = (targets.cells.filter(rows).drop_nulls() for rows in (items.times < cut, items.times >= cut))
        if len(times) < _FEWEST_TO_HOLD_OUT or cut == times[0] or past.n_unique() < 2:
            return items, None
        if self.task == "classes" and len(new := future.filter(~future.is_in(past.implode()))):
            if len(new) == len(future):  # Nothing would be left to stop on.
                return items, None
            message = (
                f"The class {new[0]!r} occurs only at the latest times, which are held out to stop training, so it "
                "is not learned."
            )
            warnings.warn(message, DataWarning, stacklevel=3)
        return items.before(cut), replace(items, scored_from=cut)

    def _check_parameters(self) -> None:
        for name, choices in ("method", SequenceMethod), ("training", Training), ("direction", Direction):
            if getattr(self, name) not in get_args(choices):
                raise InputError(f"There is no {name} {getattr(self, name)!r}. Choose from {get_args(choices)}.")
        for name, least in {"n_hidden": 1, "n_layers": 1, "window": 1, "n_networks": 1, "ahead": 0}.items():
            if getattr(self, name) is not None and getattr(self, name) < least:
                raise InputError(f"{name} must be at least {least}, not {getattr(self, name)}.")
        for name, most in _LIMITS.items():
            if (getattr(self, name) or 0) > most:
                raise InputError(f"{name} must be at most {most:,}, not {getattr(self, name):,}.")
        if not (0 <= self.dropout < 1 and 0 <= self.validation_fraction <= 0.5):
            raise InputError("dropout must be at least 0 and below 1, and validation_fraction between 0 and 0.5.")

    def _columns(self, items: Sequences) -> list[Column]:
        return history.delayed_columns(items, self.ahead_, self.task) if self.ahead_ else list(items.columns)

    def _fit_inputs(self, items: Sequences) -> None:
        self.encoder_ = ColumnEncoder.fit(self._columns(items))
        if not self.encoder_.origins():
            raise InputError("No value occurs twice in any input column, so there is nothing to learn from.")
        if isinstance(self, ItemRegressor) and self.ahead_:
            changes = known_targets(items).numbers - history.last_values(items, self.ahead_)
            self.typical_change_ = float(np.sqrt(np.nanmean(np.square(changes)))) / self.scale_ or 1.0

    def _build(self) -> nn.Module:
        width = len(self.encoder_.origins())
        embedded = width > _MOST_DENSE_INPUTS and self.training not in _ONLINE
        sizes = self.n_hidden if embedded else width, self.n_hidden, self._n_outputs, self.n_layers

        def network() -> RecurrentNetwork:
            if self.method != "jordan":
                return cast(RecurrentNetwork, _NETWORKS[self.method](*sizes))
            fed_back = partial(torch.softmax, dim=1) if self.task == "classes" else torch.tanh
            return Jordan(*sizes, self.recency, output_activation=fed_back)

        def scanner() -> Scanner:
            embedding = SparseEmbedding(width, self.n_hidden, self.dropout) if embedded else None
            backward = network() if self.both_ways_ else None
            return Scanner(network(), backward, embedding, self.dropout, pooled=self.training not in _ONLINE)

        return nn.ModuleList(scanner() for _ in range(self.n_networks_))

    @property
    def _scanners(self) -> list[Scanner]:
        return cast(list[Scanner], list(self.module_.children()))

    def _features(self, items: Sequences) -> "Floats | Sparse":
        features = self.encoder_.transform(self._columns(items), n_rows=int(items.offsets[-1]))
        if features.width > _MOST_DENSE_INPUTS:
            return features.stacked()
        return np.hstack([features.dense, features.sparse.toarray()])

    def _last_values(self, items: Sequences) -> Tensor | None:
        """In a numeric forecast, the networks give the change from these standardised values."""
        if not (isinstance(self, ItemRegressor) and self.ahead_):
            return None
        return torch.from_numpy(np.nan_to_num((history.last_values(items, self.ahead_) - self.centre_) / self.scale_))

    def _forward(self, items: Sequences) -> Forward:
        features, last = self._features(items), self._last_values(items)

        def forward(batch: Array) -> Tensor:
            stretches = items.offsets[batch], items.offsets[batch + 1]
            outputs = torch.stack([scanner(features, *stretches, self.per_item_) for scanner in self._scanners]).mean(0)
            if last is None:
                return outputs
            return last[spans(items.offsets, batch)[0], None] + self.typical_change_ * outputs.cpu()

        return forward

    def _outputs(self, items: Sequences) -> Tensor:
        outputs = super()._outputs(items)
        if self.ahead_:  # The first steps have no history to be forecast from.
            outputs[torch.from_numpy(history.past_rows(items, self.ahead_, history.series_of(items).known) < 0)] = (
                np.nan
            )
        return outputs

    def _train(self, lesson: Lesson[Sequences], held_out: Lesson[Sequences] | None, progress: Progress | None) -> None:
        is_dealt = held_out is not None and held_out.items is lesson.items
        features = self._features(lesson.items)
        other_features = features if held_out is None or is_dealt else self._features(held_out.items)
        for index, scanner in enumerate(self._scanners):
            if is_dealt:  # Each network holds out another share, so that together they learn from everything.
                held = self._share(lesson, index)
                lesson, held_out = replace(lesson, counted=lesson.targets.known & ~held), replace(lesson, counted=held)
            teacher = Teacher(scanner, self._as_learned(lesson), features, self.training, self.window)
            examiner = held_out and Teacher(scanner, self._as_learned(held_out), other_features, "bptt", self.window)
            self.history_ = train(
                scanner,
                teacher.losses,
                teacher.stretches,
                examiner.mean_loss if examiner else None,
                suited(self._schedule(), len(teacher.stretches)),
                progress=part(progress, "Network", index, self.n_networks_),
                lengths=teacher.lengths,
            )

    def _share(self, lesson: Lesson[Sequences], index: int) -> Mask:
        targets = lesson.targets
        n_folds = min(round(1 / self.validation_fraction), len(targets.owning(targets.known)))
        folds = targets.deal(n_folds, self.task, self.random_state or 0)
        held = np.zeros(len(targets.cells), bool)
        held[targets.rows(np.flatnonzero(folds == index % n_folds))] = True
        return held & targets.known

    def _lessons(
        self, items: Sequences, validation: Sequences | None
    ) -> tuple[Lesson[Sequences], Lesson[Sequences] | None]:
        lesson, held_out = super()._lessons(items, validation)
        if validation is None and len(lesson.targets.owning(lesson.targets.known)) < _FEWEST_TO_HOLD_OUT:
            return replace(lesson, counted=lesson.targets.known), None  # Scattered steps would mix past and future.
        return lesson, held_out

    def _as_learned(self, lesson: Lesson[Sequences]) -> Lesson[Sequences]:
        if self.per_item_:
            return lesson
        last = self._last_values(lesson.items)
        answers = lesson.answers if last is None else ((lesson.answers - last) / self.typical_change_).float()
        return replace(lesson, answers=answers, counted=lesson.counted & history.scorable(lesson.items, self.ahead_))

    def _get_state(self) -> State:
        saved = {name: getattr(self, f"{name}_") for name in _SAVED}
        return super()._get_state() | saved | {"encoder": self.encoder_.state()}

    def _set_state(self, state: State) -> None:
        for name in _SAVED:
            setattr(self, f"{name}_", state[name])
        self.encoder_ = ColumnEncoder.from_state(state["encoder"])
        super()._set_state(state)


@dataclass(kw_only=True, eq=False)
class SequenceClassifier(SequenceEstimator, ItemClassifier[Sequences]):
    """Learns the class of each sequence or of each step. Its parameters are in docs/sequences.md."""

    kind: ClassVar[str] = "sequence-classifier"


@dataclass(kw_only=True, eq=False)
class SequenceRegressor(SequenceEstimator, ItemRegressor[Sequences]):
    """Learns or forecasts a number for each sequence or each step. Its parameters are in docs/sequences.md."""

    kind: ClassVar[str] = "sequence-regressor"
