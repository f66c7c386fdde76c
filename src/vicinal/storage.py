"""The model file: one safetensors file whose metadata is versioned JSON. Nothing in it is executed."""

import hashlib
import json
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from vicinal.arrays import Array
from vicinal.errors import InputError
from vicinal.files import PathLike, as_path, replacing

FORMAT_VERSION = 1

State = dict[str, Any]
"""Nested dicts and lists of JSON values and numeric NumPy arrays."""

_METADATA_KEY = "vicinal"
_ARRAY_MARK = "$array"


def write_model(path: PathLike, kind: str, state: State) -> None:
    arrays: dict[str, Array] = {}

    def set_aside(value: object) -> object:
        if isinstance(value, np.generic):
            return value.item()
        if not isinstance(value, np.ndarray):
            raise TypeError(f"a model file cannot hold {type(value).__name__}")
        name = str(len(arrays))
        arrays[name] = np.asarray(value, order="C")  # safetensors scrambles other layouts without an error.
        return {_ARRAY_MARK: name}

    body = json.dumps({"kind": kind, "state": state}, default=set_aside)
    # One key, because safetensors writes several in no fixed order.
    header = json.dumps({"format": FORMAT_VERSION, "sha256": _digest(body, arrays), "body": body})
    with replacing(path) as scratch:
        scratch.write_bytes(save(arrays, {_METADATA_KEY: header}))


def read_model(path: PathLike) -> tuple[str, State]:
    """Return the kind of model in the file, and its state."""
    if not as_path(path).is_file():
        raise InputError(f"{path}: no such file. A model file is written by --save.")
    try:
        with safe_open(as_path(path), framework="np") as file:
            header = json.loads(file.metadata()[_METADATA_KEY])
            arrays = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118  Not a dict.
        version = int(header["format"])
        intact = version <= FORMAT_VERSION and header["sha256"] == _digest(header["body"], arrays)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error}.") from error
    except (SafetensorError, ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
        raise damaged(path) from error
    if version > FORMAT_VERSION:
        raise InputError(
            f"{path} was saved by a newer vicinal (model format {version}; this one reads up to {FORMAT_VERSION}). "
            "Upgrade vicinal to open it."
        )
    if not intact:
        raise damaged(path)
    body = json.loads(header["body"], object_hook=lambda item: arrays.get(item.get(_ARRAY_MARK, ""), item))
    return body["kind"], body["state"]


def damaged(path: PathLike) -> InputError:
    return InputError(f"{path} is damaged, or is not a vicinal model. Copy it again, or train and save a new one.")


def _digest(body: str, arrays: dict[str, Array]) -> str:
    digest = hashlib.sha256(body.encode())
    for name in sorted(arrays):
        digest.update(f"{name} {arrays[name].dtype} {arrays[name].shape}".encode())
        digest.update(arrays[name].tobytes())
    return digest.hexdigest()
