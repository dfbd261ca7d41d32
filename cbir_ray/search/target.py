"""Turning examples into a target: a profile, a size and an aim."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from cbir_ray.arrays import Floats, Pixels
from cbir_ray.backend.archive import Archive
from cbir_ray.backend.residency import UNKNOWN, Origin
from cbir_ray.backend.scope import Scope
from cbir_ray.catalog.records import Snapshot
from cbir_ray.encoders.encoder import Encoder
from cbir_ray.encoders.geometry import SMALLEST
from cbir_ray.errors import InvalidError
from cbir_ray.index.description import Description
from cbir_ray.models.base import Profile
from cbir_ray.profiles import profile_named
from cbir_ray.search.candidates import codebook_of, find_candidates
from cbir_ray.search.describe import describe_image
from cbir_ray.search.examples import check_size
from cbir_ray.search.expand import NEIGHBOURS, Aim, first_aim, settled_aim, strictness
from cbir_ray.search.probe import Candidates, Probe, Size

_LEEWAY, _LEEWAY_WITHOUT_SCALE = 1.9, 2.7
_ZOOMS = (0.74, 0.86, 1, 1.15, 1.35)
"""An image may match a window of any size on a level, and these span them."""


class Reading(NamedTuple):
    """One way to take the examples. An image has several: it fits some scale and profile best."""

    examples: list[Description]
    leeway: float = _LEEWAY

    @property
    def profile(self) -> Profile:
        return self.examples[0].profile

    @property
    def concentric(self) -> float:
        return float(np.mean([example.concentric for example in self.examples]))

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


class Target(NamedTuple):
    reading: Reading
    space: str
    aim: Aim
    size: Size
    plain: Floats
    """The examples as `Space.plain` gives them."""
    first_probes: Floats
    near: Candidates
    """What the first search found with those, before the aim moved away from the examples."""
    origin: Origin = UNKNOWN
    """Where the examples came from, and the neighbours that were mixed into the aim."""

    def probe(self, places: int) -> Probe:
        return Probe(self.reading.profile, self.space, self.aim.probe, self.size, places)


def readings_of(
    archive: Archive,
    snapshot: Snapshot,
    regions: list[Description],
    images: Sequence[tuple[Pixels, float | None]],
    scope: Scope,
) -> list[Reading]:
    profiles = sorted({region.profile for region in regions})
    if len(profiles) > 1:
        raise InvalidError("The examples come from both blood and tissue slides: use one kind.")
    if not images:
        return [Reading(regions)]
    allowed = [s for s in snapshot.slides.values() if s.space and scope.allows(s.key)]
    profiles = profiles or sorted({slide.profile for slide in allowed})
    for pixels, mpp in images if allowed else ():
        least = min(s.smallest * (s.mpp / mpp if s.mpp and mpp else 1) for s in allowed)
        check_size(
            np.sqrt(pixels.size / 3), least if mpp else min(least, SMALLEST / 2), "this library"
        )
    assert snapshot.spec
    encoder = Encoder(snapshot.spec, archive.files.read)
    leeway = _LEEWAY if regions or images[0][1] else _LEEWAY_WITHOUT_SCALE
    readings = []
    for profile in profiles:
        name = snapshot.spaces.get(profile)
        space = codebook_of(archive, name).space if name else None
        ways = [(images, zoom) for zoom in (_ZOOMS if len(images) + len(regions) == 1 else (1,))]
        if (kind := profile_named(profile)).tuning.context == 1:
            ways = [([(kind.framings(pixels)[0], mpp) for pixels, mpp in images], 1), (images, 1)]
        for shown, zoom in ways:
            told = [describe_image(encoder, profile, space, *image, zoom) for image in shown]
            readings.append(Reading(regions + told, leeway))
    return readings


def take_aim(
    archive: Archive,
    snapshot: Snapshot,
    readings: Sequence[Reading],
    own: Scope,
    origin: Origin = UNKNOWN,
) -> Target | None:
    """Choose the reading that the library matches best, and settle its aim on what it found.

    With nothing searchable there is no target.
    """
    usable = [reading for reading in readings if reading.profile in snapshot.spaces]
    if not usable:
        return None
    aims = [_first_aim(archive, snapshot.spaces[r.profile], r) for r in usable]
    # Each reading of an image is at one scale, and is best compared with one level.
    blended = len(usable) == 1
    probes = [
        Probe(r.profile, snapshot.spaces[r.profile], aim.probe, r.size, NEIGHBOURS, blended=blended)
        for r, aim in zip(usable, aims, strict=True)
    ]
    found = find_candidates(archive, snapshot, probes, own, origin)
    fits = [c.vectors @ p.vector for c, p in zip(found, probes, strict=True)]
    best = int(np.argmax([fit.max(initial=-1) for fit in fits]))
    reading, near, name, size = usable[best], found[best], probes[best].space, probes[best].size
    space = codebook_of(archive, name).space
    aim = settled_aim(reading.profile, space, aims[best], reading.concentric, near.vectors)
    if size.leeway > _LEEWAY and near.keys:
        closest = int(fits[best].argmax())
        factor = np.sqrt(near.boxes[closest, 2:].prod() / (size.width * size.height))
        mpp = snapshot.by_key[near.keys[closest]].mpp
        size = Size(size.width * factor, size.height * factor, mpp, _LEEWAY)
    alike = [at for at, probe in enumerate(probes) if probe.space == name]
    return Target(
        reading,
        name,
        aim,
        size._replace(strictness=strictness(reading.profile, aim)),
        space.plain([example.rings for example in reading.examples]),
        np.array([probes[at].vector for at in alike]),
        Candidates.joined([found[at] for at in alike])._replace(missing=near.missing),
        origin | Origin.of_keys(near.keys),
    )


def _first_aim(archive: Archive, space: str, reading: Reading) -> Aim:
    vectors = codebook_of(archive, space).space.embed([e.rings for e in reading.examples])
    return first_aim(reading.profile, vectors, reading.concentric)


def with_neighbours(archive: Archive, target: Target, away: Sequence[Description]) -> Target:
    """Settle the aim again, as a library that also held these places of its peers would have."""
    reading, space = target.reading, codebook_of(archive, target.space).space
    aim = first_aim(reading.profile, target.aim.examples, reading.concentric)
    near = np.vstack([target.near.vectors, space.embed([told.rings for told in away])])
    near = near[np.argsort(-(near @ aim.probe), kind="stable")[:NEIGHBOURS]]
    return target._replace(aim=settled_aim(reading.profile, space, aim, reading.concentric, near))
