"""Puts the sections together. Each is a template, and a function that works out its figures."""

from collections.abc import Mapping, Sequence
from importlib.metadata import version

from jinja2 import Environment, PackageLoader, StrictUndefined

from vicinal.collective.base import NodeClassifier
from vicinal.errors import InputError
from vicinal.evaluation import review
from vicinal.evaluation.validation import Validation
from vicinal.files import PathLike, replacing
from vicinal.network import Network
from vicinal.report import curves, matrices, text
from vicinal.report.drawings import drawings
from vicinal.report.verdict import verdict
from vicinal.tables.describe import describe

_ROWS_LISTED = 15


def write_report(
    path: PathLike, model: NodeClassifier, validation: Validation, counts: Mapping[str, int], warnings: Sequence[str]
) -> None:
    """Write the report on one fit. `counts` gives the number of rows of each status."""
    network, assessment = validation.network, model.assessment_
    if assessment is None:
        raise InputError("The report needs held-out figures, which this model lacks. Train it with `vicinal classify`.")
    suspects = review.suspect_labels(validation)
    page = _templates().get_template("page.html")
    html = page.render(
        version=version("vicinal"),
        network=network,
        assessment=assessment,
        counts=counts,
        warnings=[*network.warnings, *warnings],
        verdict=verdict(validation, assessment, counts),
        confusion=matrices.confusion(assessment, network),
        calibration=curves.calibration(validation),
        kept=curves.kept(validation),
        mixing=matrices.mixing(network),
        reading=_reading(network),
        suspects=suspects,
        label_next=review.label_next(validation, _ROWS_LISTED),
        rows_listed=_ROWS_LISTED,
        drawings=drawings(model, validation, suspects),
    )
    with replacing(path) as scratch:
        scratch.write_text(html, encoding="utf-8")


def _templates() -> Environment:
    templates = Environment(
        loader=PackageLoader("vicinal.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters |= {"clip": text.clip, "compact": text.compact, "count": "{:,}".format, "percent": text.percent}
    return templates


def _reading(network: Network) -> list[list[str]]:
    """The lines of `describe` as table rows: a sentence alone, or a column's name and how it was read."""
    return [line.strip().split("  ", 1) if line.startswith("  ") else [line] for line in describe(network)]
