"""OME-Zarr 0.4 and 0.5. The zarr package reads the arrays, and we read OME's metadata."""

import math
from pathlib import Path
from typing import Any

import numpy as np
import zarr
from numcodecs.errors import UnknownCodecError
from numpy.typing import NDArray
from zarr.errors import ContainsArrayError
from zarr.errors import UnknownCodecError as UnknownZarrCodecError
from zarr.storage import LocalStore

from cbir_ray import limits
from cbir_ray.arrays import Pixels
from cbir_ray.errors import CbirError, DamagedError, UnsupportedError
from cbir_ray.slides.colour import to_rgb, white_level
from cbir_ray.slides.reader import Level, Reader, check_pixels, is_associated_image
from cbir_ray.slides.scale import credible_mpp, in_pyramid, microns_per

_RED_GREEN_BLUE = ["FF0000", "00FF00", "0000FF"]
_TILES_SAMPLED_FOR_DEPTH = 32


class OmeZarrReader(Reader):
    """Reads the store's largest image, at its first focal plane and time point."""

    def __init__(self, path: Path) -> None:
        self._name = name = path.name
        try:
            images = _images(zarr.open_group(LocalStore(path, read_only=True), mode="r"))
            if not images:
                raise _not_an_image(name)
            self._open(max(images, key=_area))
        except CbirError:
            raise
        except ContainsArrayError:
            raise _not_an_image(name) from None
        except (UnknownCodecError, UnknownZarrCodecError) as error:
            raise UnsupportedError(f"{name} has a compression that is unknown: {error}.") from None
        except Exception as error:  # Metadata that is missing or malformed fails in many ways.
            raise DamagedError(f"{name} is damaged: its metadata cannot be read.") from error
        self._white = self._white_level()

    def tile(self, level: int, column: int, row: int, shrink: int) -> Pixels | None:
        samples = self._samples(level, column, row)
        # Zarr gives zeros for a chunk that was never written. In a colour slide that is an empty
        # tile, as in a TIFF, and not black tissue.
        if samples is None or (samples.shape[2] == 3 and not samples.any()):
            return None
        return to_rgb(samples, self._white)

    def _open(self, image: zarr.Group) -> None:
        multiscale = _ome(image)["multiscales"][0]
        axes = multiscale["axes"]
        # The specification puts time, then channels, then space, and makes y and x the last two.
        kinds = [axis.get("type") or axis["name"] for axis in axes[:-2]]
        self._channel_axis = next((n for n, k in enumerate(kinds) if k in ("channel", "c")), None)
        if axes[-1].get("type", "space") != "space":
            raise UnsupportedError(f"{self._name} does not have y and x as its last two axes.")
        arrays = [_array(image, dataset) for dataset in multiscale["datasets"]]
        scales = [_scale(dataset) * _scale(multiscale) for dataset in multiscale["datasets"]]
        for array in arrays:
            self._check(array)
        self._arrays, levels = [], []
        for array, scale in zip(arrays, scales, strict=True):
            if level := in_pyramid(_level(array), _level(arrays[0]), scale[0] / scales[0][0]):
                self._arrays.append(array)
                levels.append(level)
        self.levels = levels
        units = [microns_per(axis.get("unit", "")) for axis in (axes[-1], axes[-2])]
        self.mpp = credible_mpp(*(scales[0] * units).tolist())
        colours = [
            c.get("color", "").upper() for c in _ome(image).get("omero", {}).get("channels", ())
        ]
        in_colour = sorted(colours) == sorted(_RED_GREEN_BLUE)
        self._order = [colours.index(one) for one in _RED_GREEN_BLUE] if in_colour else slice(None)

    def _check(self, array: "zarr.Array[Any]") -> None:
        channels = 1 if self._channel_axis is None else array.shape[self._channel_axis]
        if channels not in (1, 3):
            raise UnsupportedError(
                f"{self._name} has {channels} channels. Only grey and RGB images can be searched."
            )
        # Decoding a pickled chunk would run whatever code the store's author put in it.
        codecs = [getattr(codec, "codec_id", "") for codec in (*array.filters, *array.compressors)]
        if array.dtype.kind not in "uif" or "pickle" in codecs:
            raise UnsupportedError(f"{self._name} has a type of pixel that cannot be read.")
        chunk = array.chunks[-1], math.prod(array.chunks[:-1]) // channels
        check_pixels(f"One chunk of {self._name}", chunk, limits.MAX_IMAGE_PIXELS)

    def _samples(self, level: int, column: int, row: int) -> NDArray[Any] | None:
        """Read one tile as rows × columns × channels, or return None if it is damaged."""
        array, (width, height) = self._arrays[level], self.levels[level].tile
        plane = [slice(None) if n == self._channel_axis else 0 for n in range(array.ndim - 2)]
        area = np.s_[row * height : (row + 1) * height, column * width : (column + 1) * width]
        try:
            samples = np.asarray(array[(*plane, *area)])
            return np.moveaxis(samples.reshape(-1, *samples.shape[-2:])[self._order], 0, -1)
        except Exception:  # Each codec fails in its own way.
            return None

    def _white_level(self) -> float:
        if self._arrays[0].dtype == np.uint8:
            return 255
        places = self.levels[-1].spread(_TILES_SAMPLED_FOR_DEPTH)
        tiles = (self._samples(len(self.levels) - 1, *place) for place in places)
        return max((white_level(tile) for tile in tiles if tile is not None), default=255)


def _not_an_image(name: str) -> UnsupportedError:
    return UnsupportedError(f"{name} is a Zarr store, but not an image in OME-Zarr 0.4 or 0.5.")


def _ome(group: zarr.Group) -> Any:
    """Version 0.5 keeps OME's metadata under one key, and 0.4 among the group's attributes."""
    attributes = group.attrs.asdict()
    return attributes.get("ome", attributes)


def _images(root: zarr.Group) -> list[zarr.Group]:
    """List the images. bioformats2raw gives each a group, and the label and macro images too."""
    groups = [root]
    if "bioformats2raw.layout" in _ome(root):
        groups = [group for _, group in sorted(root.groups(), key=lambda pair: pair[0])]
    return [
        group
        for group in groups
        for multiscale in _ome(group).get("multiscales", ())[:1]
        # Before 0.4, axes were bare names or absent.
        if isinstance(multiscale.get("axes", [None])[0], dict)
        and not is_associated_image(multiscale.get("name") or "")
    ]


def _array(image: zarr.Group, dataset: Any) -> "zarr.Array[Any]":
    array = image[dataset["path"]]
    if not isinstance(array, zarr.Array):
        raise ValueError("A level is not an array.")
    return array


def _area(image: zarr.Group) -> int:
    return math.prod(_array(image, _ome(image)["multiscales"][0]["datasets"][0]).shape[-2:])


def _level(array: "zarr.Array[Any]") -> Level:
    return Level((array.shape[-1], array.shape[-2]), (array.chunks[-1], array.chunks[-2]))


def _scale(owner: Any) -> NDArray[np.float64]:
    """Return the scale across and down that a level, or a whole image, applies."""
    transforms = owner.get("coordinateTransformations") or ()
    scale = next((one["scale"] for one in transforms if "scale" in one), [1, 1])
    return np.array([scale[-1], scale[-2]], np.float64)
