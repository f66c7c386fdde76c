import os
import signal
from contextlib import contextmanager

import numpy as np
import polars as pl
import pytest
from distributed import Client, LocalCluster

import vicinal
from vicinal.cli.main import main
from vicinal.cluster.graph import ClusterGraph
from vicinal.cluster.reading import read_spread
from vicinal.collective.default.batches import Batch
from vicinal.collective.default.graph import Graph
from vicinal.collective.default.inference import infer
from vicinal.collective.default.weights import Weights
from vicinal.compiled import Workers
from vicinal.datasets.demo import demo_tables


@contextmanager
def local_client(n_workers):
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "scheduler_kwargs": {"dashboard": False}}
    with LocalCluster(n_workers=n_workers, threads_per_worker=1, **options) as cluster, Client(cluster) as client:
        yield client


@pytest.fixture(scope="module")
def tables(tmp_path_factory):
    """Text, categories, dates, and links with direction, weight and type. The links are Parquet parts."""
    folder, (nodes, edges) = tmp_path_factory.mktemp("tables"), demo_tables()
    nodes.write_csv(folder / "nodes.csv")
    (folder / "edges").mkdir()
    for k, part in enumerate(edges.iter_slices(3000)):
        part.with_columns(type=pl.lit("early" if k < 2 else "late")).write_parquet(folder / f"edges/{k}.parquet")
    return folder / "nodes.csv", folder / "edges"


def test_four_workers_each_hold_their_share_and_compute_what_one_process_does(tables):
    with local_client(4) as client:
        spread = read_spread(client, *tables, "segment", {})
        layout, parts = spread.links.layout, (spread.links, spread.features)
        sizes = layout.each(lambda links, rows: links.adjacency.nnz + rows.dense.size + rows.sparse.nnz, *parts).fetch()
        assert max(sizes) < 0.4 * sum(sizes)
        for part, address in enumerate(layout.addresses):
            assert set(map(tuple, client.who_has([each.blocks[part] for each in parts]).values())) == {(address,)}
        assert (len(spread.network.links), spread.network.columns) == (0, ())

        network, rng = vicinal.read_network(*tables, target="segment"), np.random.default_rng(0)
        features = spread.encoder.transform(network.columns, n_rows=2000)
        alone = Graph.of(network, features, spread.reading, Workers(1))
        shared = ClusterGraph(*parts[::-1], spread.reading, Workers(1))
        values, weights = rng.random((2000, 5), np.float32), Weights.initial(Batch.of(alone), 5, rng)
        weights.output[:] = rng.normal(size=weights.output.shape)
        assert spread.reading.types == ["early", "late"]
        for compute in (
            lambda graph: graph.fetch(graph.structure),
            lambda graph: graph.fetch(graph.smooth @ graph.place(values)),
            lambda graph: graph.fetch(graph.aspects[-1].T @ graph.place(values)),
            lambda graph: graph.contacts.T @ graph.place(values),
            lambda graph: graph.region(np.arange(0, 2000, 3)).links.relations[1].attributes,
            lambda graph: infer(weights, graph, values, network.known, 2),
        ):
            np.testing.assert_allclose(compute(shared), compute(alone), atol=1e-4)


def test_the_command_gives_the_answer_of_one_process_and_an_ordinary_model(tables, tmp_path):
    flags = ["--target", "segment", "--cluster", "local:2", "--out", tmp_path / "out.csv", "--save", tmp_path / "model"]
    assert main(["classify", *map(str, [*tables, *flags])]) == 0
    filled, alone = pl.read_csv(tmp_path / "out.csv"), vicinal.classify(*tables, target="segment")
    assert filled.select("id", "status").equals(alone.select("id", "status"))
    assert (filled["segment"] == alone["segment"]).mean() > 0.995
    network = vicinal.read_network(*tables, target="segment")
    predicted = vicinal.load(tmp_path / "model").predict_proba(network)
    # Sums are rounded in another order on a cluster, which now and then moves a row across a tree's cut.
    assert np.abs(predicted - filled[:, 4:].to_numpy())[network.blank].mean() < 1e-4


def test_a_killed_worker_changes_nothing_and_a_workers_error_reaches_the_user(planted, tmp_path):
    network, tables, killed = planted(300, signal=0)[0], (tmp_path / "nodes.csv", tmp_path / "edges.txt"), []
    pl.DataFrame({"id": np.arange(300), "label": pl.Series(network.labels).replace(-1, None)}).write_csv(tables[0])
    np.savetxt(tables[1], np.column_stack([network.links.source, network.links.target]), "%d")

    def kill_one(stage, done):
        if "Filling" in stage:
            killed.append(sorted(client.nthreads())[0])
            os.kill(client.run(os.getpid, workers=killed)[killed[0]], signal.SIGKILL)

    with local_client(2) as client:
        options = {"target": "label", "effort": "quick", "client": client}
        with pytest.raises(vicinal.InputError, match="no column 'absent'"):
            vicinal.classify(*tables, ends=["absent", "other"], **options)
        filled = vicinal.classify(*tables, **options)
        assert vicinal.classify(*tables, progress=kill_one, **options).equals(filled)
        assert killed[0] not in client.nthreads()


@pytest.mark.parametrize("flags", [["--report", "r.html"], ["--method", "logistic"], ["--validate-by", "town"]])
def test_what_a_cluster_cannot_do_is_refused_before_it_starts(tables, capsys, flags):
    assert main(["classify", *map(str, tables), "--target", "segment", "--cluster", "local", *flags]) == 2
    assert "cluster" in capsys.readouterr().err
