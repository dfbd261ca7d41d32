"""Scored places from any kind of search, and cutting a page from them."""

from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple, Protocol

import numpy as np

from cbir_ray.errors import CbirError
from cbir_ray.models.search import Answer, Hit, Missing
from cbir_ray.search.mean_shift import same_place
from cbir_ray.search.scope import Scope
from cbir_ray.service.backend import Archive
from cbir_ray.slides import stamp, still_holds
from cbir_ray.store.records import LabelRecord, Place, SlideRecord, Snapshot


class Ranked(NamedTuple):
    place: Place
    slide: str
    case: str | None
    score: float
    surprise: float | None = None

    def hit(self) -> Hit:
        return Hit(
            id=self.place.id,
            slide=self.slide,
            region=self.place.region,
            score=round(self.score, 4),
            surprise=None if self.surprise is None else round(self.surprise, 1),
            peer=self.place.peer,
        )


class Ranking(NamedTuple):
    places: Iterable[Ranked]
    """Best first, each a different object."""
    missing: Sequence[Missing] = ()
    image_side: float | None = None
    """The side of the query, if that was an image of unknown scale."""


class Search(Protocol):
    """What a session keeps in memory. It can always be made again from the session's record."""

    def rank(
        self,
        archive: Archive,
        snapshot: Snapshot,
        labels: Sequence[LabelRecord],
        scope: Scope,
        top: int,
    ) -> Ranking:
        """Rank enough places that `top` are left after the scope's caps."""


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
