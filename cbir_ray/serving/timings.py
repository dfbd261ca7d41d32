"""How long each stage of a call takes, as histograms that processes can add up."""

import threading
import time
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TypeAlias

BOUNDS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, 60, float("inf"))

Tally: TypeAlias = Counter[tuple[str, str, float | None]]
"""By metric, label and bucket: a count. The bucket None holds the total, in microseconds."""


class Timings:
    """The times seen in one process."""

    def __init__(self) -> None:
        self._tally: Tally = Counter()
        self._lock = threading.Lock()

    def add(self, metric: str, label: str, seconds: float) -> None:
        with self._lock:
            self._tally[metric, label, BOUNDS[bisect_left(BOUNDS, seconds)]] += 1
            self._tally[metric, label, None] += round(seconds * 1e6)

    @contextmanager
    def stage(self, name: str) -> Iterator[None]:
        started = time.perf_counter()
        try:
            yield
        finally:
            self.add("stage", name, time.perf_counter() - started)

    def tally(self) -> Tally:
        with self._lock:
            return self._tally.copy()
