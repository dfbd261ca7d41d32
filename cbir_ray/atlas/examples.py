"""The labelled patches that an atlas is built from."""

from dataclasses import dataclass

from cbir_ray.arrays import Bools, Floats, Ints


@dataclass(frozen=True, eq=False)
class Examples:
    """The training examples, with a row for each patch. Its type and its slide are numbered."""

    signatures: Floats
    types: Ints
    slides: Ints
    restained: Ints | None = None
    """The rows of the patches that also have a restained copy. The paper's signatures have none."""
    stain_shifts: Floats | None = None
    """How the signature of each of those patches changed when it was restained."""
    leading: int = 0
    """How many of a dense signature's first values the metric passes over."""

    def only(self, wanted: Bools) -> "Examples":
        """A subset of the patches, in which the restained ones are numbered afresh."""
        restained, shifts = self.restained, self.stain_shifts
        if restained is not None and shifts is not None:
            stay = wanted[restained]
            restained, shifts = (wanted.cumsum() - 1)[restained[stay]], shifts[stay]
        parts = self.signatures[wanted], self.types[wanted], self.slides[wanted]
        return Examples(*parts, restained, shifts, self.leading)
