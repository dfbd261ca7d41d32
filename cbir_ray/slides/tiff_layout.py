"""Finds the slide's own pyramid and scale among the images in a TIFF."""

import re
from dataclasses import dataclass
from typing import Any, TypeAlias

from defusedxml import ElementTree
from tifffile import COMPRESSION, PHOTOMETRIC, TIFF, TiffFile, TiffPage, TiffPageSeries

from cbir_ray.errors import UnsupportedError
from cbir_ray.slides.reader import Level, is_associated_image
from cbir_ray.slides.scale import credible_mpp, in_pyramid, microns_per

Planes: TypeAlias = list[Any]
"""One level: a single TIFF page, or one each for red, green and blue."""

JPEG_2000 = {
    COMPRESSION.APERIO_JP2000_YCBC,
    COMPRESSION.APERIO_JP2000_RGB,
    COMPRESSION.JPEG_2000_LOSSY,
    COMPRESSION.JPEG2000,
}
# These give back the samples that went in, so they cannot change what a colour tag means.
_LOSSLESS = {
    *(COMPRESSION.NONE, COMPRESSION.PACKBITS, COMPRESSION.LZW, COMPRESSION.LZMA),
    *(COMPRESSION.DEFLATE, COMPRESSION.ADOBE_DEFLATE, COMPRESSION.ZSTD, COMPRESSION.PNG),
}
_GREY_OR_RGB = {
    *_LOSSLESS,
    *JPEG_2000,
    *(COMPRESSION.JPEG, COMPRESSION.WEBP, COMPRESSION.JPEGXL, COMPRESSION.JPEGXR),
    *(COMPRESSION.JPEGXR_NDPI, COMPRESSION.LERC),
}
PROVEN: dict[int, set[COMPRESSION]] = {
    PHOTOMETRIC.RGB: _GREY_OR_RGB,
    PHOTOMETRIC.MINISBLACK: _GREY_OR_RGB - {COMPRESSION.WEBP},
    PHOTOMETRIC.YCBCR: {COMPRESSION.JPEG, *JPEG_2000},
    PHOTOMETRIC.MINISWHITE: _LOSSLESS,
    PHOTOMETRIC.PALETTE: _LOSSLESS,
    PHOTOMETRIC.SEPARATED: _LOSSLESS,
}
"""The compressions that our reader takes in each colour space. A test reads every pair."""

_MICRONS_PER_TIFF_UNIT = {2: 25400.0, 3: 10000.0, 4: 1000.0, 5: 1.0}
_APERIO_MPP = re.compile(r"\|\s*MPP\s*=\s*\+?(\d*[.,]?\d+(?:\.?[eE][+-]?\d+)?)")


@dataclass(frozen=True)
class Pyramid:
    """The largest image in a TIFF."""

    levels: list[Planes]
    """Finest first."""
    mpp: float | None
    is_aperio: bool
    is_first_page: bool
    """Whether it is all in the file's first page, which is what OpenSlide and Pillow show."""

    @property
    def base(self) -> TiffPage:
        page: TiffPage = self.levels[0][0].keyframe
        return page

    @property
    def is_proven(self) -> bool:
        """Whether our own reader is tested on the way that every level is stored."""
        return all(_is_proven(planes[0].keyframe) for planes in self.levels)


def find_pyramid(tiff: TiffFile, name: str) -> Pyramid:
    first = tiff.pages.first
    if first.description.startswith("Aperio") and first.is_tiled and not tiff.is_ome:
        # As in OpenSlide, every tiled page is a level, wherever it lies and however it is marked.
        # The thumbnail, the label and the macro image are in strips.
        pages = [page.aspage() for page in tiff.pages]
        levels = [[page] for page in pages if page.is_tiled and not _is_aperio_label(page)]
        return Pyramid(_reductions(levels), _mpp(tiff, first), is_aperio=True, is_first_page=True)
    images = [series for series in tiff.series if not _is_label(series)]
    if not images:
        raise UnsupportedError(f"{name} holds only a label or an overview, and no slide.")
    main = max(images, key=lambda series: series.keyframe.imagewidth * series.keyframe.imagelength)
    levels = [_planes(level, name) for level in main.levels]
    if main.kind != "ome":
        # Many writers store each level as an image of its own.
        others = (level for series in images if series is not main for level in series.levels)
        levels += [_planes(level, name) for level in others if level.keyframe.is_tiled]
    return Pyramid(
        _reductions(levels),
        _mpp(tiff, main.keyframe),
        is_aperio=first.description.startswith("Aperio"),
        is_first_page=[page.offset for page in levels[0]] == [first.offset],
    )


def _is_proven(page: TiffPage) -> bool:
    if page.photometric == PHOTOMETRIC.YCBCR and (page.shaped[-1], page.bitspersample) != (3, 8):
        return False
    kinds = "buif" if page.samplesperpixel == 1 else "uif"
    return (
        page.compression in PROVEN.get(page.photometric, ())
        and page.compression in TIFF.DECOMPRESSORS
        and page.samplesperpixel <= 4
        and page.imagedepth == 1
        and page.dtype is not None
        and page.dtype.kind in kinds
    )


def _is_label(series: TiffPageSeries) -> bool:
    return is_associated_image(series.name or series.keyframe.description)


def _is_aperio_label(page: TiffPage) -> bool:
    return page.index != 0 and bool(re.search(r"^(label|macro)\b", page.description, re.MULTILINE))


def _reductions(images: list[Planes]) -> list[Planes]:
    """Keep the first image, and one of each smaller size that shows the same area."""
    base = images[0][0].keyframe
    by_width: dict[int, Planes] = {}
    for planes in images:
        page = planes[0].keyframe
        fits = page.imagewidth <= base.imagewidth and in_pyramid(_extent(page), _extent(base))
        if fits and page.dtype == base.dtype:
            by_width.setdefault(page.imagewidth, planes)
    return [by_width[width] for width in sorted(by_width, reverse=True)]


def _extent(page: TiffPage) -> Level:
    size = page.imagewidth, page.imagelength
    return Level(size, size)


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


def _mpp(tiff: TiffFile, page: TiffPage) -> float | None:
    if stated := _APERIO_MPP.search(page.description):
        return credible_mpp(float(stated[1].replace(",", ".")))
    if tiff.is_ome:
        images = ElementTree.fromstring(tiff.ome_metadata or "").findall(".//{*}Pixels")
        pixels = next((one for one in images if one.get("SizeX") == str(page.imagewidth)), None)
        if pixels is not None and pixels.get("PhysicalSizeX"):
            return credible_mpp(*(_ome_microns(pixels.attrib, axis) for axis in "XY"))
    unit = _MICRONS_PER_TIFF_UNIT.get(page.resolutionunit) or microns_per(
        str((tiff.imagej_metadata or {}).get("unit", ""))
    )
    return credible_mpp(*(unit / pixels if pixels else None for pixels in page.resolution))


def _ome_microns(pixels: dict[str, str], axis: str) -> float:
    unit = microns_per(pixels.get(f"PhysicalSize{axis}Unit", "µm"))
    return float(pixels.get(f"PhysicalSize{axis}", 0)) * unit
