"""The labelled patches that an atlas is built from."""

from dataclasses import dataclass

from cbir_ray.arrays import Bools, Floats, Ints


@dataclass(frozen=True, eq=False)
class Examples:
    """A row for each patch. Types and slides are numbers."""

    signatures: Floats
    types: Ints
    slides: Ints
    restained: Ints | None = None
    """For dense signatures, the patches that were also restained; None for the paper's."""
    stain_shifts: Floats | None = None
    """How the signature of each of those changed."""
    leading: int = 0
    """How many of a dense signature's first values the metric passes over."""

    def only(self, wanted: Bools) -> "Examples":
        restained, shifts = self.restained, self.stain_shifts
        if restained is not None and shifts is not None:
            stay = wanted[restained]
            restained, shifts = (wanted.cumsum() - 1)[restained[stay]], shifts[stay]
        parts = self.signatures[wanted], self.types[wanted], self.slides[wanted]
        return Examples(*parts, restained, shifts, self.leading)
