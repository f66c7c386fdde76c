"""Everything that one run found, from which the table, the summary and the report are made."""

import warnings
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from vicinal.arrays import Floats, Indices, Mask, Progress
from vicinal.collective.base import NodeClassifier
from vicinal.errors import DataWarning, InputError
from vicinal.evaluation.cautions import cautions
from vicinal.evaluation.filling import STATUSES, predictions_table, statuses
from vicinal.evaluation.validation import Validation
from vicinal.network import BLANK, Network

_MOST_CLASSES_SHOWN = 12


@dataclass(frozen=True, eq=False)
class Outcome:
    model: NodeClassifier
    network: Network
    probabilities: Floats
    coverage: float | None
    min_confidence: float | None
    warnings: list[str]
    validation: Validation | None = None
    """Present if the model was trained on this network."""

    @classmethod
    def of_training(
        cls,
        model: NodeClassifier,
        network: Network,
        coverage: float | None,
        min_confidence: float | None,
        progress: Progress,
    ) -> "Outcome":
        validation = model._fit_validated(network, progress)
        found = _warned(cautions(validation, model.encoder_, model._features(network)))
        return cls(model, network, validation.probabilities, coverage, min_confidence, found, validation)

    @classmethod
    def of_saved(
        cls, model: NodeClassifier, network: Network, coverage: float | None, min_confidence: float | None
    ) -> "Outcome":
        if coverage is not None and model.assessment_ is None:
            raise InputError(
                "--coverage needs held-out figures, which this model lacks. Save it with `vicinal classify`."
            )
        found = []
        if (unknown := network.known & (model._labels(network) == BLANK)).any():
            found.append(
                f"{unknown.sum():,} given labels are of classes that the model never saw, such as "
                f"{network.classes[network.labels[unknown][0]]!r}. They are kept, but tell it nothing."
            )
        return cls(model, network, model.predict_proba(network), coverage, min_confidence, _warned(found))

    @cached_property
    def chosen(self) -> Indices:
        """The position in the model's classes of each node's given or predicted label."""
        return np.where(self.network.known, self.model._labels(self.network), self.model._decide(self.probabilities))

    @cached_property
    def status(self) -> Indices:
        network = self.network
        has_columns = np.full(network.n_nodes, network.matrix is not None)
        used = {name.casefold() for name in self.model.encoder_.kinds}
        for column in network.columns:
            if column.name.casefold() in used and not has_columns.all():
                has_columns |= column.values.is_not_null().to_numpy()
        confidence = self.probabilities[np.arange(network.n_nodes), self.chosen]
        return statuses(network, confidence, has_columns, self.min_confidence)

    @cached_property
    def label_sets(self) -> Mask | None:
        if self.coverage is None or self.model.assessment_ is None:
            return None
        return self.model.assessment_.label_sets(self.probabilities, self.coverage)

    def table(self) -> pl.DataFrame:
        classes = [str(name) for name in self.model.classes_]
        return predictions_table(self.network, classes, self.probabilities, self.chosen, self.status, self.label_sets)

    def embeddings(self) -> pl.DataFrame:
        values = self.model.transform(self.network)  # type: ignore[attr-defined]
        table = pl.DataFrame(values, [f"embedding_{k}" for k in range(values.shape[1])], orient="row")
        return table.insert_column(0, self.network.ids.alias(self.network.id_name)).head(self.network.n_rows)

    def counts(self) -> dict[str, int]:
        return dict(
            zip(
                STATUSES, np.bincount(self.status[: self.network.n_rows], minlength=len(STATUSES)).tolist(), strict=True
            )
        )

    def summary(self) -> list[str]:
        """What was filled and how far to trust it, in a few lines."""
        counts, blank, assessment = self.counts(), self.network.blank, self.model.assessment_
        filled = counts["predicted"] + counts["no_evidence"]
        lines = [f"Filled {filled:,} of {blank.sum():,} blank labels in {self.network.target_name!r}."]
        if not blank.any():
            lines = [f"{self.network.target_name!r} has no blank labels to fill."]
        if counts["no_evidence"]:
            lines.append(f"{counts['no_evidence']:,} are guesses (no_evidence): no columns, and no path to a label.")
        if self.min_confidence is not None:
            lines.append(self._doubt_sentence(self.min_confidence))
        if assessment:
            lines += assessment.sentences() if self.validation else [f"In training: {assessment.sentences()[1]}"]
        if self.label_sets is not None and blank.any():
            sizes = self.label_sets[blank].sum(axis=1)
            lines.append(
                f"Label sets hold {sizes.mean():.2f} classes on average, and {np.sum(sizes == 0):,} are empty. "
                f"{self.coverage:.0%} should hold the true class, assuming that blank rows are like the held-out ones."
            )
        if assessment and self.validation:
            rows = assessment.class_rows(self.model.classes_.tolist(), _MOST_CLASSES_SHOWN)
            width = max(len(row[0]) for row in rows)
            lines += [
                f"  {name:<{width}}  {count:>9} {recall:>8} {precision:>10}".rstrip()
                for name, count, recall, precision in rows
            ]
        return lines

    def as_json(self) -> dict[str, Any]:
        found: dict[str, Any] = {"target": self.network.target_name, "rows": self.counts()}
        if (assessment := self.model.assessment_) and self.validation:
            names = ("held_out_accuracy", "without_links", "commonest", "roc_auc", "average_precision")
            found["estimate"] = asdict(assessment.estimate)
            found |= {name: getattr(assessment, name) for name in (*names, "calibration_error", "scheme", "n_held_out")}
            found["classes"] = [
                {"class": str(name), "recall": recall, "precision": precision}
                for name, recall, precision in zip(
                    self.model.classes_, assessment.recall, assessment.precision, strict=True
                )
            ]
        return found | {"warnings": [*self.network.warnings, *self.warnings]}

    def _doubt_sentence(self, least: float) -> str:
        sentence = f"{self.counts()['uncertain']:,} stay blank (uncertain), with a confidence under {least:g}."
        if (validation := self.validation) and (kept := validation.judged & (validation.confidence >= least)).any():
            accuracy = np.mean(validation.predicted[kept] == self.network.labels[kept])
            sentence += f" Of the held-out rows that reach it, {accuracy:.1%} were right."
        return sentence


def _warned(messages: list[str]) -> list[str]:
    for message in messages:
        warnings.warn(message, DataWarning, stacklevel=4)
    return messages
