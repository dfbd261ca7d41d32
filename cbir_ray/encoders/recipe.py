"""Which of the encoder's groups each profile keeps, and what it makes of them.

A place has two views. `shape` is how structure is laid out in rings, and tells a glomerulus from
tubules in any stain. `look` is colour and texture over the whole window, and tells one kind of
tissue from another. Stored maps depend on the groups and their sizes, so those are part of the
library's format.
"""

from typing import NamedTuple

from cbir_ray.models.base import Profile

DEFAULT = "timm/mobilenetv3_large_100.ra_in1k"
COLOUR_TEXTURE = "colour-texture"
IMAGENET_MEAN, IMAGENET_DEVIATION = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)

CELL = 16
"""The side of a cell, in encoded pixels."""

SIDES = (6, 8, 10)
"""The sides of windows, in cells. The next level's smallest window continues the series at 12."""

CONTEXT = 1.15
"""A tissue window is this much wider than the box that it stands for. Seeing just past an object's
rim tells the whole of one from a piece of a larger one."""

SMALLEST = SIDES[0] * CELL / CONTEXT
"""The side of a level's smallest box, in encoded pixels."""

TYPICAL_CELLS = {"tissue": 7.8, "blood": 6.0}
"""The side of a middling window of the ladder, and that of every leukocyte's window."""

RINGS = 4
CHANNELS = 128
"""The values that are stored for each cell, at four bits each."""

SHAPE, LOOK = slice(0, 96), slice(96, 144)
DIMENSIONS = LOOK.stop
HISTOGRAMS = ("colour", "texture")


class Group(NamedTuple):
    name: str
    channels: int
    shape: float
    """Its weight in the shape view."""
    look: float


class Recipe(NamedTuple):
    groups: tuple[Group, ...]
    rings: tuple[float, ...]
    """The weight of each ring in the shape view, from the centre out."""
    discount: float
    """The share of what all rings have in common, stain above all, that the shape view drops."""
    shape_whitening: float
    """1 gives every direction of a view the same say, noise included, and 0 changes nothing."""
    look_whitening: float
    restain: bool
    """Whether a change of stain is a nuisance. In blood, colour is part of what a cell is."""

    @property
    def names(self) -> list[str]:
        return [group.name for group in self.groups]


def recipe(encoder: str, profile: Profile) -> Recipe:
    """The recipe for a library's encoder, by the name that `choose` gave it."""
    if profile == "blood":
        return Recipe(_blood(encoder), (1, 1, 0.9, 0.5), 0, 0.6, 0.7, restain=False)
    return Recipe(_tissue(encoder), (1, 1, 1, 0.9), 0.5, 0.7, 0.1, restain=True)


def _tissue(encoder: str) -> tuple[Group, ...]:
    if encoder == COLOUR_TEXTURE:
        return Group("texture", 88, 1, 1), Group("colour", 40, 0.3, 1)
    histograms = Group("colour", 20, 0, 1), Group("texture", 12, 0, 0.7)
    if encoder == DEFAULT:
        return Group("structure", 56, 1, 0), Group("gist", 40, 0, 1.5), *histograms
    return Group("network", 96, 1, 1.5), *histograms


def _blood(encoder: str) -> tuple[Group, ...]:
    if encoder == COLOUR_TEXTURE:
        return Group("texture", 88, 1, 1), Group("colour", 40, 0.8, 1)
    histograms = Group("colour", 20, 0.3, 0.3), Group("texture", 12, 0.2, 0.2)
    if encoder == DEFAULT:
        return Group("detail", 56, 1, 1), Group("structure", 40, 0.7, 0.7), *histograms
    return Group("network", 96, 1, 1), *histograms
