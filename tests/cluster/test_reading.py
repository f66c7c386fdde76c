"""Files as users save them: a cluster reads what one process does, or refuses."""

import numpy as np
import polars as pl
import pytest
from distributed import Client

import vicinal
from vicinal.cluster.reading import read_spread
from vicinal.collective.default.links import LinkArrays
from vicinal.collective.default.relations import LinkReading
from vicinal.encoding import ColumnEncoder

N = 40
IDS = [f"{k:03}" for k in range(N)]
NODES = pl.DataFrame({"id": IDS, "size": np.arange(N) % 7 + 0.5, "label": [2, 10, 1, 2] * 5 + [None] * 20})
EDGES = pl.DataFrame({"source": IDS, "target": IDS[1:] + IDS[:1]})


def halves(first, second):
    return pl.Series([first[k % len(first)] for k in range(N // 2)] + [second[k % len(second)] for k in range(N // 2)])


@pytest.fixture(scope="module")
def client():
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "scheduler_kwargs": {"dashboard": False}}
    with Client(n_workers=2, threads_per_worker=1, processes=False, protocol="tcp://", **options) as client:
        yield client


def saved(folder, nodes, edges):
    """Text as it is, and a frame as Parquet."""
    for name, table in (("nodes", nodes), ("edges", edges)):
        (folder / name).write_text(table) if isinstance(table, str) else table.write_parquet(folder / name)
    return folder / "nodes", folder / "edges"


ALIKE = {
    "parquet": (NODES, EDGES, {}),
    "title": ("Customers in May\n\n" + NODES.write_csv(), EDGES.write_csv(), {}),
    "decimal commas": (
        NODES.with_columns(size=halves(["1,5", "2,25"], ["1.234", "2.500"])).write_csv(separator=";"),
        EDGES,
        {},
    ),
    "no headers": (
        NODES.write_csv(include_header=False),
        EDGES.with_columns(n=pl.Series(IDS[::-1])).write_csv(include_header=False),
        {"header": False, "target": "3"},
    ),
    "ignore by position": (NODES, EDGES, {"ignore": "2"}),
    "column by position": (NODES, EDGES, {"columns": {2: "category"}}),
    "attribute empty in a part": (NODES, EDGES.with_columns(fee=halves([None], ["1", "2", "5"])), {}),
    "unused attribute": (
        NODES,
        EDGES.with_columns(key=halves([str(k) for k in range(20)], [f"x{k}" for k in IDS])),
        {},
    ),
    "type in one part": (NODES, EDGES.with_columns(type=pl.Series(["a"] * 30 + ["b"] * 9 + ["a"])), {}),
    "undirected part": (NODES, EDGES.with_columns(Type=halves(["Undirected"], ["Directed"])), {}),
    "part without links": (NODES, EDGES[25:35], {}),
}


@pytest.mark.parametrize(("nodes", "edges", "options"), ALIKE.values(), ids=ALIKE)
def test_a_cluster_reads_what_one_process_does(client, tmp_path, nodes, edges, options):
    tables, options = saved(tmp_path, nodes, edges), dict(options)
    target = options.pop("target", "label")
    spread, alone = (
        read_spread(client, *tables, target, options),
        vicinal.read_network(*tables, target=target, **options),
    )
    network = spread.network
    assert (network.ids.to_list(), network.classes, network.class_values) == (IDS, alone.classes, alone.class_values)
    assert np.array_equal(network.labels, alone.labels)
    features = ColumnEncoder.fit(alone.columns).transform(alone.columns, n_rows=N).stacked().toarray()
    np.testing.assert_allclose(np.vstack([part.stacked().toarray() for part in spread.features.fetch()]), features)
    links = LinkArrays.stacked(spread.links.fetch())
    expected = LinkArrays.of(alone, LinkReading.fit(alone, alone.adjacency()))
    np.testing.assert_allclose(links.summaries, expected.summaries, atol=1e-5)
    for found, wanted in zip(links.relations, expected.relations, strict=True):
        np.testing.assert_allclose(found.matrix.toarray(), wanted.matrix.toarray())


REFUSED = {
    "--missing NA": (NODES.write_csv(null_value="NA"), EDGES),
    "--decimal": (NODES.with_columns(size=halves(["1.234"], ["2.500"])).write_csv(separator=";"), EDGES),
    "--task regression": (NODES.with_columns(label=np.arange(N) / 7), EDGES),
    "--id": (NODES.rename({"id": "customer"}).with_row_index("row"), EDGES),
    "--ignore edges.weight": (NODES, EDGES.with_columns(weight=halves([None], ["1", "2"]))),
}


@pytest.mark.filterwarnings("ignore::vicinal.errors.DataWarning")
@pytest.mark.parametrize("remedy", REFUSED)
def test_what_would_be_misread_is_refused(client, tmp_path, remedy):
    with pytest.raises(vicinal.InputError, match=remedy):
        read_spread(client, *saved(tmp_path, *REFUSED[remedy]), "label", {})


def test_a_database_and_a_cluster_of_no_workers_are_refused(tmp_path):
    nodes, edges = saved(tmp_path, NODES, EDGES)
    with pytest.raises(vicinal.InputError, match="is a database"):
        vicinal.classify(f"sqlite:///{tmp_path}/shop.db", edges, target="label", client="local:1")
    with pytest.raises(vicinal.InputError, match="names no cluster"):
        vicinal.classify(nodes, edges, target="label", client="local:0")


def test_a_users_file_named_from_home_is_not_taken_for_a_checkpoint(planted, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    (tmp_path / "notes").write_text("mine")
    with pytest.raises(vicinal.InputError, match="not a checkpoint"):
        vicinal.CollectiveClassifier(checkpoint="~/notes").fit(planted()[0])
    assert (tmp_path / "notes").read_text() == "mine"
