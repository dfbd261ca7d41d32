"""Finds the slide's own pyramid and scale among the images in a TIFF."""

import re
from typing import Any, TypeAlias

from defusedxml import ElementTree
from tifffile import TiffFile, TiffPage, TiffPageSeries

from cbir_ray.errors import UnsupportedError
from cbir_ray.slides.reader import credible_mpp

Planes: TypeAlias = list[Any]
"""One level: a single TIFF page, or one each for red, green and blue."""

_NOT_THE_SLIDE = re.compile(r"(label|macro|overview|thumbnail)( image)?", re.IGNORECASE)
_MICRONS_PER_TIFF_UNIT = {2: 25400.0, 3: 10000.0, 4: 1000.0, 5: 1.0}
_MICRONS_PER_UNIT = {"nm": 1e-3, "mm": 1e3, "cm": 1e4, "m": 1e6} | dict.fromkeys(
    ("µm", "μm", "um", "micron", "microns", "\\u00B5m"), 1.0
)


def pyramid(tiff: TiffFile, name: str) -> tuple[list[Planes], float | None]:
    """Return the largest image's levels, finest first, and its microns per pixel."""
    images = [series for series in tiff.series if not _is_label(series)]
    if not images:
        raise UnsupportedError(f"{name} holds only a label or an overview, and no slide.")
    main = max(images, key=lambda series: series.keyframe.imagewidth * series.keyframe.imagelength)
    levels = list(main.levels)
    if main.kind != "ome":
        # Many writers store each level as an image of its own.
        others = (level for series in images if series is not main for level in series.levels)
        levels += [level for level in others if level.keyframe.is_tiled]
    base = main.keyframe
    by_width = {
        level.keyframe.imagewidth: level
        for level in reversed(levels)
        if _shows_the_same(level.keyframe, base)
    }
    planes = [_planes(by_width[width], name) for width in sorted(by_width, reverse=True)]
    return planes, _mpp(tiff, main)


def _is_label(series: TiffPageSeries) -> bool:
    return bool(_NOT_THE_SLIDE.fullmatch(series.name or series.keyframe.description.strip()))


def _shows_the_same(page: TiffPage, base: TiffPage) -> bool:
    across, down = base.imagewidth / page.imagewidth, base.imagelength / page.imagelength
    rounding = 2 / min(page.imagewidth, page.imagelength)
    return abs(across / down - 1) <= rounding and page.dtype == base.dtype


def _planes(series: TiffPageSeries, name: str) -> Planes:
    """Return the first focal plane and time point."""
    pages_per_step = len(series)
    for axis, length in zip(series.axes, series.shape, strict=True):
        pages_per_step //= length
        if axis == "C" and length > 1 and pages_per_step:
            if length != 3 or series.keyframe.samplesperpixel != 1:
                raise UnsupportedError(
                    f"{name} has {length} channels. Only grey and RGB images can be searched."
                )
            return [series[channel * pages_per_step] for channel in range(3)]
    return [series[0]]


def _mpp(tiff: TiffFile, series: TiffPageSeries) -> float | None:
    page = series.keyframe
    if stated := re.search(r"\|MPP = (\d+[.,]?\d*)", page.description):
        return credible_mpp(float(stated[1].replace(",", ".")))
    if series.kind == "ome":
        images = ElementTree.fromstring(tiff.ome_metadata or "").findall(".//{*}Pixels")
        pixels = next((one for one in images if one.get("SizeX") == str(page.imagewidth)), None)
        if pixels is not None and pixels.get("PhysicalSizeX"):
            return credible_mpp(*(_ome_microns(pixels.attrib, axis) for axis in "XY"))
    unit = _MICRONS_PER_TIFF_UNIT.get(page.resolutionunit) or _MICRONS_PER_UNIT.get(
        (tiff.imagej_metadata or {}).get("unit", ""), 0
    )
    return credible_mpp(*(unit / pixels if pixels else None for pixels in page.resolution))


def _ome_microns(pixels: dict[str, str], axis: str) -> float:
    unit = _MICRONS_PER_UNIT.get(pixels.get(f"PhysicalSize{axis}Unit", "µm"), 0)
    return float(pixels.get(f"PhysicalSize{axis}", 0)) * unit
