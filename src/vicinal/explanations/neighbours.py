"""What a node's neighbours add to its prediction, one by one and in groups."""

import numpy as np
import polars as pl

from vicinal.explanations.cutout import links_of
from vicinal.explanations.trial import Removals

_ALIKE = ("label", "predicted", "relation")


def neighbour_effects(trial: Removals, n_tested: int, n_groups: int) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The effects of at most `n_tested` neighbours, and of the `n_groups` largest groups that share label and relation.

    Where there are too many neighbours to test, the effects of their groups decide which are.
    """
    neighbours = _neighbours(trial)
    groups = neighbours.group_by(_ALIKE, maintain_order=True).agg("row", n_neighbours=pl.len().cast(pl.Int64))
    groups = groups.sort("n_neighbours", descending=True, maintain_order=True).head(n_groups)
    without = {tuple(rows): trial.without_neighbours(np.array(rows)) for rows in groups["row"].to_list()}
    groups = trial.with_effects(groups, list(without.values()))
    tested = (
        neighbours if len(neighbours) <= n_tested else _most_promising(neighbours, groups, trial.measure).head(n_tested)
    )
    singly = [
        without[row,] if (row,) in without else trial.without_neighbours(np.array([row])) for row in tested["row"]
    ]
    return trial.with_effects(tested.drop("strength"), singly), groups.drop("row")


def _neighbours(trial: Removals) -> pl.DataFrame:
    network, links = trial.network, trial.network.links
    rows, others = links_of(links, trial.node)
    leaves, relation = pl.col("leaves"), pl.col("relation").drop_nulls().unique().sort().str.join(", ")
    direction = (
        pl.when(leaves.all()).then(pl.lit("out")).when(leaves.any()).then(pl.lit("both")).otherwise(pl.lit("in"))
    )
    nothing = pl.lit(None, pl.String)
    found = (
        pl.DataFrame({"row": others, "leaves": links.source[rows] == trial.node})
        .with_columns(relation=nothing if links.types is None else links.types.gather(rows).cast(pl.String))
        .group_by("row")
        .agg(relation=relation, direction=direction)
        .sort("row")
    )
    nodes, adjacency = found["row"].to_numpy(), network.adjacency()
    # A heavy link counts for more, and a neighbour that has many others for less.
    weights = adjacency[[trial.node]].toarray()[0, nodes]
    strength = np.sqrt(weights / np.diff(adjacency.indptr)[nodes].clip(1))
    strength *= trial.sureness(nodes)
    return found.select(
        "row",
        id=network.ids.gather(nodes),
        **trial.described(nodes),
        relation=nothing if links.types is None else "relation",
        direction="direction" if links.directed else nothing,
        strength=pl.Series(strength + 1e-9),
    )


def _most_promising(neighbours: pl.DataFrame, groups: pl.DataFrame, measure: str) -> pl.DataFrame:
    """Share out each group's effect by the strength of its links. An untested group counts as the average."""
    shares = groups.select(*_ALIKE, each=pl.col(measure).abs() / pl.col("n_neighbours"))
    joined = neighbours.join(shares, on=_ALIKE, how="left", nulls_equal=True, maintain_order="left")
    each = pl.col("each").fill_null(strategy="mean").fill_null(1)
    promise = each * pl.col("strength") / pl.col("strength").mean().over(_ALIKE)
    return joined.sort(promise, descending=True, maintain_order=True).drop("each")
