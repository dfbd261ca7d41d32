"""An outline that a user drew, which takes the place of the tissue mask."""

from typing import TypeAlias

from cbir_ray.models.base import Model

Polygon: TypeAlias = list[list[tuple[float, float]]]
"""The x and y of each vertex of the outer ring, and then of any holes."""


class Outline(Model):
    name: str
    """The file that it came from, for messages."""
    kept: list[Polygon]
    left_out: list[Polygon]
    from_bounds: bool
    """Whether its level-0 pixels count from the scanned area's corner, as QuPath's do."""
