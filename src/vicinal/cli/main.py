"""The entry point: the list of commands, and exit codes."""

import os
import sys
import warnings
from collections.abc import Sequence
from importlib.metadata import version

from cyclopts import App, CycloptsError

from vicinal.cli.console import show_warning, tell
from vicinal.errors import DataWarning, InputError

_COMMANDS = {
    "demo": "Write an example pair of tables, classify it, and write the report.",
    "classify": "Fill in the blank labels of a node table.",
    "predict": "Label a network with a saved model.",
    "explain": "Show the neighbours and columns behind one prediction.",
    "compare": "Score every method on the same folds of your tables.",
    "graphs": "Learn from many small graphs, such as molecules.",
    "trees": "Learn from trees and acyclic graphs.",
    "sequences": "Learn from sequences.",
    "reproduce": "Run an experiment from the papers.",
}


def build_app() -> App:
    app = App(
        name="vicinal",
        help="Fill in the missing labels of a network, from a table of nodes and a table of links.",
        version=lambda: version("vicinal"),
        result_action="return_value",
    )
    for position, (name, summary) in enumerate(_COMMANDS.items()):
        app.command(f"vicinal.cli.{name}:{name}", name=name, help=summary, sort_key=position)
    return app


def main(arguments: Sequence[str] | None = None) -> int:
    """Run one command. Returns 0, or 2 for input that the user must mend, or 130 after Ctrl-C."""
    # vicinal runs BLAS serially inside its own threads, so OpenBLAS need not start any.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("default", DataWarning)
            warnings.showwarning = show_warning
            build_app()(arguments, exit_on_error=False)
    except CycloptsError:
        return 2
    except InputError as error:
        tell(f"Error: {error}")
        return 2
    except MemoryError:
        tell("Error: the machine ran out of memory. Close other programs, or use fewer rows or columns.")
        return 2
    except BrokenPipeError:  # The reader, such as `head`, has seen enough.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except KeyboardInterrupt:
        return 130
    return 0
