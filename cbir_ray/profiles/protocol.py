"""What every profile does. No code outside this package asks which profile a slide has."""

from collections.abc import Callable, Iterator, Sequence
from typing import IO, NamedTuple, Protocol, TypeVar

import numpy as np

from cbir_ray.arrays import Boxes, Doubles, Floats, Ints, Pixels
from cbir_ray.encoders.encoder import Encoder
from cbir_ray.index.basis import Basis
from cbir_ray.index.maps import Stored
from cbir_ray.index.tuning import Tuning
from cbir_ray.models.base import Region
from cbir_ray.slides import Mask, Slide

T = TypeVar("T")
R = TypeVar("R")


class Survey(NamedTuple):
    """What there is to index on a slide, found before anything is encoded."""

    mpp: float | None
    scales: list[float]
    """For each level, finest first, the level-0 pixels to one encoded pixel."""
    packed_mask: bytes
    """Packed, because the masks of a whole batch wait in memory together."""
    patches: float
    """About how many sample patches would cover all of it."""
    objects: Doubles
    """The centre and side of each object's window, for a profile that finds objects."""

    @property
    def mask(self) -> Mask:
        return Mask.from_bytes(self.packed_mask)


class Spread(Protocol):
    def __call__(self, function: Callable[[T], R], work: Sequence[T]) -> Iterator[R]:
        """Like `map`, but over the cores, and reporting progress."""


class Pooled(NamedTuple):
    """A region in a slide's stored values."""

    region: Region
    """What was really pooled, which may be the object that the region was drawn round."""
    rings: Floats
    parts: Floats | None = None
    """The means over a grid of squares that the rings were averaged from, if there is one."""


class SlideProfile(Protocol):
    @property
    def tuning(self) -> Tuning: ...

    def survey(
        self, slide: Slide, mpp: float | None, scales: list[float], outline: Mask | None
    ) -> Survey:
        """Find what to index, within the user's outline if there is one."""

    def patches(
        self, slide: Slide, survey: Survey, count: int, random: np.random.Generator
    ) -> list[Pixels]:
        """Read pictures like those that will be encoded, to fit a basis to."""

    def write(
        self,
        file: IO[bytes],
        slide: Slide,
        survey: Survey,
        encoder: Encoder,
        basis: Basis | None,
        spread: Spread,
    ) -> int:
        """Encode the slide into its index file, and return how many vectors that holds.

        There is no basis if the survey found nothing.
        """

    def pool(self, stored: Stored, region: Region) -> Pooled | None:
        """Describe a query's region from the index, unless too little of it is there."""

    def framings(self, picture: Pixels) -> list[Pixels]:
        """The parts of an uploaded picture that it may be meant to show, likeliest first."""

    def refine(
        self, stored: Sequence[Stored], slides: Ints, windows: Doubles, climb: Callable[[], Boxes]
    ) -> Boxes:
        """Turn the coarse stage's windows into the boxes of hits.

        `slides` has each window's position in `stored`. `climb` moves every window to where it
        scores best nearby.
        """

    def object_centres(self, stored: Stored) -> Doubles | None:
        """The middle of each indexed object, or None if the profile indexes a continuous area."""
