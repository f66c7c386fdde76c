import numpy as np
import polars as pl
import pytest

from vicinal.collective.rivals.inputs import LinkEncoder
from vicinal.network import Column


def details(network):
    return LinkEncoder.fit(network.links).transform(network.links, network.adjacency()).toarray()


@pytest.mark.parametrize(
    ("directed", "expected"), [(True, [[1, 1], [1, 1], [0, 1], [1, 0]]), (False, [[1, 1], [1, 1], [1, 1], [1, 1]])]
)
def test_unweighted_links_are_one_bit_in_each_direction(make_network, directed, expected):
    network = make_network([(0, 1), (1, 0), (2, 1), (2, 1), (2, 2)], [0, 1, 2], directed=directed)
    assert details(network).tolist() == expected


def test_parallel_links_add_their_weights_and_average_their_attributes(make_network):
    kind = Column("kind", "category", pl.Series(["x", "y", "x", "y"]))
    network = make_network(
        [(0, 1), (0, 1), (1, 0), (1, 1)], [0, 1], weight=np.float32([4, 8, 4, 4]), attributes=(kind,)
    )
    np.testing.assert_allclose(details(network), [[1.5, 1, 0.5, 0.5, 1, 0], [1, 1.5, 1, 0, 0.5, 0.5]])
