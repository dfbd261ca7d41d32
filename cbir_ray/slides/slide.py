"""A slide: any region at any size, put together from a reader's tiles."""

from collections.abc import Callable
from typing import NamedTuple, Self

import cv2
import numpy as np

from cbir_ray import limits
from cbir_ray.arrays import Pixels
from cbir_ray.errors import InvalidError, about_slide
from cbir_ray.models.base import Region
from cbir_ray.slides.cache import TileCache
from cbir_ray.slides.colour import srgb_transform
from cbir_ray.slides.reader import Reader, check_pixels
from cbir_ray.slides.watch import decoding

# A level that is up to this much coarser than a read needs is still used, so that a downsample of
# 4.0003 serves a read at 4.
_NEAR = 1.05
# A read that needs more source pixels than this is reduced block by block, to bound its memory.
_PIXELS_AT_ONCE = 4608**2
_BLOCK = 2048
_TILES_PROBED = 32


class _View(NamedTuple):
    """A level as it is when its tiles are decoded `shrink` times smaller."""

    level: int
    shrink: int
    size: tuple[int, int]
    tile: tuple[int, int]
    downsample: tuple[float, float]


class Slide:
    """A whole-slide file or a plain image, in level-0 pixels. Reads are safe in threads."""

    def __init__(
        self, open_reader: Callable[[], Reader], cache: TileCache, path: str, stamp: str
    ) -> None:
        with decoding(path):
            reader = open_reader()
        self.width, self.height = reader.levels[0].size
        self.mpp = reader.mpp
        """Microns per level-0 pixel, or None where the file has no credible scale."""
        whole = Region.of(0, 0, self.width, self.height)
        self.bounds = (reader.bounds and reader.bounds.clipped_to(whole)) or whole
        """The area that was scanned."""
        self.stage_position = reader.stage_position
        """Where the scan lies on the glass. Only Hamamatsu's files state it."""
        self.changed_in = reader.changed_in
        """The last reader version in which this file's pixels changed."""
        self.stamp = stamp
        """The file's size and modification time when it was opened."""
        self.id: str | None = None
        """What a library calls it, which errors then call it too."""
        self._open_reader = open_reader
        self._reader: Reader | None = reader
        self._views = _views_of(reader)
        self._to_srgb = srgb_transform(reader.icc_profile) if reader.icc_profile else None
        self._cache = cache
        self._path = path
        self._damaged: set[tuple[int, int, int]] = set()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Release the file. Reads in progress finish, and each later read opens it again."""
        self._reader = None

    @property
    def damaged_tiles(self) -> int:
        """How many tiles, of those read so far, could not be decoded.

        A damaged tile is drawn from a finer level. At level 0 there is none, so it is left white.
        """
        return len(self._damaged)

    def probe_tiles(self) -> None:
        """Decode a few tiles from the first to the last of each level, to count damaged ones.

        Indexing reads only some levels, and would miss the unwritten end of a copy in progress.
        """
        reader = self._reader or self._open_reader()
        for number, level in enumerate(reader.levels):
            # A plain image is one large tile, which indexing decodes anyway.
            if level.grid != (1, 1):
                for column, row in level.spread(_TILES_PROBED):
                    self._decode(reader, (number, column, row), level.shrinks[-1])

    def read(self, region: Region, size: tuple[int, int] | None = None) -> Pixels:
        """Return a level-0 region at `size` (width, height), white where nothing was scanned."""
        size = size or (region.width, region.height)
        if min(size) < 1:
            raise InvalidError(f"A region cannot be read at {size[0]} × {size[1]} px.")
        check_pixels("The region", size, limits.MAX_IMAGE_PIXELS)
        with about_slide(self.id):
            return self._read(self._reader or self._open_reader(), self._views, region, size)

    def _read(
        self, reader: Reader, views: list[_View], region: Region, size: tuple[int, int]
    ) -> Pixels:
        """Read from the first of `views` that is fine enough."""
        wanted = max(1, min(region.width / size[0], region.height / size[1]))
        view = next(view for view in views if view.downsample[0] <= wanted * _NEAR)
        across, down = view.downsample
        x, y = round(region.x / across), round(region.y / down)
        width, height = max(1, round(region.width / across)), max(1, round(region.height / down))
        if width * height <= _PIXELS_AT_ONCE:
            return _resize(self._assemble(reader, view, x, y, width, height), size)
        return _resize(self._reduce(reader, view, (x, y, width, height), size), size)

    def _reduce(
        self, reader: Reader, view: _View, box: tuple[int, int, int, int], size: tuple[int, int]
    ) -> Pixels:
        """Reduce a large box by whole factors, block by block, to no less than about `size`."""
        x, y, width, height = box
        across = min(max(1, width // size[0]), _BLOCK)
        down = min(max(1, height // size[1]), _BLOCK)
        columns, rows = round(width / across), round(height / down)
        check_pixels("The region", (columns // 2, rows // 2), limits.MAX_IMAGE_PIXELS)
        reduced = np.full((rows, columns, 3), 255, np.uint8)
        # A stripped TIFF decodes whole rows, so there the blocks are wide and low.
        block_width = min(max(_BLOCK, view.tile[0]), width, _BLOCK**2 // down)
        step_x, step_y = max(1, block_width // across), _BLOCK**2 // block_width // down
        for top in _overlapping(y, step_y * down, rows * down, view.size[1]):
            for left in _overlapping(x, step_x * across, columns * across, view.size[0]):
                part = reduced[top // down :, left // across :][:step_y, :step_x]
                h, w = part.shape[:2]
                block = self._assemble(reader, view, x + left, y + top, w * across, h * down)
                part[:] = _resize(block, (w, h))
        return reduced

    def _assemble(
        self, reader: Reader, view: _View, x: int, y: int, width: int, height: int
    ) -> Pixels:
        pixels = np.full((height, width, 3), 255, np.uint8)
        left, top = max(x, 0), max(y, 0)
        right, bottom = min(x + width, view.size[0]), min(y + height, view.size[1])
        if right <= left or bottom <= top:
            return pixels
        tile_width, tile_height = view.tile
        for tile_y in range(top - top % tile_height, bottom, tile_height):
            for tile_x in range(left - left % tile_width, right, tile_width):
                tile = self._tile(reader, view, tile_x // tile_width, tile_y // tile_height)
                if tile is not None:
                    x0, y0 = max(left, tile_x), max(top, tile_y)
                    part = tile[y0 - tile_y : bottom - tile_y, x0 - tile_x : right - tile_x]
                    h, w = part.shape[:2]
                    pixels[y0 - y : y0 - y + h, x0 - x : x0 - x + w] = part
        return pixels

    def _tile(self, reader: Reader, view: _View, column: int, row: int) -> Pixels | None:
        place = (view.level, column, row)
        key = (self._path, (self.stamp, view.shrink, place))
        tile = self._cache.get(key)
        if tile is None:
            tile = self._decode(reader, place, view.shrink)
            if tile is not None and self._to_srgb:
                tile = self._to_srgb(tile)
            if tile is None and view.level:
                tile = self._from_finer_level(reader, view, column, row)
            if tile is not None:
                self._cache.put(key, tile)
        return tile

    def _decode(self, reader: Reader, place: tuple[int, int, int], shrink: int) -> Pixels | None:
        if place in self._damaged:
            return None
        with decoding(self._path):
            tile = reader.tile(*place, shrink)
        if tile is None:
            self._damaged.add(place)
        return tile

    def _from_finer_level(self, reader: Reader, view: _View, column: int, row: int) -> Pixels:
        """Draw a damaged tile again. Aperio's scanners leave empty tiles in reduced levels."""
        x, y = column * view.tile[0], row * view.tile[1]
        size = min(view.tile[0], view.size[0] - x), min(view.tile[1], view.size[1] - y)
        across, down = view.downsample
        region = Region.of(x * across, y * down, size[0] * across, size[1] * down)
        finer = [other for other in self._views if other.level < view.level]
        return self._read(reader, finer, region, size)


def _views_of(reader: Reader) -> list[_View]:
    """List the views in order of preference: the coarsest level first, shrunk the most."""
    return [
        _View(
            number,
            shrink,
            (-(-level.size[0] // shrink), -(-level.size[1] // shrink)),
            (level.tile[0] // shrink, level.tile[1] // shrink),
            (level.downsample[0] * shrink, level.downsample[1] * shrink),
        )
        for number, level in reversed(list(enumerate(reader.levels)))
        for shrink in reversed(level.shrinks)
    ]


def _overlapping(origin: int, step: int, length: int, extent: int) -> range:
    """Return the offsets from `origin`, `step` apart, of the blocks that touch 0 to `extent`."""
    return range(max(0, -origin) // step * step, min(length, extent - origin), step)


def _resize(pixels: Pixels, size: tuple[int, int]) -> Pixels:
    height, width = pixels.shape[:2]
    if (width, height) == size:
        return pixels
    ratio = max(width / size[0], height / size[1])
    # Near 1, linear interpolation is area averaging in all but cost.
    method = cv2.INTER_AREA if ratio > 1.3 else cv2.INTER_LINEAR if ratio > 0.9 else cv2.INTER_CUBIC
    return np.asarray(cv2.resize(pixels, size, interpolation=method), np.uint8)
