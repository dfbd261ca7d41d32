"""Names for the arrays that pass between modules."""

from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

Pixels: TypeAlias = NDArray[np.uint8]
"""An RGB image: rows × columns × 3."""

Floats: TypeAlias = NDArray[np.float32]
Doubles: TypeAlias = NDArray[np.float64]
Ints: TypeAlias = NDArray[np.int64]
Bools: TypeAlias = NDArray[np.bool_]

Boxes: TypeAlias = NDArray[np.int64]
"""Many regions at once: one row of x, y, width, height each, in level-0 pixels."""
