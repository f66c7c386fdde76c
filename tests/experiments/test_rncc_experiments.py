"""Both experiments from end to end, cut down to a few methods."""

import pytest

from vicinal.experiments import collective, protocol, red_blue
from vicinal.experiments.runner import Settings, run_experiment


def keep(monkeypatch, experiment, variants, others):
    for variant in set(protocol.VARIANTS) - set(variants):
        monkeypatch.delitem(protocol.VARIANTS, variant)
    monkeypatch.setattr(experiment, "_OTHERS", others)


def test_red_blue_needs_representations_beyond_one_link(monkeypatch, tmp_path):
    keep(monkeypatch, red_blue, ["rncc-none", "rncc-F", "rncc-FR"], ["naive-bayes"])
    settings = Settings(folder=tmp_path, quick=True, runs=1, threads=2)
    rows = run_experiment("red-blue", settings)
    score = {(row.dataset, row.method): row.accuracy for row in rows}
    assert score["R1", "rncc-none"] < 0.75
    assert score["R1", "rncc-F"] > 0.98
    for name in "R2", "R3":
        assert score[name, "rncc-FR"] > score[name, "rncc-F"] + 0.1
    not_purple = [(46 + 596) / 1000, (50 + 554) / 1000, (43 + 609) / 1000]  # The paper's blue and red nodes.
    assert [row.published for row in rows if row.method == "rncc-none"] == not_purple
    assert settings.figures == [tmp_path / "red-blue.png"]

    monkeypatch.setattr(protocol, "cross_validate", None)  # Nothing is computed again.
    assert run_experiment("red-blue", settings) == rows


@pytest.mark.usefixtures("public_data")
def test_collective_sets_ours_beside_the_published_figures(monkeypatch, tmp_path):
    keep(monkeypatch, collective, ["rncc-C"], ["naive-bayes"])
    rows = run_experiment("collective", Settings(folder=tmp_path, quick=True, threads=2))
    row = {(row.dataset, row.method): row for row in rows}
    assert {name for name, _ in row} == {"cora", "citeseer", "webkb", "terrorist-relations"}
    for name in "cora", "citeseer":
        assert row[name, "naive-bayes"].accuracy == pytest.approx(row[name, "naive-bayes"].published, abs=0.04)
    assert row["cora", "rncc-C"].accuracy > row["cora", "naive-bayes"].accuracy + 0.05
    assert row["cora", "rncc-C"].published is None
