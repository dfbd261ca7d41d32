"""Listing slides, and cutting pictures out of them."""

from functools import partial
from typing import Literal

import cv2
import numpy as np

from cbir_ray import limits
from cbir_ray.backend.context import Backend
from cbir_ray.backend.shard import Shard
from cbir_ray.catalog.records import SlideRecord
from cbir_ray.errors import TooLargeError
from cbir_ray.models.base import Nothing, Region
from cbir_ray.models.files import File
from cbir_ray.models.slides import Crop, MaskPicture, SlideInfo, SlideList
from cbir_ray.slides import decode_image, encode_image

_MASK_SIDE = 2048
_SHADE = np.array([0.55, 0.85, 0.6], np.float32)
"""What is off the mask is tinted green, which few stains are."""


def listing(backend: Backend, request: Nothing) -> SlideList:
    """List the library's slides."""
    return SlideList(slides=[_info(slide) for slide in backend.archive.snapshot().slides.values()])


def crop(backend: Backend, request: Crop, slide: str) -> File:
    """Cut a region out of a slide. Whatever overhangs the slide is white."""
    snapshot = backend.archive.snapshot()
    record, region = snapshot.slide(slide), Region.of(*request.box)
    record.part_of(region)
    size = region.size_within(request.size)
    if size[0] * size[1] > limits.MAX_CROP_PIXELS:
        raise TooLargeError(
            f"A crop has at most {limits.MAX_CROP_PIXELS:,} pixels: ask for a smaller size."
        )
    work = partial(_cut, record=record, region=region, size=size, kind=request.format)
    data = backend.archive.read_pixels(snapshot, record, work, size[0] * size[1])
    return File(data=data, media_type=f"image/{request.format}")


def mask(backend: Backend, request: MaskPicture, slide: str) -> File:
    """Draw the part of a slide that was indexed: in white on black, or over the slide."""
    snapshot = backend.archive.snapshot()
    record = snapshot.slide(slide)
    data = backend.archive.shards.ask(snapshot, record, partial(_draw_mask, record=record))
    if request.overlay:
        whole = Crop(**record.extent.model_dump(), size=_MASK_SIDE)
        data = _shaded(crop(backend, whole, slide).data, data)
    return File(data=data, media_type="image/png")


def _info(slide: SlideRecord) -> SlideInfo:
    shared = {name: getattr(slide, name) for name in SlideInfo.model_fields if name != "state"}
    state = "ready" if slide.space else "indexing" if slide.basis else "no tissue"
    return SlideInfo.model_validate(shared | {"state": state, "smallest": round(slide.smallest)})


def _cut(
    shard: Shard,
    *,
    record: SlideRecord,
    region: Region,
    size: tuple[int, int],
    kind: Literal["png", "jpeg"],
) -> bytes:
    return encode_image(shard.slide(record).read(region, size), kind)


def _draw_mask(shard: Shard, *, record: SlideRecord) -> bytes:
    cells = shard.mask(record).cells.astype(np.uint8) * np.uint8(255)
    size = Region.of(0, 0, cells.shape[1], cells.shape[0]).size_within(_MASK_SIDE)
    grey = cv2.resize(cells, size, interpolation=cv2.INTER_AREA)
    return encode_image(np.dstack([grey] * 3).astype(np.uint8), "png")


def _shaded(picture: bytes, mask: bytes) -> bytes:
    pixels = decode_image(picture)
    kept = cv2.resize(decode_image(mask), pixels.shape[1::-1]) / np.float32(255)
    return encode_image((pixels * (kept + (1 - kept) * _SHADE)).astype(np.uint8), "png")
