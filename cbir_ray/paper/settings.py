"""What a scan computes, and its defaults."""

from dataclasses import dataclass
from typing import Literal

from cbir_ray.models.base import Profile

RINGS: dict[Profile, int] = {"blood": 3, "tissue": 10}
"""The numbers at which the paper found all that it looked for."""

OVERLAP = 0.75


@dataclass(frozen=True)
class Settings:
    method: Literal["hah", "gabor", "cooc"] = "hah"
    rings: int = RINGS["tissue"]
    overlap: float = OVERLAP
    scales: tuple[float, ...] = (1,)
    hits: int = 100
    """How many objects to keep windows for. The paper's feedback works on the first 100."""

    @property
    def block_side(self) -> int:
        """The most pixels to read each way, which holds a block to 300 MB and a few seconds."""
        return 2304 if self.method == "gabor" else 5120
