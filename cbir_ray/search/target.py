"""Turning what is sought into a target: an expanded query, in one library's space."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from cbir_ray.arrays import Floats
from cbir_ray.backend.archive import Archive
from cbir_ray.backend.residency import UNKNOWN, Origin
from cbir_ray.backend.scope import Scope
from cbir_ray.catalog.records import Snapshot
from cbir_ray.index.codes import Codebook
from cbir_ray.index.description import Description
from cbir_ray.index.space import weighted
from cbir_ray.search.candidates import codebook_of, find_candidates, spread_over_slides
from cbir_ray.search.expand import Expanded, expand
from cbir_ray.search.probe import Candidates, Probe, Size
from cbir_ray.search.sought import Sought


class Target(NamedTuple):
    sought: Sought
    space: str
    query: Expanded
    size: Size
    unwhitened: Floats
    """The examples as `Space.unwhitened` gives them."""
    neighbours: Candidates
    """The places most like the examples themselves, which the query was expanded with."""
    origin: Origin = UNKNOWN
    """Where the examples and the neighbours came from."""

    def probe(self, vector: Floats, places: int) -> Probe:
        return Probe(self.sought.profile, self.space, vector, self.size, places)


def target_of(
    archive: Archive, snapshot: Snapshot, sought: Sought, around: Scope, origin: Origin = UNKNOWN
) -> Target | None:
    """Expand a query with its neighbours in `around`.

    With nothing searchable there is no target.
    """
    if not (name := snapshot.spaces.get(sought.profile)):
        return None
    codebook, tuning = codebook_of(archive, name), sought.tuning
    space, rings = codebook.space, [example.rings for example in sought.examples]
    examples, objectness = space.embed(rings), _objectness(codebook, sought)
    appearance, strictness, leeway = (
        float(np.interp(objectness, (0, 1), ends))
        for ends in (tuning.appearance, tuning.strictness, tuning.leeway)
    )
    size = sought.size._replace(strictness=strictness, leeway=leeway * sought.leeway)
    vector = weighted(examples.mean(axis=0), appearance)
    probe = Probe(
        sought.profile,
        name,
        vector,
        size,
        tuning.neighbours,
        refined=False,
        enough=0,
    )
    caps = spread_over_slides(snapshot, around, probe, tuning.neighbours_per_slide)
    (neighbours,) = find_candidates(archive, snapshot, [probe], replace(around, caps=caps), origin)
    query = expand(examples, appearance, neighbours.vectors, tuning)
    origin |= Origin.of_keys(neighbours.keys)
    return Target(sought, name, query, size, space.unwhitened(rings), neighbours, origin)


def _objectness(codebook: Codebook, sought: Sought) -> float:
    """From 0 for a kind of tissue to 1 for an object, by how unusually concentric the examples
    are."""
    if sought.kind:
        return float(sought.kind == "object")
    rank = codebook.concentric_rank(float(np.mean([e.concentric for e in sought.examples])))
    return float(np.interp(rank, sought.tuning.object_ranks, (0, 1)))


def with_neighbours(archive: Archive, target: Target, away: Sequence[Description]) -> Target:
    """Expand again, as a library that also held these places of its peers would have."""
    space, query = codebook_of(archive, target.space).space, target.query
    near = np.vstack([target.neighbours.vectors, space.embed([place.rings for place in away])])
    return target._replace(
        query=expand(query.examples, query.appearance, near, target.sought.tuning)
    )
