"""The space in which one library compares places: whitened, and learned from its own windows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from cbir_ray.arrays import Floats
from cbir_ray.encoders.geometry import APPEARANCE, CHANNELS, DIMENSIONS, RINGS, SHAPE
from cbir_ray.encoders.histograms import HISTOGRAMS
from cbir_ray.encoders.spec import Recipe
from cbir_ray.index.basis import Basis, covariance_of, steady_axes
from cbir_ray.index.tuning import Tuning

_RING_AREAS = (2 * np.arange(RINGS, dtype=np.float32) + 1) / RINGS**2
_CONTRASTS = 100
_RESTORED = 6000
"""Restoring is slow, and this many windows are enough to choose the common channels."""


@dataclass(frozen=True)
class Space:
    """Encoder values → common channels, ring by ring → a vector with two views of length one."""

    mean: Floats
    reduce: Floats
    """Encoder values × common channels."""
    shaping: Floats
    """Each common channel's weight in the shape view."""
    whiten: Floats
    """(Rings × common channels) × dimensions."""
    origin: Floats
    contrast: Floats
    """Turns a shape vector into its ring-to-ring differences, in units of their deviation."""
    gauge: Floats
    """Each common channel's weight in a plain distance, which is 1 between two random windows."""

    @classmethod
    def fit(
        cls, recipe: Recipe, tuning: Tuning, samples: Sequence[tuple[Basis, Floats]]
    ) -> tuple[Self, Floats]:
        """Fit to windows' stored ring means, each set with its basis; return their vectors too."""
        step = 1 + sum(len(rings) for _, rings in samples) // _RESTORED
        cells = np.concatenate([basis.restore(rings[::step, 1]) for basis, rings in samples])
        mean = cells.mean(axis=0)
        reduce = _common_channels(recipe, [basis for basis, _ in samples], cells - mean)
        lifts = [_lift(basis, mean, reduce) for basis, _ in samples]
        rings = np.concatenate(
            [np.tensordot(r, m, 1) + at for (_, r), (m, at) in zip(samples, lifts, strict=True)]
        )
        centre = rings.mean(axis=0)
        rings -= centre

        channels = [group.channels for group in recipe.groups]
        shaping = np.repeat([group.shape for group in recipe.groups], channels).astype("f4")
        flat = rings.reshape(len(rings), -1)
        rings_mixed = (np.eye(RINGS) - tuning.ring_discount / RINGS) * tuning.ring_weights
        mixing = np.kron(rings_mixed, np.diag(shaping)).astype(np.float32)
        shape = mixing @ _whitening(flat @ mixing, SHAPE, tuning.shape_whitening)
        looking = np.repeat([group.appearance for group in recipe.groups], channels).astype("f4")
        average = np.kron(_RING_AREAS[:, None], np.diag(looking))
        whiten = np.hstack(
            [shape, average @ _whitening(flat @ average, APPEARANCE, tuning.appearance_whitening)]
        )

        differences = ((rings - rings.mean(axis=1, keepdims=True)) * shaping).reshape(flat.shape)
        differences = differences @ _whitening(differences, slice(0, _CONTRASTS), 1)
        vectors = unit_views(flat @ whiten)
        contrast = np.linalg.lstsq(vectors[:, SHAPE], differences, rcond=1e-3)[0]

        # Where there is a network, the histograms would only tell one stain from another.
        networks = [group.name not in HISTOGRAMS for group in recipe.groups]
        gauge = np.repeat(networks if any(networks) else [True] * len(networks), channels)
        gauge = gauge / np.sqrt(2 * over_rings(rings).var(axis=0) @ gauge + np.float32(1e-6))
        return cls(mean, reduce, shaping, whiten, centre.ravel() @ whiten, contrast, gauge), vectors

    def arrays(self) -> Mapping[str, Floats]:
        return vars(self)

    def common(self, values: Floats) -> Floats:
        return (values - self.mean) @ self.reduce

    def lift(self, basis: Basis) -> tuple[Floats, Floats]:
        """The matrix and offset that take a basis's stored values straight to common channels."""
        return _lift(basis, self.mean, self.reduce)

    def contrasts(self, vectors: Floats) -> Floats:
        """How much each vector's rings differ from one another."""
        differences = vectors[..., SHAPE] @ self.contrast
        return np.asarray(np.sqrt(np.einsum("...i,...i", differences, differences)))

    def plain(self, rings: Sequence[Floats]) -> Floats:
        """The rings of descriptions as points between which distances are plain ones."""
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


def weighted(vector: Floats, look: float) -> Floats:
    """The probe whose product with a vector is the two views' cosines, mixed by `look`."""
    probe = np.empty(DIMENSIONS, np.float32)
    probe[SHAPE], probe[APPEARANCE] = (
        unit(vector[SHAPE]) * (1 - look),
        unit(vector[APPEARANCE]) * look,
    )
    return probe


def _lift(basis: Basis, mean: Floats, reduce: Floats) -> tuple[Floats, Floats]:
    corners = (basis.restore(np.eye(CHANNELS + 1, CHANNELS, dtype=np.float32)) - mean) @ reduce
    return corners[:-1] - corners[-1], corners[-1]


def _common_channels(recipe: Recipe, bases: Sequence[Basis], centred: Floats) -> Floats:
    """Reduce each group as a basis does, over the whole library, and give it a variance of one."""
    reduce = np.zeros((centred.shape[1], CHANNELS), np.float32)
    row = column = 0
    for group in recipe.groups:
        name, channels = group.name, group.channels
        nuisance = sum((basis.nuisance(name) for basis in bases[1:]), bases[0].nuisance(name))
        values = centred[:, row : row + len(nuisance)]
        axes = steady_axes(covariance_of(values), nuisance, channels)
        deviation = np.sqrt((values @ axes).var(axis=0).sum() + 1e-6)
        reduce[row : row + len(axes), column : column + channels] = axes / deviation
        row, column = row + len(axes), column + channels
    return reduce


def _whitening(centred: Floats, view: slice, power: float) -> Floats:
    spread, axes = np.linalg.eigh(covariance_of(centred))
    count = view.stop - view.start
    spread, axes = spread[::-1][:count].clip(0), axes[:, ::-1][:, :count]
    scaled = axes * (spread + 1e-3 * spread[0] + 1e-6) ** (-power / 2)
    # Dealing strong and weak directions out in turn gives each of the codes' triples a like share.
    strong, middling, weak = np.array_split(np.arange(count), 3)
    order = np.argsort(
        np.r_[strong - strong[0], middling - middling[0], weak[-1] - weak], stable=True
    )
    return np.ascontiguousarray(scaled[:, order], np.float32)
