"""The space in which one library compares places, learned from its own windows."""

import functools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from cbir_ray.arrays import Floats
from cbir_ray.encoders.geometry import APPEARANCE, CHANNELS, DIMENSIONS, RINGS, SHAPE
from cbir_ray.encoders.histograms import HISTOGRAMS
from cbir_ray.encoders.spec import Recipe
from cbir_ray.index.basis import Basis, covariance_of, steady_axes
from cbir_ray.index.description import concentricity
from cbir_ray.index.tuning import Tuning

PART_DIMENSIONS = 4
"""A code has four bits for every so many dimensions."""

_RING_AREAS = (2 * np.arange(RINGS, dtype=np.float32) + 1) / RINGS**2
_RESTORED = 6000
"""Restoring is slow, and this many windows are enough to choose the common channels."""


@dataclass(frozen=True)
class Space:
    """Takes a window's rings from the encoder's values to a vector with two views of length one.

    On the way they pass through common channels, which all the library's bases are reduced to.
    """

    mean: Floats
    reduce: Floats
    """Encoder values × common channels."""
    shaping: Floats
    """Each common channel's weight in the shape view."""
    whiten: Floats
    """(Rings × common channels) × dimensions."""
    origin: Floats
    gauge: Floats
    """Each common channel's weight in the unwhitened distance, which is 1 between random
    windows."""

    @classmethod
    def fit(
        cls, recipe: Recipe, tuning: Tuning, samples: Sequence[tuple[Basis, Floats]]
    ) -> tuple[Self, Floats]:
        """Fit to windows' stored ring means, each set with its basis; return their vectors too."""
        mean, reduce = _common_channels(recipe, samples)
        lifts = [_lift(basis, mean, reduce) for basis, _ in samples]
        rings = np.concatenate(
            [np.tensordot(r, m, 1) + at for (_, r), (m, at) in zip(samples, lifts, strict=True)]
        )
        centre = rings.mean(axis=0)
        rings -= centre
        flat = rings.reshape(len(rings), -1)
        shaping = _per_channel(recipe, [group.shape for group in recipe.groups])
        whiten = np.hstack(
            [_shape_view(flat, shaping, tuning), _appearance_view(flat, recipe, tuning)]
        )
        space = cls(mean, reduce, shaping, whiten, centre.ravel() @ whiten, _gauge(recipe, rings))
        return space, unit_views(flat @ whiten)

    def arrays(self) -> Mapping[str, Floats]:
        return vars(self)

    def common(self, values: Floats) -> Floats:
        return (values - self.mean) @ self.reduce

    def lift(self, basis: Basis) -> tuple[Floats, Floats]:
        """The matrix and offset that take a basis's stored values straight to common channels."""
        return _lift(basis, self.mean, self.reduce)

    def concentricity(self, parts: Floats) -> float:
        """How concentric a window is in the maps of the shape view, from its parts' encoder
        values."""
        return concentricity(self.common(parts) * self.shaping)

    def unwhitened(self, rings: Sequence[Floats]) -> Floats:
        """The rings of descriptions as points whose distances, unlike angles, keep their scale."""
        values = np.asarray(rings, np.float32).reshape(-1, RINGS, len(self.mean))
        return self.common(over_rings(values)) * self.gauge

    def embed(self, rings: Sequence[Floats]) -> Floats:
        """Turn the rings of descriptions into vectors."""
        values = np.asarray(rings, np.float32).reshape(-1, len(self.mean))
        common = self.common(values).reshape(len(rings), RINGS * CHANNELS)
        return unit_views(common @ self.whiten - self.origin)


def over_rings(rings: Floats) -> Floats:
    """Average windows × rings × values over the whole of each window."""
    return np.asarray(_RING_AREAS @ rings, np.float32)


def unit_views(vectors: Floats) -> Floats:
    """Scale each view of each vector to a length of one, in place."""
    for view in (SHAPE, APPEARANCE):
        vectors[..., view] = unit(vectors[..., view])
    return vectors


def unit(rows: Floats) -> Floats:
    lengths = np.sqrt(np.einsum("...i,...i", rows, rows))[..., None]
    return np.asarray(rows / np.maximum(lengths, np.float32(1e-9)))


def weighted(vector: Floats, appearance: float) -> Floats:
    """The probe whose product with a vector is the two views' cosines, mixed by `appearance`."""
    probe = np.empty(DIMENSIONS, np.float32)
    probe[SHAPE] = unit(vector[SHAPE]) * (1 - appearance)
    probe[APPEARANCE] = unit(vector[APPEARANCE]) * appearance
    return probe


def similarities(vectors: Floats, others: Floats, appearance: float | Floats) -> Floats:
    """The two views' cosines between every pair, mixed by one weight or by each of several."""
    first, second = (vectors[:, view] @ others[:, view].T for view in (SHAPE, APPEARANCE))
    return np.asarray(first + appearance * (second - first), np.float32)


def _lift(basis: Basis, mean: Floats, reduce: Floats) -> tuple[Floats, Floats]:
    corners = (basis.restore(np.eye(CHANNELS + 1, CHANNELS, dtype=np.float32)) - mean) @ reduce
    return corners[:-1] - corners[-1], corners[-1]


def _per_channel(recipe: Recipe, weights: Sequence[float]) -> Floats:
    return np.repeat(weights, [group.channels for group in recipe.groups]).astype(np.float32)


def _common_channels(
    recipe: Recipe, samples: Sequence[tuple[Basis, Floats]]
) -> tuple[Floats, Floats]:
    """Reduce each group as a basis does, but over the whole library, to a total variance of one."""
    step = 1 + sum(len(rings) for _, rings in samples) // _RESTORED
    values = np.concatenate([basis.restore(rings[::step, 1]) for basis, rings in samples])
    mean = values.mean(axis=0)
    reduce = np.zeros((len(mean), CHANNELS), np.float32)
    row = column = 0
    for group in recipe.groups:
        nuisance = functools.reduce(np.add, (basis.nuisance(group.name) for basis, _ in samples))
        own = (values - mean)[:, row : row + len(nuisance)]
        axes = steady_axes(covariance_of(own), nuisance, group.channels)
        deviation = np.sqrt((own @ axes).var(axis=0).sum() + 1e-6)
        reduce[row : row + len(axes), column : column + group.channels] = axes / deviation
        row, column = row + len(axes), column + group.channels
    return mean, reduce


def _shape_view(flat: Floats, shaping: Floats, tuning: Tuning) -> Floats:
    """Keeps the rings apart, and drops part of what they have in common."""
    rings = (np.eye(RINGS) - tuning.ring_discount / RINGS) * tuning.ring_weights
    mixing = np.kron(rings, np.diag(shaping)).astype(np.float32)
    return mixing @ _whitening(flat @ mixing, SHAPE, tuning.shape_whitening)


def _appearance_view(flat: Floats, recipe: Recipe, tuning: Tuning) -> Floats:
    """Averages the rings over the whole window."""
    weights = _per_channel(recipe, [group.appearance for group in recipe.groups])
    average = np.kron(_RING_AREAS[:, None], np.diag(weights)).astype(np.float32)
    return average @ _whitening(flat @ average, APPEARANCE, tuning.appearance_whitening)


def _gauge(recipe: Recipe, rings: Floats) -> Floats:
    # Where there is a network, the histograms would only tell one stain from another.
    networks = _per_channel(recipe, [group.name not in HISTOGRAMS for group in recipe.groups])
    used = networks if networks.any() else np.ones_like(networks)
    return np.asarray(used / np.sqrt(2 * over_rings(rings).var(axis=0) @ used + np.float32(1e-6)))


def _whitening(centred: Floats, view: slice, power: float) -> Floats:
    spread, axes = np.linalg.eigh(covariance_of(centred))
    count = view.stop - view.start
    spread, axes = spread[::-1][:count].clip(0), axes[:, ::-1][:, :count]
    # With hardly more windows than directions, the weak ones are chance. Whitening them would leave
    # every window as unlike any other as the next, so a small library is whitened less.
    floor = max(1e-3, 0.1 * (count / len(centred)) ** 2)
    scaled = axes * (spread + floor * spread[0] + 1e-6) ** (-power / 2)
    # Dealing the directions out back and forth gives each part of a code a like share of variance.
    rounds = np.arange(count).reshape(PART_DIMENSIONS, -1)
    rounds[1::2] = rounds[1::2, ::-1].copy()
    return np.ascontiguousarray(scaled[:, rounds.T.ravel()], np.float32)
