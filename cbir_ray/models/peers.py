"""What deployments send each other."""

from pydantic import Field

from cbir_ray import limits
from cbir_ray.models.base import Model, Mpp, Profile, Text
from cbir_ray.models.filters import Term, Within
from cbir_ray.models.hits import Missing
from cbir_ray.models.search import Kind, Query, Top

MAX_PLACES = 500
"""The most places that one list in a request may hold."""


class Described(Model):
    """A place's descriptor as raw encoder features, before any library's own whitening.

    Those mean the same to every deployment that has the same encoder.
    """

    profile: Profile
    rings: bytes = Field(repr=False)
    """Rings × values, as little-endian 32-bit floats."""
    width: float = Field(ge=1, le=2**31)
    height: float = Field(ge=1, le=2**31)
    mpp: Mpp | None
    concentric: float = Field(ge=-1, le=2)
    """The share of the variance inside the place that its rings explain."""


class PeerSearch(Model):
    """A search of this deployment's own slides. It is never passed on."""

    encoder: Text
    examples: list[Described] = Field(min_length=1, max_length=limits.MAX_EXAMPLES + 1)
    leeway: float = Field(ge=1, le=10)
    kind: Kind | None = None
    """How many times larger or smaller than the examples a hit may be."""
    right: list[Described] = Field(default=[], max_length=MAX_PLACES)
    wrong: list[Described] = Field(default=[], max_length=MAX_PLACES)
    taken: list[Text] = Field(default=[], max_length=limits.MAX_LABELS_PER_SESSION)
    """The ids of hits not to return again."""
    within: Within = Field(default={})
    without_cases: list[Text] = Field(default=[], max_length=limits.MAX_EXAMPLES + 1)
    """The cases to leave out, for a query that excludes its own."""
    per_slide: Top | None = None
    per_case: Top | None = None
    top: Top


class PeerPlace(Model):
    """One of a peer's hits, with the descriptor from which the asker scores it again."""

    hit: Text
    slide: str
    case: str | None
    tags: dict[str, str] = Field(default={})
    """Those of the slide's tags that the asker may be told."""
    description: Described
    score: float = 0
    """The hit's score under the peer's own model."""


class PeerPlaces(Model):
    places: list[PeerPlace]
    missing: list[Missing] = Field(default=[])
    unmatched: list[Term] = Field(default=[])
    """The values in the filter that none of the shared slides has."""


class PeerDescribe(Model):
    """A request to describe earlier hits again."""

    encoder: Text
    hits: list[Text] = Field(max_length=MAX_PLACES)


class MirrorPage(Model):
    """A page to work out for a deployment that has the same slides. No session is kept."""

    slides: Text
    """A digest of the asker's slides, with their cases and tags."""
    query: Query
    labels: dict[Text, bool] = Field(default={}, max_length=limits.MAX_LABELS_PER_SESSION)
    top: Top
    within: Within | None
