"""The opening of the report: how accurate, and how much the links helped, in plain words."""

from collections.abc import Mapping
from dataclasses import dataclass
from math import sqrt

import numpy as np

from vicinal.evaluation.assessment import HELD_OUT_AS, Assessment
from vicinal.evaluation.metrics import Z_95
from vicinal.evaluation.validation import Validation

_LARGE_GAIN = 0.05
_WIDE_INTERVAL = 0.2


@dataclass(frozen=True)
class Verdict:
    headline: str
    accuracy: str
    links: str
    bars: list[tuple[str, float]]
    """Held-out accuracies, the model's own last."""
    caption: str


def verdict(validation: Validation, assessment: Assessment, counts: Mapping[str, int]) -> Verdict:
    estimate, has_links = assessment.estimate, len(validation.network.links) > 0
    # Rounding must not promise a perfect answer.
    about = "Over 99%" if estimate.accuracy > 0.99 else f"About {estimate.accuracy:.0%}"
    if not validation.network.blank.any():
        headline = f"{about} of held-out labels were predicted right."
    elif counts["uncertain"]:
        headline = f"{about} would be right if every blank were filled."
    else:
        headline = f"{about} of the filled labels should be right."
    interval = f"{estimate.low:.1%} to {estimate.high:.1%}"
    accuracy = f"The expected accuracy is {estimate.accuracy:.1%}, with a 95% interval of {interval}."
    if estimate.high - estimate.low > _WIDE_INTERVAL:
        accuracy += " That is wide, so take the figure as a rough guide."
    if assessment.held_out_accuracy <= assessment.commonest:
        accuracy += " The model did no better than always guessing the commonest class."
    bars = [("Always the commonest class", assessment.commonest)]
    if has_links and assessment.without_links is not None:
        bars.append(("Without the links", assessment.without_links))
    bars.append(("With the links" if len(bars) > 1 else "This model", assessment.held_out_accuracy))
    caption = f"Accuracy on {assessment.n_held_out:,} given labels, held out {HELD_OUT_AS[assessment.scheme]}."
    return Verdict(headline, accuracy, _links_sentence(validation), bars, caption)


def _links_sentence(validation: Validation) -> str:
    network, judged = validation.network, validation.judged
    if not len(network.links):
        return "There were no links, so each row was judged by its own columns."
    if validation.without_links is None:
        return "This method does not measure how much the links helped. The default method does."
    right, right_alone = (
        (guess == network.labels)[judged] for guess in (validation.predicted, validation.without_links)
    )
    won, lost = int(np.sum(right & ~right_alone)), int(np.sum(right_alone & ~right))
    gain = (won - lost) / len(right)
    figures = f"{right.mean():.1%} were right with them and {right_alone.mean():.1%} without"
    # McNemar's test: only the rows on which the two disagree say which is better.
    if abs(won - lost) <= Z_95 * sqrt(won + lost):
        return f"The links made no clear difference: {figures}, a gap that chance could explain."
    if gain < 0:
        return f"The links did harm: {figures}."
    amount = "a lot" if gain >= _LARGE_GAIN else "a little"
    return f"The links helped {amount}: they added {100 * gain:.1f} points of accuracy."
