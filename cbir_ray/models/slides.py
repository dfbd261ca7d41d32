"""Slides in a library, and adding and removing them."""

from pathlib import Path
from typing import Literal

from pydantic import Field

from cbir_ray.models.base import Model, Mpp, Profile, Region, Text

S3 = "s3://"
NO_OUTLINE = "none"


def in_full(path: str | Path) -> str:
    """Spell a path so that it means the same in another process. An S3 URL already does."""
    return str(path if str(path).startswith(S3) else Path(path).expanduser().absolute())


def outline_in_full(outline: str | Path | None) -> str | None:
    return None if outline is None else NO_OUTLINE if outline == NO_OUTLINE else in_full(outline)


class SlideInfo(Model):
    """A slide in the library."""

    id: str
    case: str | None
    width: int
    height: int
    mpp: float | None
    """Microns per pixel, or null if the slide has no credible scale and is indexed in pixels."""
    bounds: Region
    """The scanned area."""
    profile: Profile
    tags: dict[str, str]
    state: Literal["ready", "indexing", "no tissue"]
    smallest: int
    """The side of the smallest indexed window, in level-0 pixels."""
    damaged_tiles: int
    """Tiles found that cannot be decoded. They are drawn from a finer level, or left as glass."""


class SlideList(Model):
    slides: list[SlideInfo]


class Crop(Region):
    """A request for a region's pixels."""

    size: int | None = Field(default=None, ge=1, le=4096)
    """Reduce the picture so that its longer side is at most this."""
    format: Literal["png", "jpeg"] = "png"


class MaskPicture(Model):
    """A request for a picture of what was indexed."""

    overlay: bool = False
    """Draw the slide itself, shaded outside the mask, in place of white on black."""


class Indexing(Model):
    """A request to add slides, or to bring them up to date."""

    paths: list[str] = Field(min_length=1)
    """Slides, folders of slides, or CSV manifests, as paths or `s3://` URLs."""
    profile: Profile | None = None
    """`tissue` for new slides unless given; a slide that is already indexed keeps its own."""
    mpp: Mpp | None = None
    """Microns per pixel, in place of what the files say. A manifest's `mpp` comes first."""
    smallest: float | None = Field(default=None, gt=0)
    """The smallest window to index: in µm, or in pixels for a slide with no scale."""
    outline: Text | None = None
    """What to index in place of the tissue mask: one slide's GeoJSON or XML file, or a folder of
    files named after their slides. `none` restores the mask. A manifest's `outline` comes first."""
    encoder: Text | None = None
    """A library that has another encodes all its slides again with this one, and keeps its
    labels."""


class Failure(Model):
    path: str
    cause: Literal["missing", "unsupported", "damaged", "refused"]
    message: str


class IndexReport(Model):
    """What indexing did."""

    indexed: list[str] = []
    unchanged: list[str] = []
    no_tissue: list[str] = []
    """Those among `indexed` in which there was nothing to search."""
    damaged_tiles: dict[str, int] = {}
    """For those among `indexed` and `unchanged` that have damaged tiles, how many were found."""
    failures: list[Failure] = []


class Removal(Model):
    """What removing a slide did."""

    slide: str
    sessions: list[str]
    """The sessions that lost an example or a label."""
    atlases: list[str]
    """The atlases that lost patches."""
