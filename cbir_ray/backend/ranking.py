"""What any kind of search gives back, and what a session keeps of it."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple, Protocol

from cbir_ray.backend.archive import Archive
from cbir_ray.backend.scope import Scope
from cbir_ray.catalog.records import LabelRecord, Place, SlideRecord, Snapshot
from cbir_ray.models.base import Region
from cbir_ray.models.hits import Hit, Missing


class Ranked(NamedTuple):
    place: Place
    slide: str
    case: str | None
    tags: Mapping[str, str]
    score: float
    surprise: float | None = None
    source: bool = False

    @classmethod
    def on(
        cls, slide: SlideRecord, region: Region, score: float, surprise: float | None = None
    ) -> "Ranked":
        """A scored region of one of this library's slides."""
        return cls(Place(slide.key, region), slide.id, slide.case, slide.tags, score, surprise)

    def hit(self) -> Hit:
        return Hit(
            id=self.place.id,
            slide=self.slide,
            case=self.case,
            tags=dict(self.tags),
            region=self.place.region,
            score=round(self.score, 4),
            surprise=None if self.surprise is None else round(self.surprise, 1),
            source=self.source,
            peer=self.place.peer,
        )


class Scale(NamedTuple):
    """How large an uploaded picture of unknown scale turned out to be."""

    pixels: float
    """Level-0 pixels to each of the picture's, on a slide of this `mpp`."""
    mpp: float | None


class Ranking(NamedTuple):
    places: Iterable[Ranked]
    """Best first, each a different object."""
    missing: Sequence[Missing] = ()
    uncertain: Iterable[Ranked] = ()
    """The places that the model is least sure of first."""
    scale: Scale | None = None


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
