"""Writing a file so that it is either whole or absent."""

import os
import secrets
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from vicinal.errors import InputError

PathLike = str | os.PathLike[str]


@contextmanager
def replacing(path: PathLike) -> Iterator[Path]:
    """Yield a scratch path that takes the place of `path` only if the block succeeds."""
    final = Path(path)
    if final.is_char_device() or final.is_fifo():  # Such as /dev/null, which a rename would destroy.
        yield final
        return
    final = final.resolve()
    scratch = final.with_name(f".{secrets.token_hex(4)}.part{final.suffix}")
    try:
        yield scratch
        scratch.replace(final)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror or error}. Nothing was changed there.") from error
    finally:
        scratch.unlink(missing_ok=True)


def check_outputs(outputs: Iterable[PathLike | None], inputs: Iterable[PathLike | None] = ()) -> None:
    """Refuse, before any work is done, outputs that cannot be written or that would replace another file of the run."""
    taken = {Path(path).resolve(): "an input" for path in inputs if path is not None}
    for output in outputs:
        if output is None:
            continue
        path = Path(output).resolve()
        if path in taken:
            raise InputError(
                f"{output} is also {taken[path]} of this run and would be overwritten. Choose another name."
            )
        if path.is_dir():
            raise InputError(f"{output} is a folder. Name a file to write.")
        if not path.parent.is_dir():
            raise InputError(f"Cannot write {output}: the folder {path.parent} does not exist. Create it first.")
        if not os.access(path if path.exists() else path.parent, os.W_OK):
            raise InputError(f"Cannot write {output}: permission denied. Choose another place.")
        taken[path] = "another output"
