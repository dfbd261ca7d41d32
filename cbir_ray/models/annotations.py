"""Regions going to and coming from QuPath, ImageScope and spreadsheets."""

from typing import Literal

from pydantic import Field

from cbir_ray.models.base import Model, Region, Text
from cbir_ray.models.hits import Hit

ShapeFormat = Literal["geojson", "xml", "csv"]
"""QuPath GeoJSON, ImageScope XML or a table."""
ExportFormat = Literal["geojson", "xml", "csv", "png", "training"]

MAX_EXPORTED_HITS = 200_000


class Export(Model):
    """A request to write a session's hits and labels as a file."""

    format: ExportFormat
    """`png` is a contact sheet, and `training` a zip of the labelled crops with a manifest.

    GeoJSON and XML describe one slide each, so several slides come as a zip.
    """
    hits: list[Hit] = Field(default=[], max_length=MAX_EXPORTED_HITS)
    """Hits as a query, feedback or find-all returned them. They get the class `hit`."""
    labels: bool = True
    """Whether to add the session's labels, which get the classes `right` and `wrong`."""


class AnnotationFile(Model):
    """QuPath GeoJSON, ImageScope XML, or a CSV table with the columns `x` and `y`."""

    name: Text
    data: bytes = Field(repr=False)
    """The file, as base64 in JSON."""
    slide: Text | None = None
    """The slide that it was drawn on, whatever its name says. A table's rows come first."""


class Import(AnnotationFile):
    """A request to turn a file's shapes into regions."""

    fallback_slide: Text | None = None
    """The slide to use if the file names none, such as the one that is open. `slide` overrules."""
    point_size: int | None = Field(default=None, ge=8, le=100_000)
    """The side of the box round a point: twice the slide's smallest window unless given."""


class ImportedRegion(Model):
    """The box round one shape, ready to be a query or a label."""

    slide: str
    region: Region
    label: str | None
    """The class in QuPath, the layer in ImageScope."""
    name: str | None


class ImportedRegions(Model):
    regions: list[ImportedRegion]
