"""How much memory a fit will take, and keeping the largest arrays on disk."""

import os
import tempfile
from pathlib import Path

import numpy as np

from vicinal.arrays import Array
from vicinal.errors import InputError
from vicinal.network import Network

# Well under the peaks of benchmarks/scaling.py, so that only what cannot fit is refused.
_BYTES_PER_NODE, _BYTES_PER_LINK, _BYTES_PER_NODE_AND_OUTPUT = 450, 20, 50
_MAPPED_FROM_BYTES = 256 * 2**20
_CONTAINER_LIMIT = Path("/sys/fs/cgroup/memory.max")


def check_memory(network: Network) -> None:
    """Refuse, before any work, a network that this machine cannot hold."""
    per_node = _BYTES_PER_NODE + _BYTES_PER_NODE_AND_OUTPUT * max(len(network.classes), 1) + 8 * len(network.columns)
    needed, available = network.n_nodes * per_node + _BYTES_PER_LINK * len(network.links), machine_memory()
    if needed > available:
        raise InputError(
            f"{network.n_nodes:,} nodes, {len(network.links):,} links and {len(network.classes):,} classes need at "
            f"least {needed / 1e9:.1f} GB, and this machine has {available / 1e9:.1f} GB. Merge rare classes, leave "
            "out rows or columns, or use --cluster."
        )


def machine_memory() -> float:
    total = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") if hasattr(os, "sysconf") else np.inf
    limit = _CONTAINER_LIMIT.read_text().strip() if _CONTAINER_LIMIT.exists() else ""
    return float(min(total, int(limit)) if limit.isdecimal() else total)


def mapped(array: Array) -> Array:
    """A large array's copy in a temporary file without a name, which the system can drop from memory when short."""
    if array.nbytes < _MAPPED_FROM_BYTES:
        return array
    try:
        with tempfile.TemporaryFile() as file:
            array.tofile(file)  # Written, not mapped and filled, so that a full disk is an error and not a signal.
            file.flush()
            return np.asarray(np.memmap(file, array.dtype, "r+", shape=array.shape))
    except OSError:
        return array
