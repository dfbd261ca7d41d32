"""A hit, and a part of the library that gave none because it could not be searched."""

from cbir_ray.models.base import Model, Region


class Hit(Model):
    """A region that resembles the query."""

    id: str
    """Names this place in feedback, for as long as the slide's content stays the same."""
    slide: str
    region: Region
    score: float
    """Higher is better. Scores compare within one page."""
    surprise: float | None = None
    """How unusual so close a match is: under 3 is ordinary, and 4.5 or more is striking."""
    peer: str | None = None
    """The peer that holds the slide, if this deployment does not."""


class Missing(Model):
    """A part of the library that could not be searched."""

    reason: str
    slides: list[str] = []
    peer: str | None = None
