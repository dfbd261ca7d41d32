"""Descriptions of labelled places, which are kept from one call to the next.

A place on the tissue mask is described from the index in a moment. One that was drawn off the mask
has to be read and encoded, and hundreds of those take longer than a call to an actor may. So places
are described a few at a time, and each batch is kept as soon as it is done. If the caller gives up,
its next try starts where this one got to.
"""

import threading
from collections.abc import Hashable, Sequence

from cachetools import LRUCache

from cbir_ray.backend.archive import Archive
from cbir_ray.catalog.records import Place, Snapshot
from cbir_ray.errors import UnavailableError
from cbir_ray.index.description import Description
from cbir_ray.search.examples import describe_places

PLACES_PER_CALL = 50
_BYTES_KEPT = 64 * 2**20

_kept: LRUCache[Hashable, Description] = LRUCache(_BYTES_KEPT, lambda kept: kept.rings.nbytes)
_lock = threading.Lock()


def describe_labelled(
    archive: Archive, snapshot: Snapshot, places: Sequence[Place]
) -> dict[Place, Description]:
    """Describe places on this library's slides, leaving out those that cannot be reached."""

    def version(place: Place) -> Hashable:
        slide = snapshot.by_key[place.key]
        return place, slide.maps, slide.basis, slide.space, slide.mpp

    here = [place for place in places if place.holder in snapshot.by_key]
    with _lock:
        found = {place: kept for place in here if (kept := _kept.get(version(place)))}
    waiting = [place for place in here if place not in found]
    while waiting:
        batch, waiting = waiting[:PLACES_PER_CALL], waiting[PLACES_PER_CALL:]
        try:
            fresh = describe_places(archive, snapshot, batch)
        except UnavailableError:
            fresh = {}
        with _lock:
            _kept.update({version(place): description for place, description in fresh.items()})
        found |= fresh
        # Asking again for a slide that is out of reach would only wait as long again.
        unreachable = {place.key for place in batch if place not in fresh}
        waiting = [place for place in waiting if place.key not in unreachable]
    return found
