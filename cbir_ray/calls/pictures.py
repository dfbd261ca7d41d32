"""Pictures for a viewer."""

from collections.abc import Iterable
from typing import Protocol

from cbir_ray import browse
from cbir_ray.calls.endpoint import Caller, Endpoint, parse
from cbir_ray.models.base import Region
from cbir_ray.models.files import File
from cbir_ray.models.pictures import Thumbnail, ThumbnailList, Thumbnails, Tile, Upload

TILE = Endpoint("GET", "/v1/slides/{slide}/tile", Tile, File, lambda: browse.pictures.tile)
THUMBNAILS = Endpoint(
    "POST", "/v1/thumbnails", Thumbnails, ThumbnailList, lambda: browse.pictures.thumbnails
)
PREVIEW = Endpoint("POST", "/v1/preview", Upload, File, lambda: browse.pictures.preview)


class Located(Protocol):
    """A hit, a label, or anything else that names a region of a slide."""

    @property
    def slide(self) -> str: ...

    @property
    def region(self) -> Region: ...


class PictureCalls(Caller):
    def tile(self, slide: str, level: int, column: int, row: int) -> File:
        """Cut a 512 px JPEG tile from the slide as it is after `level` halvings."""
        return self.call(TILE, parse(Tile, level=level, column=column, row=row), slide=slide)

    def thumbnails(self, places: Iterable[Located], *, size: int = 192) -> list[Thumbnail]:
        """Make small JPEGs of up to 100 hits or labels in one call."""
        spots = [{"slide": place.slide, "region": place.region} for place in places]
        return self.call(THUMBNAILS, parse(Thumbnails, places=spots, size=size)).thumbnails

    def preview(self, image: bytes) -> File:
        """Turn an image file into a PNG of the pixels that a query with it would see."""
        return self.call(PREVIEW, parse(Upload, image=image))
