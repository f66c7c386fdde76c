"""The one wrapper round Numba, and the thread pool that runs its kernels."""

import logging
import os
import threading
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Any, Self, TypeVar, cast

import numba
import scipy.linalg  # noqa: F401  Kernels call SciPy's BLAS, which must be loaded before it can be limited.
from threadpoolctl import ThreadpoolController

from vicinal.errors import InputError

Function = TypeVar("Function", bound=Callable[..., Any])
Item = TypeVar("Item")
Result = TypeVar("Result")

_FLAGS: dict[str, Any] = {
    "nogil": True,
    # Python's check for division by zero stops loops from vectorising.
    "error_model": "numpy",
    # Everything in fastmath but the assumption that NaN and infinity never occur.
    "fastmath": {"reassoc", "contract", "arcp", "nsz"},
}


def kernel(function: Function) -> Function:
    """Compile `function` on first use, as a serial kernel that releases the GIL.

    Numba's cache notices edits to a kernel's own file only, so keep a kernel and its helpers in one file.
    """
    try:
        return cast(Function, numba.njit(cache=True, **_FLAGS)(function))
    except RuntimeError:
        _mention_missing_cache()
        return cast(Function, numba.njit(**_FLAGS)(function))


@cache
def _mention_missing_cache() -> None:
    logging.getLogger("vicinal").warning(
        "No writable folder for compiled code, so each run compiles it again. Set NUMBA_CACHE_DIR to keep it."
    )


class _SerialBlas:
    """Holds BLAS to one thread while any pool is open. The limit is process-wide, so its users are counted."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._users = 0
        self._limit: Any = None

    def acquire(self) -> None:
        with self._lock:
            if not self._users:
                self._limit = _libraries().limit(limits=1, user_api="blas")
            self._users += 1

    def release(self) -> None:
        with self._lock:
            self._users -= 1
            if not self._users:
                self._limit.restore_original_limits()


@cache
def _libraries() -> Any:
    return ThreadpoolController()


_SERIAL_BLAS = _SerialBlas()


def available_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class Workers:
    """A pool of threads for one call, inside which BLAS is serial.

    Results come back in the order of the items, so they do not depend on the number of threads as long as the
    caller cuts the work without looking at it. A task may call `map` again: the caller runs whatever no other
    thread has taken, so nested use cannot deadlock.
    """

    def __init__(self, threads: int | None = None) -> None:
        threads = None if threads == -1 else threads  # As scikit-learn spells "all cores".
        if threads is not None and threads < 1:
            raise InputError(f"The number of threads must be at least 1, not {threads}.")
        self.threads = threads or available_cores()
        self._pool: ThreadPoolExecutor | None = None
        self._abandoned = False

    def __enter__(self) -> Self:
        _SERIAL_BLAS.acquire()
        if self.threads > 1:
            self._pool = ThreadPoolExecutor(self.threads - 1, "vicinal")
        return self

    def __exit__(self, *exception: object) -> None:
        self._abandoned = exception[0] is not None
        if self._pool:
            self._pool.shutdown(cancel_futures=True)
            self._pool = None
        _SERIAL_BLAS.release()

    def map(self, function: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
        tasks = list(items)
        results: list[Any] = [None] * len(tasks)
        queue = iter(range(len(tasks)))

        def drain() -> None:
            for index in queue:
                if self._abandoned:  # Ctrl-C reached the main thread.
                    raise KeyboardInterrupt
                results[index] = function(tasks[index])

        pool = self._pool
        helpers = [pool.submit(drain) for _ in range(min(self.threads, len(tasks)) - 1)] if pool else []
        drain()
        for helper in helpers:
            if not helper.cancel():
                helper.result()
        return results
