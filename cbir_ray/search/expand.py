"""What a query is after, before any label: an object with a shape, or a kind of tissue."""

from typing import NamedTuple

import numpy as np

from cbir_ray.arrays import Doubles, Floats
from cbir_ray.encoders.geometry import SHAPE
from cbir_ray.index.space import Space, unit_views, weighted
from cbir_ray.models.base import Profile
from cbir_ray.profiles import profile_named

NEIGHBOURS = 24
"""How many places the first search brings back. Twice as many gave no better pages."""

_WITNESSES = 10
"""How many of them are asked whether the query is an object."""

_CONCENTRIC, _CONCENTRIC_DOUBT = 0.125, 0.015
_SHARED, _SHARED_DOUBT = 5.6, 0.3
"""Where textures end and objects begin, by the query's own rings and by its neighbours'. Patches
of colon give about 0.11 and 4.5, and glomeruli 0.17 and 7."""

_TEXTURE_LOOK = 0.7

_EXPANSION, _STEPS = 4.0, 2
"""The neighbours outweigh the query by this much, and are weighed again for the result."""

_TRUSTED, _TOLERANCE = 3, 0.05
"""The best few count in full. Past them the weight falls fast, or a rare object would drown."""

_COPY_POWER = 6
_LEAST_DEVIATION = 0.05


class Aim(NamedTuple):
    examples: Floats
    """The examples' own vectors."""
    vector: Floats
    """Their mean, drawn towards the places most like it."""
    look: float
    """The weight of colour and texture, against that of shape."""

    @property
    def probe(self) -> Floats:
        return weighted(self.vector, self.look)

    @property
    def plain_probe(self) -> Floats:
        return weighted(self.examples.mean(axis=0), self.look)

    def surprise(self, vectors: Floats, apart: Floats, chance: Doubles) -> Floats:
        """Each vector's likeness to the examples, in deviations of that of two random windows.

        Likeness is an angle, and something foreign can point the same way as a place that is far
        from it. So the figure fades as the plain distance, `apart`, reaches that of random windows.
        """
        mix = np.array([1 - self.look, self.look])
        deviation = max(float(np.sqrt(mix @ chance @ mix)), _LEAST_DEVIATION)
        return np.asarray(vectors @ self.plain_probe / deviation * np.exp(-(apart**4)), np.float32)


def strictness(profile: Profile, aim: Aim) -> float:
    """Objects such as glomeruli vary in size. Leukocytes of one kind, and textures, hardly do."""
    return profile_named(profile).tuning.size_strictness or aim.look + 0.02


def first_aim(profile: Profile, examples: Floats, concentric: float) -> Aim:
    """Judge by the examples alone."""
    return Aim(examples, examples.mean(axis=0), _look(profile, _is_concentric(concentric)) / 2)


def settled_aim(profile: Profile, space: Space, aim: Aim, concentric: float, near: Floats) -> Aim:
    """Judge again, with the places that a search for the first aim found.

    Places like an object share its differences from ring to ring; in a texture those are chance,
    and cancel. Adding the nearest places to the query then averages out what is peculiar to it.
    """
    if not len(near):
        return aim
    alike = near[np.argsort(-(near @ weighted(aim.vector, 0)), kind="stable")[:_WITNESSES]]
    shared = float(space.contrasts(alike.mean(axis=0)))
    evidence = _is_concentric(concentric) + np.clip((shared - _SHARED) / _SHARED_DOUBT, -2, 2)
    look = _look(profile, evidence / 2)
    return Aim(aim.examples, _expanded(unit_views(aim.vector.copy()), near, look), look)


def _expanded(vector: Floats, near: Floats, look: float) -> Floats:
    """Draw a vector towards the places that score nearly as well as its best few."""
    # Near copies, as in serial sections, share one vote: they are no more evidence than one place.
    copies = ((near[:, SHAPE] @ near[:, SHAPE].T).clip(0) ** _COPY_POWER).sum(axis=1).clip(1)
    drawn = vector
    for _ in range(_STEPS):
        scores = near @ weighted(drawn, look)
        bar = np.sort(scores)[::-1][:_TRUSTED][-1]
        weights = np.exp(np.minimum(scores - bar, 0) / _TOLERANCE) / copies
        drawn = unit_views(vector + np.float32(_EXPANSION) * weights @ near / weights.sum())
    return drawn


def _is_concentric(concentric: float) -> float:
    """Above zero for an object, and below for a texture."""
    return (concentric - _CONCENTRIC) / _CONCENTRIC_DOUBT


def _look(profile: Profile, evidence: float) -> float:
    if fixed := profile_named(profile).tuning.fixed_appearance:
        return fixed
    return float(_TEXTURE_LOOK / (1 + np.exp(np.clip(2.5 * evidence, -20, 20))))
