"""The parts that calls run against. `Library` has them in process, and a server in actors."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Generic, NamedTuple, Protocol, TypeVar

from cbir_ray.backend.batch import Batch, Encoded, Progress
from cbir_ray.backend.peers import Peers
from cbir_ray.backend.residency import UNKNOWN, Origin
from cbir_ray.backend.shard import Shard
from cbir_ray.catalog.catalog import Catalog
from cbir_ray.catalog.records import SlideRecord, Snapshot
from cbir_ray.index.files import IndexFiles
from cbir_ray.models.hits import Missing

_QUICK_PIXELS = 2048 * 2048
"""Reading and encoding this many takes a few tenths of a second."""

T = TypeVar("T")
Work = Callable[[Shard], T]
"""Something to do where the slides are: a module-level function, or a `partial` of one."""


class Gathered(NamedTuple, Generic[T]):
    results: list[T]
    missing: list[Missing]


class Shards(Protocol):
    """Quick work on the shards, which first catch up with `snapshot` if they are behind it."""

    def ask(self, snapshot: Snapshot, slide: SlideRecord, work: Work[T]) -> T:
        """Run on the shard that holds a slide. The work carries nothing from any other slide."""

    def gather(self, snapshot: Snapshot, work: Work[T], origin: Origin = UNKNOWN) -> Gathered[T]:
        """Run once on every shard, and name the slides of those that did not answer.

        `origin` names where the data in `work` came from, which decides where it may run.
        """


class Task(NamedTuple, Generic[T]):
    """Long work. Its shard can read the pixels, masks and maps of `slides`, and holds no codes."""

    slides: Sequence[SlideRecord]
    work: Work[T]
    origin: Origin = UNKNOWN
    """Where the data in `work` came from."""

    def may_leave(self, snapshot: Snapshot) -> bool:
        read = Origin.of_keys(slide.key for slide in self.slides)
        return (self.origin | read).may_leave(snapshot)


class Workers(Protocol):
    """Long work, which never holds up the shards. Closing an iterator cancels what is left."""

    def run(self, snapshot: Snapshot, tasks: Sequence[Task[T]]) -> Iterator[tuple[int, T]]:
        """Yield each task's position and result as it finishes."""

    def encode(self, batches: Sequence[Batch], progress: Progress) -> Iterator[Encoded]:
        """Yield the outcome of `encode_batch` for each batch as it finishes."""


@dataclass(frozen=True)
class Archive:
    """The slides and the means to search them."""

    catalog: Catalog
    files: IndexFiles
    snapshot: Callable[[], Snapshot]
    """The slides as they stand; cheap, and never behind a change that a call has acknowledged."""
    shards: Shards
    workers: Workers
    peers: Peers | None = None

    def read_pixels(self, snapshot: Snapshot, slide: SlideRecord, work: Work[T], pixels: int) -> T:
        """Run work that reads about this many of one slide's pixels.

        A large read goes to a worker, since on the shard it would hold up everyone's searches.
        """
        if pixels <= _QUICK_PIXELS:
            return self.shards.ask(snapshot, slide, work)
        [(_, result)] = self.workers.run(snapshot, [Task([slide], work)])
        return result
