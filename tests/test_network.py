from types import SimpleNamespace

import networkx as nx
import numpy as np
import pytest
import scipy.sparse as sp

from vicinal import InputError, Network


def test_adjacency_agrees_with_networkx():
    graph = nx.gnm_random_graph(30, 90, seed=0, directed=True)
    nx.set_edge_attributes(graph, {edge: 1 + n for n, edge in enumerate(graph.edges)}, "weight")
    expected = nx.to_numpy_array(graph)
    graph.add_edge(3, 3, weight=9)
    network = Network.from_networkx(graph)
    assert np.array_equal(network.adjacency("out").toarray(), expected)
    assert np.array_equal(network.adjacency("in").toarray(), expected.T)
    assert np.array_equal(network.adjacency().toarray(), expected + expected.T)


def test_hiding_labels_leaves_the_original():
    network = Network.from_scipy(np.eye(3), labels=["a", "b", None])
    assert network.hiding(np.array([True, False, False])).labels.tolist() == [-1, 1, -1]
    assert network.known.tolist() == [True, True, False]


def test_from_networkx():
    graph = nx.MultiGraph()
    graph.add_node((0, 1), club="NA", age=30, id="x")
    graph.add_node("b", club="EU", age=np.float32(4.5))
    graph.add_node(" b")
    graph.add_edges_from([((0, 1), "b", {"source": "web"}), ((0, 1), "b", {"source": "post"})])
    network = Network.from_networkx(graph, target="club")
    assert network.ids.to_list() == ["(0, 1)", "b", " b"]
    assert (network.classes, network.labels.tolist()) == (("EU", "NA"), [1, 0, -1])
    assert {c.name: c.values.to_list() for c in network.columns} == {"age": [30, 4.5, None], "id": ["x", None, None]}
    assert (network.links.target.tolist(), network.links.directed) == ([1, 1], False)
    assert network.links.attributes[0].values.to_list() == ["web", "post"]
    assert len(Network.from_networkx(nx.empty_graph(2)).links) == 0


def test_from_scipy():
    symmetric = np.array([[0, 2, 0], [2, 0, 1], [0, 1, 0]], np.float32)
    network = Network.from_scipy(sp.csr_matrix(symmetric), np.eye(3), np.array([10, -1, 2]))
    assert (len(network.links), network.links.directed) == (2, False)
    assert np.array_equal(network.adjacency().toarray(), symmetric)
    assert (network.classes, network.labels.tolist()) == (("2", "10"), [1, -1, 0])
    assert (network.matrix.dtype, network.matrix.nnz) == (np.float32, 3)
    directed = Network.from_scipy(np.triu(symmetric) > 0, labels=["a", float("nan"), ""])
    assert (directed.links.directed, directed.links.weight, directed.labels.tolist()) == (True, None, [0, -1, -1])


def test_from_pyg():
    torch = pytest.importorskip("torch")
    data = pytest.importorskip("torch_geometric.data").Data(
        x=torch.eye(3).to_sparse(),
        y=torch.tensor([[0], [1], [2]]),
        edge_index=torch.tensor([[0, 1, 2, 1], [1, 0, 1, 2]]),
        edge_attr=torch.tensor([5.0, 5, 6, 6], requires_grad=True),
    )
    for known in torch.tensor([True, True, False]), [1, 0]:
        network = Network.from_pyg(data, known)
        assert (network.classes, network.labels.tolist()) == (("0", "1"), [0, 1, -1])
    assert (network.links.directed, network.links.attributes[0].values.to_list()) == (False, [5, 6])
    assert np.array_equal(network.matrix.toarray(), np.eye(3))
    data.edge_weight = torch.tensor([1.0, 2, 3, 3])
    assert Network.from_pyg(data).links.directed


def pyg_like(**fields):
    return SimpleNamespace(**{"num_nodes": 2, "edge_index": np.array([[0], [1]]), **fields})


@pytest.mark.parametrize(
    ("convert", "message"),
    [
        (lambda: Network.from_networkx(np.eye(2)), "NetworkX graph"),
        (lambda: Network.from_networkx(nx.Graph([(1, "1")])), "both '1'"),
        (lambda: Network.from_networkx(nx.karate_club_graph(), target="team"), "'team'.*'club'"),
        (lambda: Network.from_scipy(np.ones((2, 3))), "square"),
        (lambda: Network.from_scipy("edges.csv"), "matrix of numbers"),
        (lambda: Network.from_scipy(-np.eye(2)), "holds -1"),
        (lambda: Network.from_scipy(np.eye(2), [[1], [np.nan]]), "first in row 1"),
        (lambda: Network.from_scipy(np.eye(2), np.eye(3)), "3 rows"),
        (lambda: Network.from_scipy(np.eye(2), labels=np.eye(2)), "one label for each"),
        (lambda: Network.from_pyg([]), "Data object"),
        (lambda: Network.from_pyg(pyg_like(num_nodes=1)), "from 0 to 0"),
        (lambda: Network.from_pyg(pyg_like(edge_weight=[1, 2])), "1 links"),
        (lambda: Network.from_pyg(pyg_like(), known=np.ones((2, 10), bool)), "several splits"),
    ],
)
def test_refusals(convert, message):
    with pytest.raises(InputError, match=message):
        convert()
