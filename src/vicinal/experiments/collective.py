"""Section IV-B of Monner and Reggia (2013): the RNCC and its rivals on four real networks."""

import numpy as np

from vicinal.datasets import load_citeseer, load_cora, load_terrorist_relations, load_webkb
from vicinal.datasets.linqs import WEBKB_SITES
from vicinal.evaluation.folds import Folds
from vicinal.experiments.protocol import random_folds, score_methods
from vicinal.experiments.runner import Row, Settings

# Sen et al., "Collective Classification in Network Data", AI Magazine 29(3), 2008, on random folds.
# Our copy of the RNCC paper lacks its tables I and II, so the RNCC has no figure here.
_PUBLISHED: dict[str, dict[str, float]] = {
    "naive-bayes": {"cora": 0.778, "citeseer": 0.749},
    "logistic": {"cora": 0.770, "citeseer": 0.732},
    "ica-nb": {"cora": 0.848, "citeseer": 0.768},
    "gibbs-nb": {"cora": 0.840, "citeseer": 0.768},
    "ica-lr": {"cora": 0.880, "citeseer": 0.773},
    "gibbs-lr": {"cora": 0.881, "citeseer": 0.770},
    "belief-propagation": {"cora": 0.877, "citeseer": 0.776},
    "mean-field": {"cora": 0.884, "citeseer": 0.773},
}
_OTHERS = (*_PUBLISHED, "label-propagation", "auto")


def run(settings: Settings) -> list[Row]:
    cora, citeseer, terrorists = load_cora(), load_citeseer(), load_terrorist_relations()
    site = np.repeat(np.arange(len(WEBKB_SITES)), [load_webkb(name).n_nodes for name in WEBKB_SITES])
    problems = {
        "cora": (cora, random_folds(cora, 10, settings.seed)),
        "citeseer": (citeseer, random_folds(citeseer, 10, settings.seed)),
        "webkb": (load_webkb(), Folds(site.astype(np.int32), "groups")),
        "terrorist-relations": (terrorists, random_folds(terrorists, 2, settings.seed)),
    }
    scores = score_methods(settings, problems, settings.n_runs(full=20, quick=1), _OTHERS)
    rows = []
    for (name, method), runs in scores.items():
        published = _PUBLISHED.get(method, {}).get(name)
        note = "Sen et al. 2008" if published else f"best run {max(runs):.1%}" if len(runs) > 1 else None
        rows.append(Row.of_runs(name, method, runs, published, note))
    return rows
