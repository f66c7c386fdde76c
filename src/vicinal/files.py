"""Writing a file so that it is either whole or absent."""

import os
import re
import secrets
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from vicinal.errors import InputError

PathLike = str | os.PathLike[str]


def as_path(name: PathLike) -> Path:
    """`name` with `~` expanded. A URL is refused here, since any later message would show its password."""
    if found := re.match(r"([A-Za-z][\w+]+):[/\\]", os.fspath(name)):
        raise InputError(f"A file is needed in place of the URL {found[1]}://... Check the order of the arguments.")
    return Path(os.path.expanduser(name))  # noqa: PTH111 (the method refuses a name such as ~$book.xlsx)


@contextmanager
def replacing(path: PathLike) -> Iterator[Path]:
    """Yield a scratch path that takes the place of `path` only if the block succeeds."""
    final = as_path(path)
    if final.is_char_device() or final.is_fifo():  # Such as /dev/null, which a rename would destroy.
        yield final
        return
    final = final.resolve()
    scratch = final.with_name(f".{secrets.token_hex(4)}.part{final.suffix}")
    try:
        yield scratch
        if final.exists():  # A private file stays private.
            shutil.copymode(final, scratch)
        scratch.replace(final)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror or error}. Nothing was changed there.") from error
    finally:
        scratch.unlink(missing_ok=True)


def check_outputs(outputs: Iterable[PathLike | None], inputs: Iterable[PathLike | None] = ()) -> None:
    """Refuse, before any work is done, outputs that cannot be written or that would replace another file of the run."""
    taken = {_identity(as_path(path)): "an input" for path in inputs if path is not None}
    for output in outputs:
        if output is None:
            continue
        path = as_path(output).resolve()
        if (role := taken.get(_identity(path))) and not path.is_char_device():
            raise InputError(f"{output} is also {role} of this run and would be overwritten. Choose another name.")
        if path.is_dir():
            raise InputError(f"{output} is a folder. Name a file to write.")
        if not path.parent.is_dir():
            raise InputError(f"Cannot write {output}: the folder {path.parent} does not exist. Create it first.")
        if not os.access(path if path.exists() else path.parent, os.W_OK):
            raise InputError(f"Cannot write {output}: permission denied. Choose another place.")
        taken[_identity(path)] = "another output"


def _identity(path: Path) -> object:
    """What all names of one file share, as `Nodes.csv` and `nodes.csv` are on macOS and Windows."""
    try:
        status = path.stat()
    except OSError:
        return path.resolve()
    return (status.st_dev, status.st_ino) if status.st_ino else path.resolve()
