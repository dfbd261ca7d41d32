"""What a scan computes, and its defaults."""

from dataclasses import dataclass
from typing import Literal

from cbir_ray.index.tuning import Tuning

OVERLAP = 0.75


@dataclass(frozen=True)
class Settings:
    """The options of one scan, which are the same for all of its blocks."""

    method: Literal["hah", "gabor", "cooc"] = "hah"
    rings: int = Tuning.paper_rings
    overlap: float = OVERLAP
    scales: tuple[float, ...] = (1,)
    hits: int = 100
    """How many objects to keep windows for. The paper's feedback works on the first 100."""

    @property
    def block_side(self) -> int:
        """The longest side of a block in pixels, which limits it to 300 MB and a few seconds."""
        return 2304 if self.method == "gabor" else 5120
