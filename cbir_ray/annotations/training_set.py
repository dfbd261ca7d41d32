"""Labelled crops as image files in a folder for each label, with a manifest."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain

from cbir_ray.annotations.files import file_names, zipped
from cbir_ray.annotations.spreadsheet import Cell, tag_columns, write_rows
from cbir_ray.catalog.records import SlideRecord
from cbir_ray.models.base import Region
from cbir_ray.models.files import File


@dataclass(frozen=True)
class LabelledCrop:
    slide: SlideRecord
    region: Region
    label: str
    author: str | None = None


def training_set(
    name: str,
    crops: Sequence[LabelledCrop],
    images: Iterable[bytes],
    suffix: str,
    left_out: str | None = None,
) -> File:
    """Zip each crop's image file as `LABEL/LABEL_SLIDE_xX_yY.SUFFIX`, with `manifest.csv`.

    The manifest names each crop's case, so that a split can keep patients apart, and its tags.
    `left_out` says which crops are lacking, and is kept as `left-out.txt`.
    """
    note = [("left-out.txt", f"{left_out}\n".encode())] if left_out else []
    return zipped(name, chain(_members(crops, images, suffix), note))


def _members(
    crops: Sequence[LabelledCrop], images: Iterable[bytes], suffix: str
) -> Iterator[tuple[str, bytes]]:
    folders = file_names(crop.label for crop in crops)
    slides = file_names(crop.slide.id for crop in crops)
    rows: dict[str, dict[str, Cell]] = {}
    for crop, image in zip(crops, images, strict=True):
        folder, region = folders[crop.label], crop.region
        stem = f"{folder}/{folder}_{slides[crop.slide.id]}_x{region.x}_y{region.y}"
        if f"{stem}.{suffix}" in rows:
            stem += f"_{region.width}x{region.height}"
        rows[f"{stem}.{suffix}"] = {
            "label": crop.label,
            "slide": crop.slide.id,
            "case": crop.slide.case,
            **region.model_dump(),
            "mpp": crop.slide.mpp,
            "author": crop.author,
            **tag_columns(crop.slide.tags),
        }
        yield f"{stem}.{suffix}", image
    yield "manifest.csv", write_rows([{"path": path, **row} for path, row in rows.items()])
