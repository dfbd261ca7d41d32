"""What any kind of search gives back, and what a session keeps of it."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple, Protocol

from cbir_ray.backend.archive import Archive
from cbir_ray.backend.scope import Scope
from cbir_ray.catalog.records import LabelRecord, Place, Snapshot
from cbir_ray.models.hits import Hit, Missing


class Ranked(NamedTuple):
    place: Place
    slide: str
    case: str | None
    score: float
    surprise: float | None = None

    def hit(self) -> Hit:
        return Hit(
            id=self.place.id,
            slide=self.slide,
            region=self.place.region,
            score=round(self.score, 4),
            surprise=None if self.surprise is None else round(self.surprise, 1),
            peer=self.place.peer,
        )


class Ranking(NamedTuple):
    places: Iterable[Ranked]
    """Best first, each a different object."""
    missing: Sequence[Missing] = ()
    image_side: float | None = None
    """The side of the query, if that was an image of unknown scale."""


class Search(Protocol):
    """What a session keeps in memory. It can always be made again from the session's record."""

    def rank(
        self,
        archive: Archive,
        snapshot: Snapshot,
        labels: Sequence[LabelRecord],
        scope: Scope,
        top: int,
    ) -> Ranking:
        """Rank enough places that `top` are left after the scope's caps."""
