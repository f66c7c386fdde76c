"""The predictions table."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from vicinal.arrays import Floats, Indices, Mask
from vicinal.network import Network

STATUSES = ("given", "predicted", "uncertain", "no_evidence")
_DECIMALS = 6
_SET_SEPARATOR = "|"


def statuses(network: Network, confidence: Floats, has_columns: Mask, min_confidence: float | None) -> Indices:
    """A position in `STATUSES` for each node."""
    status = np.ones(network.n_nodes, np.int32)
    if not has_columns[network.blank].all():
        status[~has_columns & ~_reached_by_a_label(network)] = STATUSES.index("no_evidence")
    if min_confidence is not None:
        status[confidence < min_confidence] = STATUSES.index("uncertain")
    status[network.known] = STATUSES.index("given")
    return status


def predictions_table(
    network: Network,
    classes: Sequence[str],
    probabilities: Floats,
    chosen: Indices,
    status: Indices,
    label_sets: Mask | None,
) -> pl.DataFrame:
    """One row per row of the node table.

    `chosen` is the position in `classes` of the given or predicted label, or -1 if it has none.
    """
    names = pl.Series([*classes, *network.classes, None], dtype=pl.String)
    label = np.where(network.known, len(classes) + network.labels, chosen)
    label[status == STATUSES.index("uncertain")] = len(names) - 1
    rounded = probabilities.astype(float).round(_DECIMALS)
    added = {
        "status": pl.Series(STATUSES).gather(status),
        "confidence": pl.Series(np.where(chosen < 0, 0, rounded[np.arange(len(chosen)), chosen])),
    }
    if label_sets is not None:
        members = [pl.when(pl.Series(label_sets[:, k])).then(pl.lit(name)) for k, name in enumerate(classes)]
        added["label_set"] = pl.select(pl.concat_str(members, separator=_SET_SEPARATOR, ignore_nulls=True)).to_series()
    added |= {f"p_{name}": pl.Series(rounded[:, k]) for k, name in enumerate(classes)}
    columns = {network.id_name: network.ids, network.target_name: names.gather(label)}
    taken = {name.casefold() for name in columns}
    for name, values in added.items():
        while name.casefold() in taken:
            name = f"vicinal_{name}"
        columns[name] = values
    return pl.DataFrame(columns).head(network.n_rows)


def _reached_by_a_label(network: Network) -> Mask:
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    links = network.links
    pattern = coo_array((np.ones(len(links), bool), (links.source, links.target)), shape=(network.n_nodes,) * 2)
    component = connected_components(pattern.tocsr(), directed=False)[1]
    return np.isin(component, component[network.known])
