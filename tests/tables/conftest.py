import warnings

import pytest

from vicinal import DataWarning, read_network


@pytest.fixture
def read(tmp_path):
    """Read tables given as text or bytes. Warnings are left in `Network.warnings`."""

    def saved(name, content):
        if not isinstance(content, str | bytes):
            return content
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    def read(nodes, edges=None, **options):
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", DataWarning)
            return read_network(saved("nodes.csv", nodes), saved("edges.csv", edges), **options)

    return read


@pytest.fixture
def contents():
    """Everything that a model would see of a network, as plain values."""

    def contents(network):
        ids, links = network.ids.to_list(), network.links
        columns = (*network.columns, *links.attributes)
        return {
            "ids": ids,
            "labels": [network.classes[label] if label >= 0 else None for label in network.labels],
            "links": [(ids[source], ids[target]) for source, target in zip(links.source, links.target, strict=True)],
            "weight": None if links.weight is None else links.weight.tolist(),
            "columns": {column.name.lower(): (column.kind, column.values.to_list()) for column in columns},
        }

    return contents
