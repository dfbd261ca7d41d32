"""The pictures that a viewer needs: deep-zoom tiles, pages of thumbnails, and uploads."""

from pydantic import Field

from cbir_ray.models.base import Model, Region, Text

TILE_SIDE = 512
MAX_THUMBNAILS = 100


class Tile(Model):
    """A request for one tile of a slide's pyramid: 512 px square, less at the slide's far edges."""

    level: int = Field(ge=0, le=31)
    """How many times the slide is halved, so 0 is full size."""
    column: int = Field(ge=0)
    row: int = Field(ge=0)


class Spot(Model):
    """A region of a named slide."""

    slide: Text
    region: Region


class Thumbnails(Model):
    """A request for small pictures of many regions at once."""

    places: list[Spot] = Field(max_length=MAX_THUMBNAILS)
    size: int = Field(default=192, ge=16, le=512)
    """The most that a picture's longer side may be. Nothing is enlarged."""


class Thumbnail(Model):
    """A region's picture, or the reason why there is none."""

    jpeg: bytes | None = Field(default=None, repr=False)
    """As URL-safe base64 in JSON."""
    problem: str | None = None


class ThumbnailList(Model):
    thumbnails: list[Thumbnail]
    """In the order of the request."""


class Upload(Model):
    """An image file to convert."""

    image: bytes = Field(repr=False)
    """As base64 in JSON."""
