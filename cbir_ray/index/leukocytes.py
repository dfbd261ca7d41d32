"""One blood slide's mask and leukocytes, which take the place of its maps."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import IO, TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from cbir_ray.arrays import Boxes, Doubles, Floats, Ints
from cbir_ray.encoders.geometry import CHANNELS, RINGS, STRIDE
from cbir_ray.index.packed import PackedWriter
from cbir_ray.models.base import Region
from cbir_ray.slides import Mask

if TYPE_CHECKING:
    from scipy.spatial import KDTree


class Leukocytes:
    """The ring means of each leukocyte, centred and at one size, and the box that shows it."""

    def __init__(self, body: NDArray[np.uint8], arrays: Mapping[str, NDArray[Any]]) -> None:
        self._rings = body.view(np.float16).reshape(-1, RINGS, CHANNELS)
        self._mask = arrays["mask"]
        self.boxes: Boxes = arrays["boxes"]
        self.pitch: Doubles = arrays["scales"] * STRIDE
        """For each level of the ladder, the distance between grid points in level-0 pixels."""

    @cached_property
    def mask(self) -> Mask:
        return Mask.from_bytes(self._mask.tobytes())

    def pool(self, boxes: Doubles, levels: Ints) -> Floats:
        """The ring means of the leukocyte that each box shows, as `Maps.pool` would give them."""
        return self._rings[self.best_fits(boxes)].astype(np.float32)

    def best_fits(self, boxes: Doubles) -> Ints:
        """For each box, the number of the leukocyte whose box has the nearest edges."""
        return np.asarray(self._tree.query(_edges(boxes))[1], np.int64)

    @cached_property
    def _tree(self) -> "KDTree":
        # SciPy is slow to import, and a library of tissue never needs this.
        from scipy.spatial import KDTree

        return KDTree(_edges(self.boxes))

    def shown_by(self, region: Region) -> Boxes:
        """The box of the leukocyte that a region was drawn round, if there is one."""
        return self.boxes[drawn_round(region, self.boxes)]


def boxes_of(windows: Doubles, width: int, height: int) -> Boxes:
    """Turn windows' centres and sides into boxes, pushed inside a picture's edges."""
    sizes = np.minimum(windows[:, 2:].round().clip(1), (width, height))
    corners = (windows[:, :2] - sizes / 2).round().clip(0, (width, height) - sizes)
    return np.hstack([corners, sizes]).astype(np.int64)


def drawn_round(region: Region, boxes: Boxes) -> Ints:
    """The position of the box that is most like a region, among those with their centre in it."""
    centres = boxes[:, :2] + boxes[:, 2:] / 2 - region.box[:2]
    inside = np.flatnonzero(((centres >= 0) & (centres <= region.box[2:])).all(axis=1))
    misfits = np.square(_edges(boxes[inside]) - _edges(np.array([region.box]))).sum(axis=1)
    return inside[np.argsort(misfits, kind="stable")[:1]]


def _edges(boxes: Boxes | Doubles) -> Doubles:
    return np.hstack([boxes[:, :2], boxes[:, :2] + boxes[:, 2:]], dtype=np.float64)


def write_leukocytes(
    file: IO[bytes], mask: Mask, scales: Sequence[float], boxes: Boxes, rings: Iterable[Floats]
) -> None:
    out = PackedWriter(file)
    for one in rings:
        out.add(one.astype(np.float16).tobytes())
    packed = np.frombuffer(mask.to_bytes(), np.uint8)
    out.finish({"boxes": boxes, "scales": np.array(scales, np.float64), "mask": packed})
