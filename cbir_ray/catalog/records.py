"""What the catalog knows of slides and sessions."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property, lru_cache
from typing import NamedTuple, Self

from pydantic import Field, TypeAdapter

from cbir_ray import limits
from cbir_ray.encoders.geometry import SMALLEST
from cbir_ray.encoders.spec import EncoderSpec, Recipe
from cbir_ray.errors import InvalidError, NotFoundError, TooLargeError
from cbir_ray.models.base import Model, Profile, Region
from cbir_ray.models.hits import Hit
from cbir_ray.models.search import Query


class SlideRecord(Model):
    """One indexed slide."""

    id: str
    key: str
    """Names this slide's content. Labels use it, so it outlives moves and re-indexing."""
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
    outline: str | None = None
    """The path of the file whose shapes were indexed in place of the tissue mask."""
    outline_digest: str | None = None
    scales: list[float]
    """For each encoded level, finest first, the level-0 pixels to one encoded pixel."""
    maps: str
    """The name of the index file with its mask and maps; new with every encoding."""
    basis: str | None
    """The name of the index file that turns its maps into encoder values; None with no tissue."""
    points: int
    """How many vectors its maps hold."""
    damaged_tiles: int
    reader_version: int
    """The version of the slide readers whose pixels its maps are known to match."""
    windows: int = 0
    space: str | None = None
    """The space that its codes are in, or None while it has none."""

    @property
    def codes(self) -> str | None:
        """The name of the index file with its windows' codes."""
        return self.space and f"codes/{self.maps.split('/')[1]}-{self.space.split('/')[1]}"

    @property
    def index_files(self) -> set[str]:
        """Every index file that searching this slide reads."""
        return {name for name in (self.maps, self.basis, self.space, self.codes) if name}

    @property
    def smallest(self) -> float:
        """The side of its smallest window, in level-0 pixels."""
        return self.scales[0] * SMALLEST

    @property
    def extent(self) -> Region:
        return Region.of(0, 0, self.width, self.height)

    @property
    def cloud(self) -> bool:
        """Whether the slide may leave the premises, which only its `cloud` tag can allow."""
        return allows_cloud(self.tags)

    def part_of(self, region: Region) -> Region:
        """The part of a region that lies on the slide: a box drawn at an edge often overhangs."""
        if max(region.width, region.height) > limits.MAX_REGION_SIDE:
            raise TooLargeError(f"A region's side is at most {limits.MAX_REGION_SIDE:,} pixels.")
        inside = region.clipped_to(self.extent)
        if inside is None:
            raise InvalidError(
                f"The region {region.box} lies off the slide {self.id!r}, which is "
                f"{self.width} × {self.height} pixels."
            )
        return inside


def allows_cloud(tags: Mapping[str, str]) -> bool:
    return tags.get("cloud", "").lower() in ("yes", "true", "1")


@dataclass(frozen=True, eq=False)
class Snapshot:
    """The library's slides at one revision of the catalog."""

    revision: int
    spec: EncoderSpec | None
    """None until the first slide is indexed."""
    slides: Mapping[str, SlideRecord]
    """By id, in the order of the ids."""

    @cached_property
    def by_key(self) -> Mapping[str, SlideRecord]:
        return {slide.key: slide for slide in self.slides.values()}

    @cached_property
    def cloud_keys(self) -> frozenset[str]:
        return frozenset(slide.key for slide in self.slides.values() if slide.cloud)

    @cached_property
    def by_case(self) -> Mapping[str | None, Sequence[SlideRecord]]:
        cases: dict[str | None, list[SlideRecord]] = {}
        for slide in self.slides.values():
            cases.setdefault(slide.case, []).append(slide)
        return cases

    @cached_property
    def spaces(self) -> Mapping[Profile, str]:
        """For each profile, the index file with the whitening and quantiser of all its codes."""
        return {slide.profile: slide.space for slide in self.slides.values() if slide.space}

    @cached_property
    def unready(self) -> Sequence[SlideRecord]:
        """The slides that are encoded but cannot be searched yet."""
        return [slide for slide in self.slides.values() if slide.basis and not slide.space]

    @property
    def encoder(self) -> str | None:
        return self.spec.name if self.spec else None

    def recipe(self, profile: Profile) -> Recipe:
        assert self.spec, "a library with slides has an encoder"
        return self.spec.recipe(profile)

    def slide(self, name: str) -> SlideRecord:
        if name not in self.slides:
            raise NotFoundError(f"There is no slide {name!r} in the library.")
        return self.slides[name]


def spec_to_json(spec: EncoderSpec) -> str:
    return TypeAdapter(EncoderSpec).dump_json(spec).decode()


@lru_cache(maxsize=4)
def spec_from_json(text: str) -> EncoderSpec:
    return TypeAdapter(EncoderSpec).validate_json(text)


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

    @property
    def holder(self) -> str:
        """Names the slide among those of all deployments."""
        return f"{self.key}@{self.peer}" if self.peer else self.key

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
    first_hits: list[Hit] = Field(default=[])
    """The start of a pixel scan's ranking, kept so that feedback never has to scan again."""
    scanned: str = ""
    """A digest of the slides that `first_hits` cover."""
