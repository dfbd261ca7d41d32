"""What the catalog knows of slides and sessions."""

import hashlib
import re
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from typing import NamedTuple, Self

from cbir_ray.errors import NotFoundError
from cbir_ray.models.base import Model, Profile, Region
from cbir_ray.models.search import Query


class SlideRecord(Model):
    """One indexed slide."""

    id: str
    path: str
    fingerprint: str
    """Identifies the content, wherever the file is."""
    stamp: str
    """The file's sizes and times, to tell cheaply that it has not changed."""
    case: str | None
    tags: dict[str, str]
    width: int
    height: int
    bounds: Region
    mpp: float | None
    profile: Profile
    given_mpp: float | None
    given_smallest: float | None
    scales: list[float]
    """For each encoded level, finest first, the level-0 pixels to one encoded pixel."""
    maps: str
    """The name of the index file with its mask and maps; new with every encoding."""
    basis: str | None
    """The name of the index file that turns its maps into encoder values; None with no tissue."""
    cells: int
    damaged_tiles: int
    space: str | None = None
    """The space that its codes are in, or None while it has none."""

    @cached_property
    def key(self) -> str:
        """Names this content under this id. Labels use it, so it outlives re-indexing."""
        return hashlib.sha256(f"{self.id}\0{self.fingerprint}".encode()).hexdigest()[:12]

    @property
    def extent(self) -> Region:
        return Region.of(0, 0, self.width, self.height)

    @property
    def cloud(self) -> bool:
        """Whether the slide may leave the premises, which only its `cloud` tag can allow."""
        return self.tags.get("cloud", "").lower() in ("yes", "true", "1")


@dataclass(frozen=True, eq=False)
class Snapshot:
    """The library's slides at one revision of the catalog."""

    revision: int
    encoder: str | None
    """None until the first slide is indexed, like `space`."""
    space: str | None
    """The name of the index file with the current whitening and quantiser."""
    slides: Mapping[str, SlideRecord]
    """By id, in the order of the ids."""

    @cached_property
    def by_key(self) -> Mapping[str, SlideRecord]:
        return {slide.key: slide for slide in self.slides.values()}

    def slide(self, name: str) -> SlideRecord:
        if name not in self.slides:
            raise NotFoundError(f"There is no slide {name!r} in the library.")
        return self.slides[name]


_HIT = re.compile(r"([0-9a-f]{12})-(\d{1,9})-(\d{1,9})-([1-9]\d{0,8})-([1-9]\d{0,8})(?:@(.+))?")


class Place(NamedTuple):
    """A region of a slide's content, here or at a peer. As text it is a hit's id."""

    key: str
    region: Region
    peer: str | None = None

    @property
    def id(self) -> str:
        name = "-".join(map(str, (self.key, *self.region.box)))
        return f"{name}@{self.peer}" if self.peer else name

    @classmethod
    def from_id(cls, hit: str) -> Self:
        if not (match := _HIT.fullmatch(hit)):
            raise NotFoundError(f"There is no hit {hit!r}: use the id from a page of hits.")
        return cls(match[1], Region.of(*map(int, match.groups()[1:5])), match[6])


class LabelRecord(NamedTuple):
    place: Place
    slide: str
    relevant: bool
    author: str | None


class SessionRecord(Model):
    """A session, without its labels."""

    id: str
    name: str | None = None
    created: datetime
    author: str | None
    query: Query
    keys: list[str | None]
    """The key of each example's slide when the query was made; None for an image."""
