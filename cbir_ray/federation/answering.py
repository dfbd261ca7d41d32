"""Answering the searches of other deployments: peers, which have other slides, and mirrors.

No handler that a peer can call asks a further deployment, so queries cannot go round in a loop.
"""

import hashlib
from collections.abc import Mapping
from dataclasses import replace
from functools import lru_cache
from itertools import islice

from cbir_ray.backend.archive import Archive
from cbir_ray.backend.caps import Caps
from cbir_ray.backend.context import Backend
from cbir_ray.backend.peers import from_wire, to_wire
from cbir_ray.backend.scope import Scope
from cbir_ray.browse import slides
from cbir_ray.catalog.records import LabelRecord, Place, Snapshot
from cbir_ray.errors import ForbiddenError, InvalidError, NotFoundError
from cbir_ray.federation.sharing import Shared
from cbir_ray.models.files import File
from cbir_ray.models.hits import Missing
from cbir_ray.models.peers import MirrorPage, PeerDescribe, PeerPlace, PeerPlaces, PeerSearch
from cbir_ray.models.search import Answer
from cbir_ray.models.slides import Crop
from cbir_ray.search.candidates import codebook_of
from cbir_ray.search.examples import describe_places
from cbir_ray.search.rank import is_taken
from cbir_ray.search.sought import Sought
from cbir_ray.search.target import target_of
from cbir_ray.sessions.searches import new_session, next_page, search_for
from cbir_ray.sessions.shortlist import Labelled, Scored, Trained, fit, shortlist


def search(backend: Backend, request: PeerSearch) -> PeerPlaces:
    """Search this library's own slides for another deployment."""
    archive = backend.archive
    snapshot, profile = archive.snapshot(), request.examples[0].profile
    _check_encoder(snapshot, request.encoder)
    shared = Shared(backend, snapshot)
    inside, unmatched, gaps = shared.filtered(request.within)
    if not (space := snapshot.spaces.get(profile)):
        return PeerPlaces(places=[], unmatched=unmatched)
    values = len(codebook_of(archive, space).space.mean)
    examples = [from_wire(example, profile, values) for example in request.examples]
    labels = [(from_wire(place, profile, values), True) for place in request.right]
    labels += [(from_wire(place, profile, values), False) for place in request.wrong]

    scope = Scope(
        only=frozenset(slide.key for slide in inside if slide.case not in request.without_cases),
        caps=Caps(request.per_slide, request.per_case),
    ).skipping(map(Place.from_id, request.taken))
    sought = Sought(examples, request.leeway, request.kind)
    best, missing = _best(archive, snapshot, sought, labels, scope, request.top)
    places = _described(archive, snapshot, shared, best)
    return PeerPlaces(places=places, missing=[*missing, *gaps], unmatched=unmatched)


def describe(backend: Backend, request: PeerDescribe) -> PeerPlaces:
    """Describe hits that another deployment's user has labelled."""
    snapshot = backend.archive.snapshot()
    _check_encoder(snapshot, request.encoder)
    shared = Shared(backend, snapshot)
    places = [
        place
        for place in map(Place.from_id, request.hits)
        if (slide := shared.slides.get(place.holder))
        and place.region.clipped_to(slide.extent) == place.region
    ]
    scores = dict.fromkeys(places, 0.0)
    return PeerPlaces(places=_described(backend.archive, snapshot, shared, scores))


def crop(backend: Backend, request: Crop, slide: str) -> File:
    """Cut a region out of a slide for another deployment."""
    snapshot = backend.archive.snapshot()
    # The asker's stored labels name our slides as `key@peer`, and its hits name them by id.
    record = snapshot.slides.get(slide) or snapshot.by_key.get(slide.partition("@")[0])
    if not record or record.key not in Shared(backend, snapshot).slides:
        raise NotFoundError(f"There is no slide {slide!r} among those that are shared.")
    return slides.crop(backend, request, record.id)


def page(backend: Backend, request: MirrorPage) -> Answer:
    """As a mirror, compute a page of hits for an overloaded deployment with the same slides."""
    archive = replace(backend.archive, peers=None)
    snapshot = archive.snapshot()
    if Shared(backend, snapshot).withholds:
        raise ForbiddenError(
            "A mirror of slides that are not tagged cloud=yes needs a reader's token."
        )
    if request.slides != slides_digest(snapshot):
        raise InvalidError("The mirror does not hold the same slides.")
    session = new_session(backend, request.query)
    labels = [
        LabelRecord(Place.from_id(hit), hit, right, None) for hit, right in request.labels.items()
    ]
    return next_page(archive, session, search_for(session), labels, request.top, request.within)


def fetch(backend: Backend, request: Crop, peer: str, slide: str) -> File:
    """Cut a region out of a peer's slide."""
    peers = backend.archive.peers
    if not peers or peer not in peers.names:
        raise NotFoundError(f"There is no peer {peer!r}.")
    return peers.crop(peer, slide, request)


def _best(
    archive: Archive, snapshot: Snapshot, sought: Sought, labels: Labelled, scope: Scope, top: int
) -> tuple[dict[Place, float], list[Missing]]:
    """Learn a model in this library's own space, and score twice as many places as asked."""
    target = target_of(archive, snapshot, sought, Scope(only=scope.only))
    if target is None:
        return {}, []
    trained = Trained(target, labels, fit(archive, target, labels), [])
    found = shortlist(archive, snapshot, trained, scope, top)
    free = (
        h for h in Scored(archive, snapshot, trained, found).best() if not is_taken(h.place, scope)
    )
    return {hit.place: hit.score for hit in islice(free, 2 * top)}, found.missing


def _described(
    archive: Archive, snapshot: Snapshot, shared: Shared, scores: Mapping[Place, float]
) -> list[PeerPlace]:
    """Put scored places in the form that the asker can score again, if they can be read."""
    descriptions = describe_places(archive, snapshot, scores)
    return [
        PeerPlace(
            hit=place.id,
            slide=shared.slides[place.key].id,
            case=shared.slides[place.key].case,
            tags=shared.tags_of(shared.slides[place.key]),
            description=to_wire(descriptions[place]),
            score=score,
        )
        for place, score in scores.items()
        if place in descriptions
    ]


@lru_cache(maxsize=1)
def slides_digest(snapshot: Snapshot) -> str:
    """Hash what a mirror has to share with us, so that its hits are valid in this library too."""
    facts = [(s.id, s.key, s.case, s.profile, s.tags) for s in snapshot.slides.values()]
    return hashlib.sha256(repr((snapshot.encoder, facts)).encode()).hexdigest()


def _check_encoder(snapshot: Snapshot, encoder: str) -> None:
    if snapshot.encoder not in (None, encoder):
        raise InvalidError(f"Its encoder is {snapshot.encoder}, and the asker's is {encoder}.")
