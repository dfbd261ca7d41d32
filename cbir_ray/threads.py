"""Spreading work over the cores. Decoders, the network and the kernels all release the GIL."""

import os
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cached_property
from typing import Any, TypeVar

T = TypeVar("T")
R = TypeVar("R")


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def in_order(function: Callable[[T], R], items: Iterable[T], threads: int) -> Generator[R]:
    """Like `map`, working only a little ahead of the reader so that memory stays bounded."""
    if threads == 1:
        yield from map(function, items)
        return
    pool = ThreadPoolExecutor(threads)
    running: deque[Future[R]] = deque()
    try:
        for item in items:
            running.append(pool.submit(function, item))
            if len(running) > 3 * threads:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)


class _OneBlasThread:
    """While any thread is inside this, matrix products and solvers use one thread each.

    Our matrices are small. On a busy machine, the threads of BLAS spend far longer waiting for one
    another than working, and their number changes the last bits of a result.
    """

    def __init__(self) -> None:
        self._lock, self._users = threading.Lock(), 0
        self._restore: Callable[[], object] = lambda: None

    @cached_property
    def _pools(self) -> Any:
        """Finding the libraries takes milliseconds, so it is done once, when NumPy's is loaded."""
        import numpy  # noqa: F401
        from threadpoolctl import ThreadpoolController

        return ThreadpoolController()

    def __enter__(self) -> None:
        with self._lock:
            if not self._users:
                self._restore = self._pools.limit(limits=1, user_api="blas").restore_original_limits
            self._users += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._users -= 1
            if not self._users:
                self._restore()


one_blas_thread = _OneBlasThread()
