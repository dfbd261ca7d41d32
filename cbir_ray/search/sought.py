"""A query's examples as one thing to look for."""

from typing import NamedTuple

import numpy as np

from cbir_ray.index.description import Description
from cbir_ray.index.tuning import Tuning
from cbir_ray.models.base import Profile
from cbir_ray.models.search import Kind
from cbir_ray.profiles import profile_named
from cbir_ray.search.probe import Size


class Sought(NamedTuple):
    examples: list[Description]
    leeway: float
    """How many times more than usual a hit's size may differ, if the examples' own is a guess."""
    kind: Kind | None = None
    """What the user said that the examples are."""

    @property
    def profile(self) -> Profile:
        return self.examples[0].profile

    @property
    def tuning(self) -> Tuning:
        return profile_named(self.profile).tuning

    @property
    def size(self) -> Size:
        """The examples' mean size, in the pixels of the first."""
        mpp = self.examples[0].mpp
        sizes = [
            np.array([e.width, e.height]) * (e.mpp / mpp if e.mpp and mpp else 1)
            for e in self.examples
        ]
        width, height = np.exp(np.log(sizes).mean(axis=0)).tolist()
        return Size(width, height, mpp, self.leeway)
