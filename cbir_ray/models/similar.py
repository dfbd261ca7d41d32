"""Asking for the slides most like a slide."""

from typing import Literal

from cbir_ray.models.base import Model, Region, Text
from cbir_ray.models.filters import Within
from cbir_ray.models.hits import Missing
from cbir_ray.models.search import Top


class Similar(Model):
    """A search for whole slides."""

    slide: Text
    top: Top = 10
    exclude: Literal["slide", "case"] = "slide"
    """Whether to leave out only the slide itself, or all of its case."""
    within: Within = {}
    vote: Text | None = None
    """A tag, such as `diagnosis`, whose values to count among the slides that are found."""


class MatchingPlaces(Model):
    """Two places that helped to make a match."""

    query: Region
    """On the slide that was asked about."""
    match: Region
    """On the slide that was found."""
    similarity: float


class SimilarSlide(Model):
    slide: str
    case: str | None
    tags: dict[str, str]
    score: float
    """Higher is better. It is at most 1."""
    places: list[MatchingPlaces]
    """The pairs of places that are most alike, best first."""


class SimilarSlides(Model):
    """The slides most like a slide, best first."""

    slides: list[SimilarSlide]
    votes: dict[str, int] = {}
    """For each value of the tag in `vote`, how many of these slides' cases have it."""
    complete: bool = True
    missing: list[Missing] = []
