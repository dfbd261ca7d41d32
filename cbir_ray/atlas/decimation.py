"""Regular decimation: choosing a few patches that stand for all those of one type."""

from collections.abc import Iterator

import numpy as np

from cbir_ray.arrays import Doubles, Floats, Ints
from cbir_ray.atlas.diffusion_map import embed
from cbir_ray.atlas.distances import Distances, Measure

_CANDIDATES = 256
"""The most patches of one part that are compared, pair by pair, to find its medoid."""


def decimate(signatures: Floats, measure: Measure, keep: int) -> Ints:
    """Cut the type's diffusion map into `keep` parts of equal size, and pick each one's medoid.

    Where the map is a curve, the picks are evenly spaced along it, as in the paper. Where it is a
    cloud, they cover its width too.
    """
    if len(signatures) <= keep:
        return np.arange(len(signatures))
    fitted, places = embed(signatures, measure)
    parts = _equal_parts(places * fitted.eigenvalues, np.arange(len(places)), keep)
    return np.array([_medoid(signatures, measure, members) for members in parts])


def _equal_parts(places: Doubles, members: Ints, count: int) -> Iterator[Ints]:
    """Split the members along their widest axis, again and again, as a k-d tree does."""
    if count == 1:
        yield members
        return
    longest = places[members].var(axis=0).argmax()
    members = members[np.argsort(places[members, longest], kind="stable")]
    cut = len(members) * (count // 2) // count
    yield from _equal_parts(places, members[:cut], count // 2)
    yield from _equal_parts(places, members[cut:], count - count // 2)


def _medoid(signatures: Floats, measure: Measure, members: Ints) -> int:
    """The member whose distances to the others have the least sum."""
    members = members[:: -(-len(members) // _CANDIDATES)]
    return int(members[Distances(signatures[members], measure).within().sum(axis=1).argmin()])
