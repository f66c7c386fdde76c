"""Several labels and numeric targets on twitch_engb, beside the same method without links.

python benchmarks/targets.py

Half of the nodes are hidden and scored, for each of three seeds. The inputs are the table's other columns, and then
also the streamers' binary features, as the words of one text column. One of those features is `partner` itself.
"""

import json
import os
import warnings
from pathlib import Path

import numpy as np
import polars as pl

import vicinal
from vicinal.evaluation.metrics import roc_auc

FOLDER = Path(os.environ["VICINAL_DATA"]) / "twitch_engb"
SEEDS = range(3)


def tables() -> tuple[pl.DataFrame, pl.DataFrame]:
    features = json.loads((FOLDER / "ENGB.json").read_text())
    nodes = pl.read_csv(FOLDER / "ENGB_target.csv").drop("id").rename({"new_id": "id"})
    words = [" ".join(f"f{index}" for index in features[str(node)]) for node in nodes["id"]]
    return nodes.with_columns(features=pl.Series(words)), pl.read_csv(FOLDER / "ENGB_edges.csv")


def filled(nodes: pl.DataFrame, edges: pl.DataFrame | None, targets: list[str], seed: int, task: str):
    """The predictions and the truth for the hidden half."""
    hidden = pl.Series(np.random.default_rng(seed).random(len(nodes)) < 0.5)
    shown = nodes.with_columns(pl.when(~hidden).then(pl.col(name)) for name in targets)
    table = vicinal.classify(shown, edges, target=targets, task=task, directed=False, random_state=seed, n_jobs=1)
    return table.filter(hidden), nodes.filter(hidden)


def labels(nodes: pl.DataFrame, edges: pl.DataFrame | None, seed: int) -> dict[str, float]:
    table, truth = filled(nodes, edges, ["mature", "partner"], seed, "labels")
    scores = {"both right": ((table["mature"] == truth["mature"]) & (table["partner"] == truth["partner"])).mean()}
    for name in ("mature", "partner"):
        scores[f"{name} accuracy"] = (table[name] == truth[name]).mean()
        scores[f"{name} AUC"] = roc_auc(truth[name].to_numpy(), table[f"p_{name}"].to_numpy())
    return scores


def numbers(nodes: pl.DataFrame, edges: pl.DataFrame | None, seed: int) -> dict[str, float]:
    table, truth = filled(nodes, edges, ["views"], seed, "regression")
    errors = (table["views"] - truth["views"]).to_numpy()
    return {
        "RMSE": np.sqrt(np.mean(errors**2)),
        "RMSE of the mean": truth["views"].std(ddof=0),
        "median error": np.median(np.abs(errors)),
        "90% intervals hold": truth["views"].is_between(table["low"], table["high"]).mean(),
    }


def main() -> None:
    warnings.simplefilter("ignore", vicinal.DataWarning)
    nodes, edges = tables()
    logs = nodes.with_columns(pl.col("views").log1p())
    cases = {
        "mature and partner": (labels, nodes.drop("features")),
        "log of views": (numbers, logs.drop("features")),
        "views": (numbers, nodes.drop("features")),
        "mature and partner, with the features": (labels, nodes),
        "log of views, with the features": (numbers, logs),
    }
    for title, (score, table) in cases.items():
        linked, alone = (pl.DataFrame([score(table, links, seed) for seed in SEEDS]) for links in (edges, None))
        print(f"{title}: with links, without, and the difference for each seed")
        for name in linked.columns:
            gaps = ", ".join(f"{gap:+.4f}" for gap in linked[name] - alone[name])
            print(f"  {name:<20}{linked[name].mean():>14.4f}{alone[name].mean():>14.4f}   {gaps}", flush=True)


if __name__ == "__main__":
    main()
