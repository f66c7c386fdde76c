"""vicinal predict"""

from pathlib import Path

from vicinal.cli.filling import Switch, deliver, introduce, limit_polars, mention
from vicinal.cli.options import TableOptions


def predict(
    model: Path,
    nodes: Path,
    edges: Path | None = None,
    /,
    *,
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
    edges
        The table of links between them.
    out
        Write the predictions to this CSV, TSV, Parquet or xlsx file, and not to standard output.
    json
        Print the summary as one JSON object.
    coverage
        Add label sets that hold the true class for this share of rows, such as 0.9.
    min_confidence
        Leave rows blank whose confidence is lower, such as 0.8.
    threads
        Threads to use. By default, all cores.
    """
    limit_polars(threads)
    from vicinal.api.classifying import read_for
    from vicinal.api.models import load_node_classifier
    from vicinal.api.outcome import Outcome
    from vicinal.evaluation.assessment import check_share
    from vicinal.files import check_outputs

    check_outputs([out], [model, nodes, edges])
    check_share("--coverage", coverage)
    check_share("--min-confidence", min_confidence)
    fitted = load_node_classifier(model).set_params(n_jobs=threads)
    network = read_for(fitted, nodes, edges, **(tables or TableOptions()).keywords())
    introduce(network, out)
    deliver(Outcome.of_saved(fitted, network, coverage, min_confidence), out, json)
    mention(out)
