"""Goes on encoding when a decoder takes its process down, so that only the slide at fault fails.

The child process of a `Library` and the workers of a server both encode through this.
"""

from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

from cbir_ray.backend.batch import Batch, Encoded, Progress
from cbir_ray.errors import DamagedError


class Fault(NamedTuple):
    """Why a batch gave no result."""

    what: str
    """What became of the decoder, such as "crashed"."""
    path: str | None = None
    """The slide that it was reading, if that is known."""


Running = Mapping[int, tuple[float, str]]
"""For each batch under way, by position: the share that is done, and the slide in hand."""

Attempt = Callable[
    [Sequence[Batch], Callable[[Running], None]], Generator[tuple[int, Encoded | Fault]]
]
"""Encodes some batches, reports as it goes, and yields each one's position and outcome."""


def encode_despite_faults(
    batches: Sequence[Batch], attempt: Attempt, progress: Progress
) -> Iterator[Encoded]:
    """A batch with a fault is split and tried again, until the slide to blame stands alone."""
    total, done, slide = sum(map(_size, batches)), 0, ""

    def report(running: Running) -> None:
        nonlocal slide
        under_way = sum(share * _size(batches[at]) for at, (share, _) in running.items())
        slide = next((name for _, name in running.values() if name), slide)
        progress((done + under_way) / total, slide)

    while batches:
        again: list[Batch] = []
        with closing(attempt(batches, report)) as outcomes:
            for at, outcome in outcomes:
                batch = batches[at]
                if isinstance(outcome, Fault):
                    batch, rest = _narrowed(batch, outcome)
                    again += rest
                    outcome = _failed(batch, outcome)
                if batch.sources:
                    done += _size(batch)
                    yield outcome
        batches = again


def _narrowed(batch: Batch, fault: Fault) -> tuple[Batch, list[Batch]]:
    """Split a batch into the slide that is surely to blame, if any, and batches to try again."""
    sources = batch.sources
    blamed = [order for order in sources if order.path == fault.path or len(sources) == 1]
    others = [order for order in sources if order not in blamed]
    parts = [others] if blamed else [others[::2], others[1::2]]
    return batch._replace(sources=blamed), [batch._replace(sources=part) for part in parts if part]


def _failed(blamed: Batch, fault: Fault) -> Encoded:
    names = ", ".join(Path(order.path).name for order in blamed.sources)
    return blamed.failed(DamagedError(f"The decoder of {names} {fault.what}."))


def _size(batch: Batch) -> int:
    """Progress is counted in bytes of slide files. An empty file still counts for something."""
    return sum(order.file_bytes + 1 for order in batch.sources)
