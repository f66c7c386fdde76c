"""Reaching a cluster, or starting one on this machine."""

import logging
import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import dask
from distributed import Client, KilledWorker, LocalCluster

from vicinal.compiled import available_cores
from vicinal.errors import InputError

_SETTINGS = {
    # Labels are sent inside tasks on purpose, so that they survive the loss of a worker.
    "distributed.admin.large-graph-warning-threshold": "1TB",
    # A stolen task would drag its part's data to a second worker.
    "distributed.scheduler.work-stealing": False,
}
_WAIT_SECONDS = 60


@contextmanager
def connected(cluster: Any) -> Iterator[Client]:
    """`cluster` is a client, a scheduler's address, `local`, or `local:N` for N workers."""
    if re.fullmatch(r"\d*|local:0*", str(cluster), re.IGNORECASE):
        raise InputError(f"--cluster {cluster!r} names no cluster. Give a scheduler's address, or local:N.")
    with dask.config.set(_SETTINGS), ExitStack() as opened:
        try:
            if not isinstance(cluster, str):
                client = cluster
            elif local := re.fullmatch(r"local(?::([1-9]\d*))?", cluster, re.IGNORECASE):
                client = opened.enter_context(Client(opened.enter_context(_local(int(local[1] or available_cores())))))
            else:
                client = opened.enter_context(Client(cluster, set_as_default=False))
            client.wait_for_workers(1, _WAIT_SECONDS)
        except (OSError, ValueError) as error:
            raise InputError(
                f"Cannot reach a Dask worker through {cluster}: {error}. Give the address of a scheduler that has "
                "workers, or `local`."
            ) from error
        try:
            yield client
        except KilledWorker as error:
            raise InputError("Workers died again and again, probably for lack of memory. Add more workers.") from error


def _local(n_workers: int) -> LocalCluster:
    return LocalCluster(
        n_workers=n_workers,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address="127.0.0.1:0",
        scheduler_kwargs={"dashboard": False},
        memory_limit=0,
        silence_logs=logging.CRITICAL,
    )
