"""Stereological grids, and the labels on their points."""

from datetime import datetime
from typing import Annotated, Literal

from pydantic import Field, StringConstraints

from cbir_ray import limits
from cbir_ray.models.annotations import ShapeFormat
from cbir_ray.models.base import Model, Region, Text

Unit = Literal["px", "um"]
Length = Annotated[float, Field(ge=4, le=100_000)]
TypeName = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=200)]

MAX_POINTS_PER_GRID = 50_000
MAX_TYPES = 200


class Sampling(Model):
    """A request to lay a square grid, with a random start, over the tissue of each slide."""

    slides: list[Text] = Field(min_length=1, max_length=10_000)
    step: Length | None = None
    """The distance between points: 1000 px (or 500 µm) unless given."""
    patch: Length | None = None
    """The side of the square shown round each point: 400 px (or 200 µm) unless given."""
    unit: Unit = "px"
    seed: int | None = Field(default=None, ge=0, lt=2**32)
    """The same seed gives a slide the same grid again. It is random unless given."""


class AreaFraction(Model):
    """A type's share of the tissue, estimated by counting points."""

    label: str
    points: int
    fraction: float
    error: float
    """The standard error of `fraction`."""


class GridSummary(Model):
    """A grid's settings and area fractions, without its points."""

    id: str
    slide: str
    created: datetime
    seed: int
    start: tuple[float, float]
    """Where the first point fell, tissue or not, in level-0 pixels."""
    step: float
    patch: int
    """The side of the square round each point. It and `step` are in level-0 pixels."""
    size: int
    """The number of points on tissue."""
    fractions: list[AreaFraction]
    """Each type's share of the points that have a label."""


class GridPoint(Model):
    x: float
    y: float
    region: Region
    """The patch round the point."""
    label: str | None = None
    author: str | None = None


class Grid(GridSummary):
    """One slide's grid."""

    points: list[GridPoint]


class GridList(Model):
    grids: list[GridSummary]


class GridLabels(Model):
    """Labels to put on a grid."""

    labels: dict[int, TypeName | None] = Field(max_length=limits.MAX_LABELS_PER_CALL)
    """By each point's position in the grid, from 0. Null takes a label back."""


class GridExport(Model):
    """A request to write grids for labelling elsewhere, with the labels that they already have."""

    grids: list[Text] = Field(min_length=1, max_length=10_000)
    format: ShapeFormat
    types: list[TypeName] = Field(default=[], max_length=MAX_TYPES)
    """For ImageScope: the names of empty layers to draw in."""
