"""Atlases: building them, looking into them, and comparing slides with them."""

from datetime import datetime
from typing import Literal, Self

from pydantic import Field, model_validator

from cbir_ray import limits
from cbir_ray.models.annotations import AnnotationFile
from cbir_ray.models.base import Model, Text
from cbir_ray.models.grids import AreaFraction, Length, TypeName, Unit
from cbir_ray.models.pictures import Spot

Signature = Literal["dense", "paper"]
HeldOut = Literal["case", "slide"]

UNLIKE = "unlike any type"
"""The label of a patch, or a slide, that resembles nothing in the atlas."""

MAX_PATCHES = 500_000
MAX_PATCH_SIDE = 4096


class LabelledPoint(Model):
    slide: Text
    x: float = Field(ge=0, lt=2**31)
    y: float = Field(ge=0, lt=2**31)
    label: TypeName


class AtlasBuilding(Model):
    """A request to build an atlas, in place of any that has the same name."""

    name: Text = "default"
    files: list[AnnotationFile] = Field(default=[], max_length=10_000)
    grids: list[Text] = Field(default=[], max_length=10_000)
    """Grids that were labelled in the viewer."""
    points: list[LabelledPoint] = Field(default=[], max_length=MAX_PATCHES)
    patch: Length | None = None
    """The patches' side: 400 px (or 200 µm) unless given, or that of the sampling grid.

    Pixels are those of the labelled slides' median scale; other slides are cut to the same µm.
    """
    unit: Unit = "px"
    keep: int = Field(default=100, ge=1, le=MAX_PATCHES)
    """The most patches to keep of each type."""
    signature: Signature = "dense"
    """`dense` describes a patch with the library's encoder, `paper` with colour statistics."""
    hold_out: HeldOut = "case"
    """Whether the report's cross-validation holds out whole cases or whole slides."""


class AtlasType(Model):
    """One histological type in an atlas."""

    label: str
    labelled: int
    """The patches that had this label."""
    kept: int
    """Those that were kept as references."""
    colour: str


class SlideFractions(Model):
    slide: str
    fractions: list[AreaFraction]


class AtlasReport(Model):
    """Cross-validation: how well atlases built the same way classify held-out cases' patches."""

    held_out: HeldOut
    folds: int
    patches: int
    accuracy: float
    """The share of patches whose likeliest type is their label."""
    balanced_accuracy: float
    """The mean of that share over the types."""
    unlike: float
    """The share of patches that would be called unlike any type."""
    types: list[str]
    confusion: list[list[int]]
    """A row for each true type and a column for each likeliest type, in the order of `types`."""
    untestable: list[str]
    """The types that could not be tested, because only one case or slide has them."""


class AtlasInfo(Model):
    """An atlas's settings, types and accuracy, without its patches."""

    name: str
    created: datetime
    author: str | None
    signature: Signature
    patch: int
    """The patches' side in pixels at `mpp`, and on slides that have no scale."""
    mpp: float | None
    types: list[AtlasType]
    slides: list[SlideFractions]
    """The area fractions on each slide that was labelled point by point."""
    report: AtlasReport | None
    why_no_report: str | None
    outdated: bool = False
    """Whether the library has changed its encoder since, so that it has to be built again."""


class AtlasList(Model):
    atlases: list[AtlasInfo]


class PatchFilter(Model):
    """Which of an atlas's patches are wanted: all of them unless given."""

    label: Text | None = None
    slide: Text | None = None
    x: int | None = None
    """With `y`: only the patches that cover this point, or touch the box that starts at it."""
    y: int | None = None
    width: int = Field(default=1, ge=1)
    height: int = Field(default=1, ge=1)

    @model_validator(mode="after")
    def _has_a_whole_position(self) -> Self:
        if (self.x is None) != (self.y is None) or (
            self.x is None and self.width * self.height > 1
        ):
            raise ValueError("a position needs both x and y")
        return self


class Patch(Spot):
    """A patch, its type and where it lies on the diffusion map."""

    label: str
    place: tuple[float, float, float]
    """φ1, φ2 and φ3."""


class PatchList(Model):
    patches: list[Patch]


class Neighbour(Spot):
    """A reference patch that lies near a classified one."""

    label: str
    distance: float


class ClassifiedPatch(Patch):
    """A new patch. Its `label` is `likeliest`, or else "unlike any type"."""

    likeliest: str
    strangeness: float
    """Its distance from the nearest reference, scaled so that above 1 it is unlike any type."""
    neighbours: list[Neighbour]
    """The nearest reference patches, nearest first."""


class Placing(Model):
    """A request for the type of the tissue at some places, such as a search's hits."""

    places: list[Spot] = Field(max_length=limits.MAX_TOP)
    """Each is judged by the patch, of the atlas's own size, round its centre."""


class Placed(Model):
    patches: list[ClassifiedPatch]


class Classifying(Model):
    """A request to sample slides and compare them with an atlas."""

    slides: list[Text] = Field(min_length=1, max_length=10_000)
    step: Length | None = None
    """In each slide's level-0 pixels. Unless given, 2.5 patches, and finer on a small slide."""


class ClassifiedSlide(Model):
    """The types that were found on a slide."""

    id: str
    label: str | None
    """The commonest type; "unlike any type" if most points are; null if there is no tissue."""
    fractions: dict[str, float]
    """The share of the points that each label got, largest first."""
    errors: dict[str, float]
    """The standard error of each share that is due to sampling."""
    step: float | None
    """Null on a blood smear where every leukocyte was classified."""
    points: list[ClassifiedPatch]


class Classification(Model):
    slides: list[ClassifiedSlide]


class Plotting(Model):
    """A request for a picture of an atlas's diffusion map."""

    dimensions: int = Field(default=2, ge=2, le=3)
    format: Literal["png", "svg", "pdf"] = "png"
