"""Section IV-A and figure 5 of Monner and Reggia (2013): how far through a network each kind of input can see."""

import statistics
from dataclasses import replace

from vicinal.datasets import make_red_blue
from vicinal.experiments.protocol import VARIANTS, random_folds, score_methods
from vicinal.experiments.runner import Row, Settings

_RADII = {"R1": 1, "R2": 2, "R3": 3}
_OTHERS = ("auto",)

# The paper plots its results and prints no table. These are what its text says, or follow from its class counts.
_WITHOUT_NEIGHBOURS = {"R1": 0.642, "R2": 0.604, "R3": 0.652}
_WITH_REPRESENTATIONS = {"R2": (0.95, "often over"), "R3": (0.90, "over")}


def run(settings: Settings) -> list[Row]:
    networks = {name: make_red_blue(radius, random_state=settings.seed) for name, radius in _RADII.items()}
    problems = {name: (network, random_folds(network, 10, settings.seed)) for name, network in networks.items()}
    scores = score_methods(settings, problems, settings.n_runs(full=20, quick=3), _OTHERS)

    with settings.figure("red-blue.png", size=(8, 9)) as figure:
        for axes, (name, network) in zip(figure.subplots(len(networks), sharey=True), networks.items(), strict=True):
            axes.boxplot(
                [scores[name, variant] for variant in VARIANTS], tick_labels=[v or "none" for v in VARIANTS.values()]
            )
            never_purple = (network.labels != network.classes.index("purple")).mean()
            axes.axhline(never_purple, color="grey", linestyle="--", label="never purple")
            for method in _OTHERS:
                axes.axhline(scores[name, method][0], color="tab:blue", linestyle=":", label=f"--method {method}")
            axes.set(title=f"Radius {_RADII[name]}", ylabel="Accuracy")
            axes.yaxis.set_major_formatter("{x:.0%}")
        axes.set_xlabel("Inputs from neighbours: features (F), classes (C), representations (R)")
        axes.legend(loc="lower right", bbox_to_anchor=(1, 0.08))
    return [
        replace(Row.of_runs(name, method, runs, *_published(name, method)), accuracy=statistics.median(runs))
        for (name, method), runs in scores.items()
    ]


def _published(name: str, method: str) -> tuple[float | None, str | None]:
    if method not in VARIANTS:
        return None, None
    if not VARIANTS[method]:
        return _WITHOUT_NEIGHBOURS[name], "median; the paper's is its share of nodes that are not purple"
    if name == "R1":
        return 1.0, "median; the paper says routinely perfect"
    if "R" in VARIANTS[method]:
        bound, words = _WITH_REPRESENTATIONS[name]
        return bound, f"median; the paper says {words} {bound:.0%}"
    return None, "median"
