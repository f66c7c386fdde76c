"""Mean score against total CPU time, from the lines that `peers.py` prints and `score.py --record` writes.

python benchmarks/suite/plot.py RESULTS.jsonl PICTURE.png
"""

import sys

import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullLocator

NAMES = {"gnn_tuned": "tuned GNN", "correct_smooth": "Correct & Smooth", "lightgbm": "LightGBM"}

results = pd.read_json(sys.argv[1], lines=True).groupby(["method", "problem"])[["score", "cpu_s"]].mean()
totals = results.groupby("method").agg({"score": "mean", "cpu_s": "sum"})
figure = Figure(figsize=(7, 4), layout="constrained")
axes = figure.add_subplot(xscale="log", xlabel="CPU seconds over the suite", ylabel="Mean score (%)")
for method, (score, seconds) in totals.iterrows():
    axes.scatter(seconds, score, color="#1f5aa6" if method.startswith("vicinal") else "#777777")
    axes.annotate(NAMES.get(method, method), (seconds, score), (0, 7), textcoords="offset points", ha="center")
axes.margins(0.15)
axes.xaxis.set(major_locator=LogLocator(subs=(1, 2, 5)), major_formatter="{x:g}", minor_locator=NullLocator())
axes.spines[["top", "right"]].set_visible(False)
figure.savefig(sys.argv[2], dpi=130)
print(totals.round(2))
