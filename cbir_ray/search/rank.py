"""Cutting a page of hits from the scored places of any kind of search."""

from collections import Counter
from pathlib import Path

import numpy as np

from cbir_ray.backend.ranking import Ranking
from cbir_ray.backend.scope import Scope
from cbir_ray.catalog.records import Place, SlideRecord, Snapshot
from cbir_ray.errors import CbirError
from cbir_ray.models.hits import Hit, Missing
from cbir_ray.models.search import Answer
from cbir_ray.search.mean_shift import same_place
from cbir_ray.slides import stamp, still_holds


def page(session: str, snapshot: Snapshot, ranking: Ranking, scope: Scope, top: int) -> Answer:
    hits: list[Hit] = []
    missing = list(ranking.missing)
    on_slide: Counter[str] = Counter()
    in_case: Counter[str] = Counter()
    usable: dict[str, bool] = {}
    for ranked in ranking.places:
        holder = ranked.place.holder
        case = f"{ranked.place.peer} {ranked.case}" if ranked.case else holder
        if holder not in usable:
            slide = snapshot.by_key.get(holder)
            usable[holder] = bool(ranked.place.peer or (slide and scope.allows(holder)))
            if slide and usable[holder] and has_changed(slide):
                usable[holder] = False
                missing.append(changed(slide))
        capped = on_slide[holder] == scope.per_slide or in_case[case] == scope.per_case
        if usable[holder] and not capped and not is_taken(ranked.place, scope):
            hits.append(ranked.hit())
            on_slide[holder] += 1
            in_case[case] += 1
            if len(hits) == top:
                break
    scale = None
    if hits and ranking.image_side:
        scale = round(hits[0].region.side / ranking.image_side, 2)
    return Answer(session=session, hits=hits, complete=not missing, missing=missing, scale=scale)


def is_taken(place: Place, scope: Scope) -> bool:
    taken = scope.taken.get(place.holder)
    return taken is not None and bool(same_place(np.array(place.region.box), taken).any())


def has_changed(slide: SlideRecord) -> bool:
    """Whether the file now holds something else. One that is out of reach keeps its index."""
    path = Path(slide.path)
    try:
        return not still_holds(path, stamp(path), slide.stamp, slide.fingerprint)
    except CbirError:
        return False


def changed(slide: SlideRecord) -> Missing:
    return Missing(
        reason="The file changed after it was indexed: index it again.", slides=[slide.id]
    )
