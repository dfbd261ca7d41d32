"""Many regions as image files at full resolution, for downloads."""

import io
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import groupby
from typing import Literal

from cbir_ray import limits
from cbir_ray.backend.archive import Archive
from cbir_ray.backend.shard import Shard
from cbir_ray.catalog.records import SlideRecord, Snapshot
from cbir_ray.errors import TooLargeError
from cbir_ray.models.base import Region
from cbir_ray.slides import encode_image

MAX_DOWNLOAD_PIXELS = 600_000_000
"""Thirty types of a hundred of the paper's patches fit."""

_PER_CALL = 16


def image_files(
    archive: Archive,
    snapshot: Snapshot,
    places: Sequence[tuple[SlideRecord, Region]],
    kind: Literal["png", "tif"],
) -> Iterator[bytes]:
    areas = [region.width * region.height for _, region in places]
    if sum(areas) > MAX_DOWNLOAD_PIXELS or max(areas, default=0) > limits.MAX_CROP_PIXELS:
        raise TooLargeError(
            f"One download holds {MAX_DOWNLOAD_PIXELS:,} pixels, and one crop "
            f"{limits.MAX_CROP_PIXELS:,}: ask for fewer or smaller crops."
        )
    for slide, run in groupby(places, key=lambda place: place[0]):
        regions = [region for _, region in run]
        for start in range(0, len(regions), _PER_CALL):
            some = regions[start : start + _PER_CALL]
            work, pixels = (
                partial(_encoded, slide, some, kind),
                sum(r.width * r.height for r in some),
            )
            yield from archive.read_pixels(snapshot, slide, work, pixels)


def _encoded(record: SlideRecord, regions: list[Region], kind: str, shard: Shard) -> list[bytes]:
    crops = map(shard.slide(record).read, regions)
    if kind == "png":
        return [encode_image(pixels, "png") for pixels in crops]
    import tifffile

    per_centimetre = (1e4 / record.mpp,) * 2 if record.mpp else None
    files = [io.BytesIO() for _ in regions]
    for file, pixels in zip(files, crops, strict=True):
        tifffile.imwrite(
            file,
            pixels,
            photometric="rgb",
            metadata=None,
            resolution=per_centimetre,
            resolutionunit="CENTIMETER" if record.mpp else None,
        )
    return [file.getvalue() for file in files]
