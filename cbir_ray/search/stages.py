"""One shard's part of a search: the coarse stage, and then the fine stage."""

import numpy as np

from cbir_ray.backend.scope import Scope
from cbir_ray.backend.shard import Shard
from cbir_ray.encoders.geometry import DIMENSIONS
from cbir_ray.errors import DamagedError
from cbir_ray.models.hits import Missing
from cbir_ray.search import coarse, fine
from cbir_ray.search.probe import Candidates, Probe, Size


def search(shard: Shard, probe: Probe, scope: Scope) -> Candidates:
    """Run the coarse and the fine stage. A slide with a damaged index file is named."""
    index = shard.windows(probe.profile, probe.space)
    if index is None:
        return Candidates.joined()
    missing = [why for key, why in index.unreadable.items() if scope.allows(key)]
    windows, how = coarse.search(index, probe, scope), shard.recipe(probe.profile)
    readable = np.ones(len(index.slides), np.bool_)
    for number in np.unique(windows.slides):
        try:
            shard.index.open(index.slides[number], how)
        except DamagedError as error:
            readable[number] = False
            missing.append(Missing(reason=str(error), slides=[index.slides[number].id]))
    slides, levels, boxes, scores = windows.take(np.flatnonzero(readable[windows.slides]))
    if not len(slides):
        return Candidates.joined()._replace(missing=missing)
    found = fine.refine(shard.index, how, probe, index.slides, slides, levels, boxes)
    return Candidates([index.slides[at].key for at in slides], scores, *found, missing)


def warm(shard: Shard) -> None:
    """Load the codes and compile the kernels, so that the first query is as fast as any."""
    for profile, space in shard.searchable_spaces.items():
        vector = np.ones(DIMENSIONS, np.float32)
        search(shard, Probe(profile, space, vector, Size(1, 1, None, 1), places=1), Scope())
