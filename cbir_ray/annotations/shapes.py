"""The one shape that every annotation format is read into and written from."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Literal, Self

import numpy as np
from numpy.typing import ArrayLike

from cbir_ray.arrays import Bools, Doubles
from cbir_ray.models.base import Region

Kind = Literal["point", "line", "outline"]

# No slide is this many pixels wide.
_FAR = 2.0**29


@dataclass(frozen=True, eq=False)
class Annotation:
    """A point, a line or a filled outline, in level-0 pixels."""

    kind: Kind
    vertices: Doubles
    """One row of x, y for each vertex."""
    holes: tuple[Doubles, ...] = ()
    label: str | None = None
    """The class in QuPath, the layer in ImageScope."""
    name: str | None = None
    score: float | None = None
    slide: str | None = None
    notes: Mapping[str, str] = field(default_factory=dict)
    """Further facts, which are written with the shape."""

    @property
    def region(self) -> Region:
        """The smallest region that holds the shape."""
        corner = np.floor(self.vertices.min(axis=0))
        size = np.maximum(np.ceil(self.vertices.max(axis=0)) - corner, 1)
        return Region.of(*corner.tolist(), *size.tolist())

    @property
    def centre(self) -> Doubles:
        """The middle of the shape's extent."""
        return np.asarray((self.vertices.min(axis=0) + self.vertices.max(axis=0)) / 2)

    @property
    def area(self) -> float:
        if self.kind != "outline":
            return 0.0
        return max(ring_area(self.vertices) - sum(map(ring_area, self.holes)), 0.0)

    def contains(self, points: Doubles) -> Bools:
        """Say which points lie inside the outline and in none of its holes."""
        from skimage.measure import points_in_poly

        inside: Bools = points_in_poly(points, self.vertices)
        for hole in self.holes:
            inside &= ~points_in_poly(points, hole)
        return inside

    def moved(self, right: float, down: float) -> Self:
        shift = np.array([right, down])
        holes = tuple(hole + shift for hole in self.holes)
        return replace(self, vertices=self.vertices + shift, holes=holes)


def vertices_of(coordinates: ArrayLike) -> Doubles:
    """Check a list of x, y pairs from a file. A third coordinate is dropped."""
    vertices = np.array(coordinates, dtype=np.float64)
    if vertices.ndim != 2 or vertices.shape[1] < 2:
        raise ValueError("its coordinates are not pairs of numbers")
    if not (np.abs(vertices[:, :2]) < _FAR).all():
        raise ValueError("a coordinate is missing or lies beyond any slide")
    return vertices[:, :2]


def corners(x: float, y: float, width: float, height: float) -> Doubles:
    """The vertices of a rectangle, clockwise from its top left."""
    return vertices_of([(x, y), (x + width, y), (x + width, y + height), (x, y + height)])


def ellipse(x: float, y: float, width: float, height: float) -> Doubles:
    """The vertices of the ellipse that fills a rectangle."""
    turns = np.linspace(0, 2 * np.pi, 64, endpoint=False)
    circle = np.column_stack([np.cos(turns), np.sin(turns)])
    return vertices_of(np.array([x, y]) + np.array([width, height]) * (1 + circle) / 2)


def coordinate(text: str | None) -> float:
    """Read a number from XML. Windows programs write a decimal comma in some countries."""
    return float((text or "nan").replace(",", "."))


def ring_area(ring: Doubles) -> float:
    x, y = (ring - ring[0]).T
    return abs(float(x @ np.roll(y, -1) - y @ np.roll(x, -1))) / 2


def path_lengths(vertices: Doubles) -> Doubles:
    """The distance along a path from its start to each vertex."""
    steps = np.linalg.norm(np.diff(vertices, axis=0), axis=1)
    return np.concatenate([[0.0], np.cumsum(steps)])


def plain_number(value: float) -> int | float:
    """A coordinate as people write it: whole where it is whole, else to two decimals."""
    rounded = round(float(value), 2)
    return int(rounded) if rounded.is_integer() else rounded
