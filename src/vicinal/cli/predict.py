"""vicinal predict"""

from pathlib import Path

from vicinal.cli.filling import Switch, deliver, introduce, limit_polars, mention
from vicinal.cli.options import TableOptions


def predict(
    model: Path,
    nodes: str,
    /,
    *edges: str,
    out: Path | None = None,
    json: Switch = False,
    coverage: float | None = None,
    min_confidence: float | None = None,
    threads: int | None = None,
    tables: TableOptions | None = None,
) -> None:
    """Label a network with a saved model.

    Parameters
    ----------
    model
        A file written by `vicinal classify --save`.
    nodes
        The table of things. Any labels that it has are used.
        Or the whole network: a GraphML, GML or GEXF file, a TOML schema, an SQLite file or a database URL.
    edges
        The table of links between them, or one table for each relation.
    out
        Write the predictions to this CSV, TSV, Parquet, xlsx, GraphML, GML or GEXF file, and not to standard output.
    json
        Print the summary as one JSON object.
    coverage
        Add label sets that hold the true class for this share of rows, such as 0.9.
        For a numeric target, the share that low and high hold, by default 0.9.
    min_confidence
        Leave rows blank whose confidence is lower, such as 0.8.
    threads
        Threads to use. By default, all cores.
    """
    limit_polars(threads)
    from vicinal.api.classifying import read_for, write_if_graph
    from vicinal.api.models import load_node_model
    from vicinal.api.tasks import apply_saved
    from vicinal.evaluation.assessment import check_share
    from vicinal.files import check_outputs
    from vicinal.tables.inputs import graph_format
    from vicinal.tables.reader import input_files

    check_outputs([out], [model, *input_files(nodes, edges)])
    check_share("--coverage", coverage)
    check_share("--min-confidence", min_confidence)
    fitted = load_node_model(model).set_params(n_jobs=threads)
    network = read_for(fitted, nodes, edges, **(tables or TableOptions()).keywords())
    introduce(network, None if graph_format(out) else out)
    outcome = apply_saved(fitted, network, coverage, min_confidence)
    deliver(outcome, write_if_graph(outcome, out), json)
    mention(out)
