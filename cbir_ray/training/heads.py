"""The linear heads, in closed form: the directions with the most signal for the least nuisance."""

from collections.abc import Mapping

import numpy as np
from scipy.linalg import eigh

from cbir_ray.arrays import Doubles, Floats, Ints
from cbir_ray.encoders.histology import HEADS

CHANNELS = {"layout": 48, "tissue": 72, "stain": 8}

_NUISANCES = {"restained": 1, "rescanned": 1, "rescaled": 1, "beside": 2}
"""How much each change counts. The place beside a view is mostly the same tissue with other cells
in it, so ignoring that difference is what makes the head describe kinds rather than instances."""

_TISSUE_FLOOR, _LAYOUT_FLOOR = 0.05, 0.5
"""Every direction is taken to have at least this share of the mean nuisance. Without a floor, the
head would pick directions that merely happened not to move in the sample."""


def fit_heads(views: Mapping[str, Floats], channels: Mapping[str, int]) -> dict[str, Floats]:
    """Fit every head to rows of the layers' values, side by side.

    `clean` has a row for each place, and each of `_NUISANCES` has the same places after a change.
    `spots` and `disturbed spots` pair up in the same way, for small parts of pictures. `points` are
    single grid points, which tell the range of values that has to be stored.
    """
    layer_of = np.repeat(list(channels), list(channels.values()))
    arrays: dict[str, Doubles] = {}
    for head, layers in HEADS.items():
        columns = np.flatnonzero(np.isin(layer_of, layers))
        own = {kind: values[:, columns].astype(np.float64) for kind, values in views.items()}
        matrix = _FITS[head](own, np.unique(layer_of[columns], return_inverse=True)[1])
        matrix = matrix[:, : CHANNELS[head]]
        # An eigenvector's sign is arbitrary, and would differ from one machine to the next.
        matrix *= np.sign(matrix[np.abs(matrix).argmax(axis=0), np.arange(matrix.shape[1])])
        arrays |= {f"{head}.{name}": matrix[layer_of[columns] == name] for name in layers}
        arrays[f"{head}.bias"] = -own["clean"].mean(axis=0) @ matrix
        arrays[f"{head}.deviations"] = (own["points"] @ matrix).std(axis=0)
    return {name: np.ascontiguousarray(array, np.float32) for name, array in arrays.items()}


def _tissue(views: Mapping[str, Doubles], layers: Ints) -> Doubles:
    moves = [
        np.sqrt(weight) * (views[kind] - views["clean"]) for kind, weight in _NUISANCES.items()
    ]
    return _steadiest(views["clean"], np.vstack(moves), layers, _TISSUE_FLOOR)


def _layout(views: Mapping[str, Doubles], layers: Ints) -> Doubles:
    moves = views["disturbed spots"] - views["spots"]
    return _steadiest(views["spots"], moves, layers, _LAYOUT_FLOOR)


def _stain(views: Mapping[str, Doubles], layers: Ints) -> Doubles:
    """The principal axes of an early layer, which are mostly colour. Labels may need them."""
    return np.asarray(np.linalg.eigh(np.cov(views["clean"].T))[1][:, ::-1])


_FITS = {"layout": _layout, "tissue": _tissue, "stain": _stain}


def _steadiest(places: Doubles, moves: Doubles, layers: Ints, floor: float) -> Doubles:
    """Linear discriminant analysis with each place as its own class. The best column is first."""
    # Every layer gets the same say, and so nearly does every channel within one.
    deviations, widths = places.std(axis=0), np.bincount(layers)
    typical = (np.bincount(layers, deviations) / widths)[layers]
    scale = 1 / (deviations + typical / 5) / np.sqrt(widths[layers])
    signal, nuisance = np.cov((places * scale).T), (moves * scale).T @ (moves * scale) / len(moves)
    nuisance += floor * nuisance.diagonal().mean() * np.eye(len(nuisance))
    return np.asarray(scale[:, None] * eigh(signal, nuisance)[1][:, ::-1])
