"""Cutting a page of hits from the scored places of any kind of search."""

from collections.abc import Iterable, Sequence
from functools import cache
from itertools import islice
from pathlib import Path

import numpy as np

from cbir_ray.backend.caps import Caps
from cbir_ray.backend.ranking import Ranked, Ranking, Scale
from cbir_ray.backend.scope import Scope
from cbir_ray.catalog.cases import case_numbers
from cbir_ray.catalog.records import Place, SlideRecord, Snapshot
from cbir_ray.errors import CbirError
from cbir_ray.models.hits import Hit, Missing
from cbir_ray.models.search import Answer
from cbir_ray.search.places import same_place
from cbir_ray.slides import recent_stamp, still_holds

_UNCERTAIN = 8
"""How many of the places that the model is least sure of are offered with a page."""


def page(session: str, snapshot: Snapshot, ranking: Ranking, scope: Scope, top: int) -> Answer:
    """The first `top` places of a ranking that the scope allows."""
    missing = list(ranking.missing)

    @cache
    def usable(key: str) -> bool:
        slide = snapshot.by_key.get(key)
        if slide is None or not scope.allows(key):
            return False
        if has_changed(slide):
            missing.append(changed(slide))
            return False
        return True

    def allowed(places: Iterable[Ranked], count: int) -> list[Hit]:
        free: Iterable[Ranked] = (
            ranked
            for ranked in places
            if (ranked.place.peer or usable(ranked.place.key)) and not is_taken(ranked.place, scope)
        )
        if scope.caps:
            free = _capped(list(free), scope.caps)
        return [ranked.hit() for ranked in islice(free, count)]

    hits = allowed(ranking.places, top)
    shown = {hit.id for hit in hits}
    uncertain = allowed((x for x in ranking.uncertain if x.place.id not in shown), _UNCERTAIN)
    return Answer(
        session=session,
        hits=hits,
        uncertain=uncertain,
        complete=not missing,
        missing=missing,
        scale=_scale_on(snapshot, hits[0], ranking.scale) if hits and ranking.scale else None,
    )


def _scale_on(snapshot: Snapshot, hit: Hit, scale: Scale) -> float:
    """An uploaded picture's scale, in the pixels of a hit's slide."""
    slide = None if hit.peer else snapshot.slides.get(hit.slide)
    ratio = scale.mpp / slide.mpp if scale.mpp and slide and slide.mpp else 1
    return float(f"{scale.pixels * ratio:.3g}")


def _capped(places: Sequence[Ranked], caps: Caps) -> list[Ranked]:
    holders = [ranked.place.holder for ranked in places]
    _, firsts, slides = np.unique(np.array(holders, str), return_index=True, return_inverse=True)
    # Two deployments may give one name to different patients.
    cases = case_numbers(
        places[at].case and (places[at].place.peer, places[at].case) for at in firsts
    )
    return [places[at] for at in caps.admitted(slides, cases)]


def is_taken(place: Place, scope: Scope) -> bool:
    """Whether a place is the query's own or has a label, and so may not be a hit."""
    taken = scope.taken.get(place.holder)
    return taken is not None and bool(same_place(np.array(place.region.box), taken).any())


def has_changed(slide: SlideRecord) -> bool:
    """Whether the file now holds something else. One that is out of reach keeps its index."""
    path = Path(slide.path)
    try:
        return not still_holds(path, recent_stamp(path), slide.stamp, slide.fingerprint)
    except CbirError:
        return False


def changed(slide: SlideRecord) -> Missing:
    return Missing(
        reason="The file changed after it was indexed: index it again.", slides=[slide.id]
    )
