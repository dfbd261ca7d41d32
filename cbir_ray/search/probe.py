"""What a shard is asked for, and what it answers."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from cbir_ray.arrays import Bools, Boxes, Doubles, Floats, Ints
from cbir_ray.encoders.geometry import CHANNELS, DIMENSIONS
from cbir_ray.models.base import Profile
from cbir_ray.models.hits import Missing


class Size(NamedTuple):
    """The size of what is sought."""

    width: float
    height: float
    mpp: float | None
    leeway: float
    """How many times larger or smaller a hit may be."""
    strictness: float = 0
    """How much a hit loses for being of another size."""

    def fit(self, boxes: Boxes | Doubles, mpp: Floats) -> Floats:
        """A factor of at most one for each box, which falls as its size departs from this."""
        octaves = np.log2(np.sqrt(boxes[..., 2] * boxes[..., 3]) / self.side_on(mpp))
        return np.asarray(np.exp(-self.strictness * np.minimum(octaves**2, 2)), np.float32)

    def near(self, octaves: Floats, mpp: Floats) -> Bools:
        """Which windows are within the leeway, or else the nearest that their slide has.

        `octaves` has a row for each slide, with the base-2 logarithms of its windows' sides.
        """
        off = np.abs(octaves - np.log2(self.side_on(mpp), dtype=np.float32)[:, None])
        return np.asarray(off <= np.maximum(off.min(axis=1, keepdims=True), np.log2(self.leeway)))

    def side_on(self, mpp: Floats | float) -> Floats:
        """Its side in the pixels of slides. Where either has no scale (0), pixels compare."""
        scales = np.asarray(mpp, np.float32)
        ratio = (
            np.divide(self.mpp, scales, np.ones_like(scales), where=scales > 0) if self.mpp else 1
        )
        return np.asarray(np.sqrt(self.width * self.height) * ratio * np.ones_like(scales))


class Probe(NamedTuple):
    """A search for the windows whose vectors have the greatest product with `vector`."""

    profile: Profile
    space: str
    vector: Floats
    size: Size
    places: int
    """How many separate places to bring back."""
    share: float = 1
    """The share of all windows that the scanned lists hold."""
    blended: bool = True
    """Whether a place is finally measured on all levels that suit it, or only on its window's."""
    refined: bool = True
    """Whether the fine stage moves each window to where it scores best."""
    effort: float = 1
    """How many times the usual number of windows to scan."""
    enough: int | None = None
    """If fewer places than this are found, more lists are scanned. None stands for `places`."""

    def satisfied(self, found: int) -> bool:
        return self.share >= 1 or found >= (self.places if self.enough is None else self.enough)


class Candidates(NamedTuple):
    """Places from the coarse stage, in its order, as the fine stage left them."""

    keys: list[str]
    coarse: Floats
    """Each place's score by its code. Ties go to the lower key, on any shard."""
    boxes: Boxes
    vectors: Floats
    unwhitened: Floats
    """Each place as `Space.unwhitened` gives it."""
    missing: list[Missing]

    @classmethod
    def joined(cls, parts: Sequence["Candidates"] = ()) -> "Candidates":
        return cls(
            [key for part in parts for key in part.keys],
            np.concatenate([np.zeros(0, np.float32), *(part.coarse for part in parts)]),
            np.vstack([np.zeros((0, 4), np.int64), *(part.boxes for part in parts)]),
            np.vstack([np.zeros((0, DIMENSIONS), np.float32), *(part.vectors for part in parts)]),
            np.vstack([np.zeros((0, CHANNELS), np.float32), *(part.unwhitened for part in parts)]),
            [gap for part in parts for gap in part.missing],
        )

    def take(self, chosen: Ints) -> "Candidates":
        keys = [self.keys[at] for at in chosen]
        parts = (
            self.coarse[chosen],
            self.boxes[chosen],
            self.vectors[chosen],
            self.unwhitened[chosen],
        )
        return Candidates(keys, *parts, self.missing)
