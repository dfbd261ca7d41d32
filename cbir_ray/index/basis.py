"""The basis that reduces an encoder's grid points to 64 bytes, and restores them.

Each slide, or batch of small images, has its own, so that the first slide indexed does not decide
what can be told apart in all that follow.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from cbir_ray.arrays import Floats, Pixels
from cbir_ray.encoders.encoder import on_grid
from cbir_ray.encoders.nuisance import steadying
from cbir_ray.encoders.spec import Recipe

MIDDLE = 7.5
"""The stored level that stands for zero."""

_LEVELS_PER_DEVIATION = 1.8
"""Sixteen levels span ±4.4 deviations. The rounding errors of a ring's many grid points cancel."""


@dataclass(frozen=True)
class Basis:
    """For each group `g`: `g.mean`, `g.reduce`, `g.restore` and, for a network, `g.nuisance`."""

    recipe: Recipe
    arrays: Mapping[str, Floats]

    @classmethod
    def fit(
        cls,
        recipe: Recipe,
        samples: Sequence[Mapping[str, Floats]],
        moves: Sequence[Mapping[str, Floats]],
    ) -> Self:
        """Fit to the maps of some patches, and to their `disturbances`."""
        arrays = {}
        for group in recipe.groups:
            name, channels = group.name, group.channels
            points = np.concatenate([_rows(maps[name]) for maps in samples])
            pooled = np.concatenate([_rows(_blurred(maps[name])) for maps in samples])
            mean = points.mean(axis=0)
            covariance = covariance_of(pooled - mean)
            nuisance = np.zeros_like(covariance)
            if name in moves[0]:
                nuisance = covariance_of(np.concatenate([moved[name] for moved in moves]))
                arrays[f"{name}.nuisance"] = nuisance[np.triu_indices(len(nuisance))]
            reduce = steady_axes(covariance, nuisance, channels)
            deviation = ((points - mean) @ reduce).std(axis=0)
            reduce *= _LEVELS_PER_DEVIATION / np.maximum(deviation, deviation.max() / 20 + 1e-6)
            spread = (covariance + 1e-4 * covariance.diagonal().mean() * np.eye(len(mean))) @ reduce
            restore = np.linalg.pinv(reduce.T @ spread, hermitian=True) @ spread.T
            arrays |= {f"{name}.mean": mean, f"{name}.reduce": reduce, f"{name}.restore": restore}
        return cls(recipe, {name: np.asarray(a, np.float32) for name, a in arrays.items()})

    @classmethod
    def fixed(cls, recipe: Recipe) -> Self:
        """The basis of maps that are reduced already.

        It only scales them, the same on any slide.
        """
        arrays = {}
        for group in recipe.groups:
            gains = _LEVELS_PER_DEVIATION / np.array(group.deviations, np.float32)
            arrays[f"{group.name}.mean"] = np.zeros_like(gains)
            arrays[f"{group.name}.reduce"] = np.diag(gains)
            arrays[f"{group.name}.restore"] = np.diag(1 / gains)
        return cls(recipe, arrays)

    def reduce_maps(self, maps: Mapping[str, Floats], pixels: Pixels) -> Floats:
        """Turn the maps of a picture into the unrounded stored values of its grid points."""
        parts = []
        for name in self.recipe.names:
            reduce = self.arrays[f"{name}.reduce"]
            reduced = _rows(maps[name]) @ reduce - self.arrays[f"{name}.mean"] @ reduce
            parts.append(on_grid(reduced.reshape(*maps[name].shape[:2], -1), pixels))
        return np.concatenate(parts, axis=2)

    def reduce(self, values: Floats) -> Floats:
        """Turn rows of the encoder's values, groups side by side, into unrounded stored values."""
        parts, start = [], 0
        for name in self.recipe.names:
            mean = self.arrays[f"{name}.mean"]
            parts.append(
                (values[:, start : start + len(mean)] - mean) @ self.arrays[f"{name}.reduce"]
            )
            start += len(mean)
        return np.concatenate(parts, axis=1)

    def restore(self, pooled: Floats) -> Floats:
        """Turn pooled stored values back into the encoder's own, groups side by side."""
        parts, start = [], 0
        for group in self.recipe.groups:
            name, channels = group.name, group.channels
            part = _rows(pooled)[:, start : start + channels] @ self.arrays[f"{name}.restore"]
            parts.append(part + self.arrays[f"{name}.mean"])
            start += channels
        return np.concatenate(parts, axis=1).reshape(*pooled.shape[:-1], -1)

    def nuisance(self, name: str) -> Floats:
        size = len(self.arrays[f"{name}.mean"])
        upper = np.zeros((size, size), np.float32)
        upper[np.triu_indices(size)] = self.arrays.get(f"{name}.nuisance", 0)
        return upper + np.triu(upper, 1).T


def packed(values: Floats) -> NDArray[np.uint8]:
    """Round stored values to four bits.

    Byte `i` of a grid point holds channels `i` and `i + 64`.
    """
    low, high = np.split((values + (MIDDLE + 0.5)).clip(0, 15).astype(np.uint8), 2, axis=-1)
    return np.asarray(low | high << 4)


def covariance_of(centred: Floats) -> Floats:
    return centred.T @ centred / np.float32(len(centred))


def steady_axes(covariance: Floats, nuisance: Floats, count: int) -> Floats:
    """The `count` directions in which places differ most, for how little disturbances move them."""
    steady = steadying(nuisance)
    axes = steady @ np.linalg.eigh(steady @ covariance @ steady)[1][:, ::-1][:, :count]
    return np.pad(axes, ((0, 0), (0, count - axes.shape[1])))


def _rows(points: Floats) -> Floats:
    return points.reshape(-1, points.shape[-1])


def _blurred(points: Floats) -> Floats:
    """Differences between neighbouring grid points vanish in a ring, so no channel is spent on
    them."""
    return (points[:-1, :-1] + points[1:, :-1] + points[:-1, 1:] + points[1:, 1:]) / np.float32(4)
