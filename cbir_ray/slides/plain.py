"""Plain images, through Pillow: one level of one tile."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from io import BytesIO
from pathlib import Path

import numpy as np
import simplejpeg
from PIL import ExifTags, Image, ImageFile, ImageOps, UnidentifiedImageError

from cbir_ray import limits
from cbir_ray.arrays import Pixels
from cbir_ray.errors import CbirError, DamagedError, TooLargeError, UnsupportedError
from cbir_ray.slides.colour import to_rgb, white_level
from cbir_ray.slides.reader import Level, Reader, check_pixels
from cbir_ray.slides.scale import credible_mpp

# Pillow is limited to these formats, because some of its others run external programs.
_FORMATS = ("JPEG", "PNG", "TIFF", "BMP", "WEBP", "GIF", "JPEG2000")
# The EXIF orientations that swap width and height.
_TURNED_ON_ITS_SIDE = (5, 6, 7, 8)

# Pillow's own guard would warn about images that are within our limit.
if Image.MAX_IMAGE_PIXELS:
    Image.MAX_IMAGE_PIXELS = max(Image.MAX_IMAGE_PIXELS, limits.MAX_IMAGE_PIXELS)


class PlainReader(Reader):
    """Holds no file open: the image is decoded whole when the cache lacks it."""

    def __init__(self, source: Path | bytes, name: str, limit: int) -> None:
        self._source, self._name, self._limit = source, name, limit
        self._decoding = threading.Lock()
        with self._opened() as image:
            check_pixels(name, image.size, limit)
            size = image.size
            # Pillow turns TIFFs itself. PNG's own getexif would decode the whole image.
            orientation = Image.Image.getexif(image).get(ExifTags.Base.Orientation)
            if image.format != "TIFF" and orientation in _TURNED_ON_ITS_SIDE:
                size = size[::-1]
            self._upright = orientation in (None, 1)
            self._simple_jpeg = self._upright and (image.format, image.mode) == ("JPEG", "RGB")
            self.levels = [Level(size, size)]
            self.mpp = credible_mpp(*(25400 / d if d else 0 for d in image.info.get("dpi", [0])))
            self.icc_profile = image.info.get("icc_profile")

    def tile(self, level: int, column: int, row: int, shrink: int) -> Pixels:
        if self._simple_jpeg:
            # simplejpeg is faster. Pillow gets the files that it refuses, because Pillow
            # tolerates more faults and describes the others better.
            with suppress(OSError, ValueError, KeyError), self._decoding:
                pixels: Pixels = simplejpeg.decode_jpeg(self._bytes())
                return pixels
        with self._decoding, self._opened() as image:
            if image.format == "PNG" and str(image.tile[0].args) in ("RGB;16B", "RGBA;16B"):
                return self._deep_png()
            image.load()
            if not self._upright:
                ImageOps.exif_transpose(image, in_place=True)
            if image.mode[0] in "IF":
                samples = np.asarray(image)[..., None]
                return to_rgb(samples, white_level(samples))
            if image.has_transparency_data:
                return to_rgb(np.asarray(image.convert("RGBA")))
            return np.asarray(image if image.mode == "RGB" else image.convert("RGB"))

    def _deep_png(self) -> Pixels:
        """Pillow would keep only the high bytes, which are dark from a 12-bit camera."""
        from imagecodecs import png_decode

        samples = png_decode(self._bytes())
        return to_rgb(samples, white_level(samples[..., :3]))

    def _bytes(self) -> bytes:
        return self._source if isinstance(self._source, bytes) else self._source.read_bytes()

    @contextmanager
    def _opened(self) -> Iterator[ImageFile.ImageFile]:
        source = BytesIO(self._source) if isinstance(self._source, bytes) else self._source
        try:
            with Image.open(source, formats=_FORMATS) as image:
                yield image
        except (CbirError, MemoryError):
            raise
        except UnidentifiedImageError:
            raise UnsupportedError(
                f"{self._name} is not a slide or an image of a kind that can be read."
            ) from None
        except Image.DecompressionBombError:
            limit = self._limit // 10**6
            raise TooLargeError(f"{self._name} is past the limit of {limit} megapixels.") from None
        except Exception as error:  # Pillow's decoders raise many kinds.
            raise DamagedError(f"{self._name} is damaged: {error}.") from error
