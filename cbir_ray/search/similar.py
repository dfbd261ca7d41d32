"""The slides most like a slide, from the index alone.

Each place in one slide's summary is matched with its likest in the other's, and the other way
round. Two slides are alike if most of each has a good match in the other.
"""

import threading
from collections import Counter
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
from cachetools import LRUCache, cached

from cbir_ray.backend.context import Backend
from cbir_ray.backend.filters import value_of
from cbir_ray.backend.residency import Origin
from cbir_ray.backend.scope import Scope, scope_of
from cbir_ray.backend.shard import Shard
from cbir_ray.catalog.cases import case_numbers
from cbir_ray.catalog.records import Place, SlideRecord, Snapshot
from cbir_ray.errors import DamagedError, InvalidError
from cbir_ray.index.summary import Summary, summarise
from cbir_ray.models.base import Region
from cbir_ray.models.hits import Missing
from cbir_ray.models.search import Query
from cbir_ray.models.similar import MatchingPlaces, Similar, SimilarSlide, SimilarSlides
from cbir_ray.profiles import profile_named
from cbir_ray.search.candidates import other_profile, unready, within_scope
from cbir_ray.search.rank import changed, has_changed
from cbir_ray.threads import one_blas_thread

_PAIRS = 4
_SUMMARY_BYTES = 512 * 2**20


class _Match(NamedTuple):
    score: float
    key: str
    places: list[MatchingPlaces]


def similar(backend: Backend, request: Similar) -> SimilarSlides:
    """Find the slides most like a slide, with the places that make each match."""
    archive, snapshot = backend.archive, backend.archive.snapshot()
    slide = snapshot.slide(request.slide)
    if not slide.space:
        raise InvalidError(f"The slide {slide.id!r} has no tissue, or is still being indexed.")
    if has_changed(slide):
        raise InvalidError(f"The slide {slide.id!r} has changed: index it again.")
    as_query = Query(slide=slide.id, region=slide.extent, exclude=request.exclude)
    scope = scope_of(snapshot, as_query, [Place(slide.key, slide.extent)], request.within, {})
    missing = [*scope.unmatched.report(), *other_profile(snapshot, scope, slide.profile)]
    summary = archive.shards.ask(snapshot, slide, partial(_summary, slide=slide))
    work = partial(_compare, wanted=summary, space=slide.space, scope=scope, top=request.top)
    results, absent = archive.shards.gather(snapshot, work, Origin.of_keys([slide.key]))
    absent = [*absent, *unready(snapshot, scope), *(gap for _, gaps in results for gap in gaps)]
    missing += within_scope(snapshot, absent, slide.profile, scope)
    reason = "Peers are not asked for similar slides."
    missing += [
        Missing(reason=reason, peer=name) for name in (archive.peers.names if archive.peers else ())
    ]

    matches = [match for found, _ in results for match in found if match.key in snapshot.by_key]
    found = [(snapshot.by_key[match.key], match) for match in _best(matches, request.top)]
    missing += [changed(other) for other, _ in found if has_changed(other)]
    found = [(other, match) for other, match in found if not has_changed(other)]
    return SimilarSlides(
        slides=[
            SimilarSlide(
                slide=s.id, case=s.case, tags=s.tags, score=match.score, places=match.places
            )
            for s, match in found
        ],
        votes=_votes(snapshot, [other for other, _ in found], request.vote.lower())
        if request.vote
        else {},
        complete=not missing,
        missing=missing,
    )


def _best(matches: Sequence[_Match], top: int) -> list[_Match]:
    return sorted(matches, key=lambda match: (-match.score, match.key))[:top]


def _votes(snapshot: Snapshot, slides: Sequence[SlideRecord], tag: str) -> dict[str, int]:
    """Each case has one voice, which is that of its best slide with the tag."""
    if not any(value_of(slide, tag) for slide in snapshot.slides.values()):
        raise InvalidError(f"No slide has a tag {tag!r} to vote on.")
    voters = [slide for slide in slides if value_of(slide, tag)]
    firsts = np.unique(case_numbers(slide.case for slide in voters))
    spellings: dict[str, str] = {}
    values = (value_of(voters[at], tag) or "" for at in firsts)
    return dict(Counter(spellings.setdefault(v.casefold(), v) for v in values).most_common())


@cached(
    LRUCache(_SUMMARY_BYTES, lambda summary: summary.vectors.nbytes),
    key=lambda shard, slide: slide.codes,
    lock=threading.Lock(),
)
def _summary(shard: Shard, slide: SlideRecord) -> Summary:
    tuning = profile_named(slide.profile).tuning
    return summarise(shard.index, shard.recipe(slide.profile), tuning, slide)


def _compare(
    shard: Shard, *, wanted: Summary, space: str, scope: Scope, top: int
) -> tuple[list[_Match], list[Missing]]:
    matches, missing = [], []
    with one_blas_thread:
        for slide in shard.by_key.values():
            if slide.space == space and scope.allows(slide.key):
                try:
                    matches.append(_match(wanted, _summary(shard, slide), slide.key))
                except DamagedError as error:
                    missing.append(Missing(reason=str(error), slides=[slide.id]))
    return _best(matches, top), missing


def _match(wanted: Summary, other: Summary, key: str) -> _Match:
    alike = wanted.vectors @ other.vectors.T
    partners, best = alike.argmax(axis=1), alike.max(axis=1)
    mutual = np.flatnonzero(alike.argmax(axis=0)[partners] == np.arange(len(partners)))
    places = [
        MatchingPlaces(
            query=Region.of(*wanted.boxes[at].tolist()),
            match=Region.of(*other.boxes[partners[at]].tolist()),
            similarity=round(float(best[at]), 4),
        )
        for at in mutual[np.argsort(-best[mutual], kind="stable")[:_PAIRS]]
    ]
    return _Match(round(float(best.mean() + alike.max(axis=0).mean()) / 2, 4), key, places)
