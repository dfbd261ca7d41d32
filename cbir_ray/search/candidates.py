"""Asking every shard for candidates, and cutting the shortlist as one shard would have."""

import math
from collections.abc import Sequence
from functools import lru_cache, partial

import numpy as np

from cbir_ray.arrays import Floats
from cbir_ray.backend.archive import Archive
from cbir_ray.backend.caps import Caps
from cbir_ray.backend.residency import UNKNOWN, Origin
from cbir_ray.backend.scope import Scope
from cbir_ray.backend.shard import Shard
from cbir_ray.catalog.cases import case_numbers
from cbir_ray.catalog.records import Snapshot
from cbir_ray.index.codes import Codebook
from cbir_ray.models.base import Profile
from cbir_ray.models.hits import Missing
from cbir_ray.search import stages
from cbir_ray.search.coarse import CAP_SLACK
from cbir_ray.search.probe import Candidates, Probe

_WINDOWS_PER_PLACE = 800
_SCAN_EXPONENT = 0.85
"""Ten times the windows have 10 ** (1 - this) times as many scanned."""

_read_codebook = lru_cache(maxsize=4)(Codebook.read)


def codebook_of(archive: Archive, space: str) -> Codebook:
    return _read_codebook(archive.files.path(space))


def find_candidates(
    archive: Archive,
    snapshot: Snapshot,
    probes: Sequence[Probe],
    scope: Scope,
    origin: Origin = UNKNOWN,
) -> list[Candidates]:
    """Run some probes in one call to each shard."""
    probes = [_with_share(snapshot, probe, scope) for probe in probes]
    while True:
        work = partial(_search, probes=probes, scope=scope)
        results, missing = archive.shards.gather(snapshot, work, origin)
        missing = [*missing, *unready(snapshot, scope)]
        found = [
            _joined(snapshot, [result[at] for result in results], missing, probe, scope)
            for at, probe in enumerate(probes)
        ]
        # Caps and exclusions may leave too little in the lists that were scanned.
        pairs = zip(probes, found, strict=True)
        if all(p.satisfied(len(c.keys)) or c.missing for p, c in pairs):
            return found
        probes = [probe._replace(share=probe.share * 8) for probe in probes]


def spread_over_slides(snapshot: Snapshot, scope: Scope, probe: Probe, least: int) -> Caps:
    """A cap of `least` places on each slide, or of more if few slides have to fill the probe."""
    slides = len(_extent(snapshot, probe.space)[0] if scope.only is None else scope.only)
    cap = max(least, math.ceil(probe.places / max(1, slides - len(scope.without))))
    return Caps(per_slide=math.ceil(cap / CAP_SLACK))


def unready(snapshot: Snapshot, scope: Scope) -> list[Missing]:
    names = [slide.id for slide in snapshot.unready if scope.allows(slide.key)]
    reason = "Indexing has not finished; if it was stopped, run it again."
    return [Missing(reason=reason, slides=names)] if names else []


def other_profile(snapshot: Snapshot, scope: Scope, profile: Profile) -> list[Missing]:
    """Name the slides that a filter chose, if none of them is of the query's profile."""
    chosen = [snapshot.by_key[key] for key in scope.only or () if key in snapshot.by_key]
    if not chosen or any(slide.profile == profile for slide in chosen):
        return []
    reason = f"The query is {profile}, and the filter leaves only slides of another profile."
    return [Missing(reason=reason, slides=sorted(slide.id for slide in chosen))]


def within_scope(
    snapshot: Snapshot, gaps: Sequence[Missing], profile: Profile, scope: Scope
) -> list[Missing]:
    """Leave out of the gaps the slides that a search would not have looked at."""
    missing = []
    for gap in gaps:
        held = [snapshot.slides[name] for name in gap.slides if name in snapshot.slides]
        if names := [s.id for s in held if s.profile == profile and scope.allows(s.key)]:
            missing.append(gap.model_copy(update={"slides": names}))
    return missing


def _search(shard: Shard, *, probes: Sequence[Probe], scope: Scope) -> list[Candidates]:
    return [stages.search(shard, probe, scope) for probe in probes]


def _with_share(snapshot: Snapshot, probe: Probe, scope: Scope) -> Probe:
    """Scan a number of the windows in question that grows far more slowly than the library."""
    numbers, windows, smallest, mpp = _extent(snapshot, probe.space)
    # Each level has a quarter of the windows of the one below.
    near = windows * np.minimum(1, probe.size.leeway * smallest / probe.size.side_on(mpp)) ** 2
    if scope.only is not None:
        near = near[[numbers[key] for key in scope.only if key in numbers]]
    budget = _WINDOWS_PER_PLACE * probe.places * probe.effort
    return probe._replace(share=(budget / max(float(near.sum()), budget)) ** _SCAN_EXPONENT)


@lru_cache(maxsize=4)
def _extent(snapshot: Snapshot, space: str) -> tuple[dict[str, int], Floats, Floats, Floats]:
    """The slides of a space by key, with their numbers of windows, smallest sides and scales."""
    slides = [slide for slide in snapshot.slides.values() if slide.space == space]
    facts = np.array([(s.windows, s.smallest, s.mpp or 0) for s in slides], np.float32)
    windows, smallest, mpp = facts.reshape(-1, 3).T
    return {slide.key: at for at, slide in enumerate(slides)}, windows, smallest, mpp


def _joined(
    snapshot: Snapshot, parts: list[Candidates], absent: list[Missing], probe: Probe, scope: Scope
) -> Candidates:
    joined = Candidates.joined(parts)
    missing = within_scope(snapshot, [*absent, *joined.missing], probe.profile, scope)
    # A shard may already hold slides of a later revision.
    order = np.lexsort((np.array(joined.keys, str), -joined.coarse))
    joined = joined.take(order[[joined.keys[at] in snapshot.by_key for at in order]])
    keys, slides = np.unique(np.array(joined.keys, str), return_inverse=True)
    cases = case_numbers(snapshot.by_key[key].case for key in keys.tolist())
    chosen = scope.caps.loosened(times=CAP_SLACK).admitted(slides, cases)
    return joined.take(chosen[: probe.places])._replace(missing=missing)
