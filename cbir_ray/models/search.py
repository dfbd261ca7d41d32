"""Queries and their answers."""

from typing import Annotated, Literal, Self

from pydantic import Field, PrivateAttr, model_validator

from cbir_ray import limits
from cbir_ray.models.base import Model, Mpp, Region, Text
from cbir_ray.models.filters import Within
from cbir_ray.models.gallery import Gallery
from cbir_ray.models.hits import Hit, Missing

Method = Literal["dense", "hah", "gabor", "cooc"]
Kind = Literal["object", "texture"]
Exclude = Literal["none", "region", "slide", "case"]
Top = Annotated[int, Field(ge=1, le=limits.MAX_TOP)]


class Example(Model):
    """What to look for: a region of a slide in the library, or an image."""

    slide: Text | None = None
    region: Region | None = None
    image: bytes | None = Field(default=None, repr=False)
    """A PNG, JPEG or TIFF file, as base64 in JSON."""
    mpp: Mpp | None = None
    """The image's µm per pixel. Without it, the dense search tries several scales."""

    @model_validator(mode="after")
    def _has_one_source(self) -> Self:
        if self.image is None and (self.slide is None or self.region is None):
            raise ValueError("give a slide and a region, or an image")
        if self.image is not None and (self.slide is not None or self.region is not None):
            raise ValueError("give either a slide and a region or an image, not both")
        if self.image is None and self.mpp is not None:
            raise ValueError("mpp describes an image; a slide's scale is set when it is indexed")
        return self


class Query(Example):
    """A search for the places most like an example."""

    examples: list[Example] = Field(default=[], max_length=limits.MAX_EXAMPLES)
    """Further examples of the same thing."""
    top: Top = 20
    exclude: Exclude = "region"
    """What to leave out: each example's own place, slide or case, or nothing."""
    within: Within = {}
    per_slide: Top | None = None
    """The most hits from any one slide."""
    per_case: Top | None = None
    """The most hits from any one case."""
    kind: Kind | None = None
    """Whether the box is round one object, such as a glomerulus, or on a kind of tissue. Unless
    this is given, the search judges by how much the box's centre differs from its rim."""
    method: Method = "dense"
    feedback: Literal["adaboost", "paper"] = "adaboost"
    rings: int | None = Field(default=None, ge=2, le=15)
    """For the methods that read pixels: 3 for blood and 10 for tissue unless given."""
    overlap: float | None = Field(default=None, ge=0.5, le=0.9)
    """For the methods that read pixels: the share that neighbouring windows have in common."""
    scales: list[Annotated[float, Field(ge=0.25, le=4)]] | None = Field(
        default=None, min_length=1, max_length=8
    )
    """For the methods that read pixels: window sizes, as multiples of the query's."""
    peers: list[Text] | None = None
    """The peers to ask as well; all that are allowed unless given."""

    @model_validator(mode="after")
    def _fits_its_method(self) -> Self:
        if self.method == "dense" and (self.rings or self.overlap or self.scales):
            raise ValueError("rings, overlap and scales need the method hah, gabor or cooc")
        return self

    @property
    def all_examples(self) -> list[Example]:
        return [self, *self.examples]


class Answer(Model):
    """One page of hits, best first."""

    session: str
    hits: list[Hit]
    uncertain: list[Hit] = []
    """Once there are labels, other places that the model is least sure of. Labelling these teaches
    it most."""
    complete: bool = True
    missing: list[Missing] = []
    """When `complete` is false: the slides or peers not searched, and the labels not used."""
    scale: float | None = None
    """For an image of unknown scale: level-0 pixels of the best hit to each pixel of the image."""

    _gallery: Gallery = PrivateAttr(default_factory=Gallery)

    def shown_by(self, gallery: Gallery) -> Self:
        """Give the answer a way to fetch its hits' pictures when a notebook displays it."""
        self._gallery = gallery
        return self

    def _repr_html_(self) -> str:
        return self._gallery.html(self.session, self.hits, self.missing)
