"""Tiles and thumbnails, read and encoded on the shard that has the slide in its tile cache."""

from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from cbir_ray.backend.context import Backend
from cbir_ray.backend.shard import Shard
from cbir_ray.catalog.records import SlideRecord
from cbir_ray.errors import CbirError, NotFoundError
from cbir_ray.models.base import Region
from cbir_ray.models.files import File
from cbir_ray.models.pictures import TILE_SIDE, Thumbnail, ThumbnailList, Thumbnails, Tile, Upload
from cbir_ray.slides import Slide, decode_image, encode_image

_SLIDES_AT_ONCE = 4
_THREADS_PER_SLIDE = 2

_Read = tuple[Region, tuple[int, int]]
"""A region, and the size to read it at."""


def tile(backend: Backend, request: Tile, slide: str) -> File:
    """Get one JPEG tile of a slide's deep-zoom pyramid."""
    snapshot = backend.archive.snapshot()
    record = snapshot.slide(slide)
    step = 2**request.level
    span = TILE_SIDE * step
    x, y = request.column * span, request.row * span
    if x >= record.width or y >= record.height:
        raise NotFoundError(f"That tile lies outside the slide {slide!r}.")
    region = Region.of(x, y, min(span, record.width - x), min(span, record.height - y))
    size = (-(-region.width // step), -(-region.height // step))
    [data] = backend.archive.shards.ask(snapshot, record, partial(_jpegs, record, [(region, size)]))
    return File(data=data, media_type="image/jpeg")


def thumbnails(backend: Backend, request: Thumbnails) -> ThumbnailList:
    """Get small JPEGs of many regions at once.

    If a slide is gone or cannot be read, its thumbnails say why, and the others are still made.
    """
    snapshot = backend.archive.snapshot()
    cuts: defaultdict[str, list[_Read]] = defaultdict(list)
    for place in request.places:
        cuts[place.slide].append((place.region, place.region.size_within(request.size)))

    def of_slide(slide: str) -> list[Thumbnail]:
        try:
            record = snapshot.slide(slide)
            jpegs = backend.archive.shards.ask(
                snapshot, record, partial(_jpegs, record, cuts[slide])
            )
        except CbirError as error:
            return [Thumbnail(problem=str(error))] * len(cuts[slide])
        return [Thumbnail(jpeg=jpeg) for jpeg in jpegs]

    with ThreadPoolExecutor(_SLIDES_AT_ONCE) as threads:
        made = dict(zip(cuts, map(iter, threads.map(of_slide, cuts)), strict=True))
    return ThumbnailList(thumbnails=[next(made[place.slide]) for place in request.places])


def preview(backend: Backend, request: Upload) -> File:
    """Convert an image file, such as a TIFF, to a PNG that a browser can show."""
    return File(data=encode_image(decode_image(request.image), "png"), media_type="image/png")


def _jpegs(record: SlideRecord, cuts: list[_Read], shard: Shard) -> list[bytes]:
    slide = shard.slide(record)
    with ThreadPoolExecutor(_THREADS_PER_SLIDE) as threads:
        return list(threads.map(partial(_jpeg, slide), cuts))


def _jpeg(slide: Slide, cut: _Read) -> bytes:
    return encode_image(slide.read(*cut), "jpeg")
