"""Answering other deployments. Nothing here asks a further one, so queries cannot loop."""

import hashlib
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import islice

from cbir_ray.backend.archive import Archive
from cbir_ray.backend.context import Backend
from cbir_ray.backend.peers import PeerHit, from_wire, to_wire
from cbir_ray.backend.scope import Scope, keys_within
from cbir_ray.browse import slides
from cbir_ray.catalog.records import LabelRecord, Place, SlideRecord, Snapshot
from cbir_ray.catalog.tokens import list_tokens
from cbir_ray.errors import ForbiddenError, InvalidError, NotFoundError
from cbir_ray.models.files import File
from cbir_ray.models.hits import Missing
from cbir_ray.models.peers import MirrorPage, PeerDescribe, PeerPlace, PeerPlaces, PeerSearch
from cbir_ray.models.search import Answer
from cbir_ray.models.slides import Crop
from cbir_ray.search.candidates import codebook_of
from cbir_ray.search.examples import describe_places
from cbir_ray.search.rank import is_taken
from cbir_ray.search.target import Reading, take_aim
from cbir_ray.sessions.dense import Taught, Trained, fit, ranked, shortlist
from cbir_ray.sessions.searches import new_session, next_page, search_for


def search(backend: Backend, request: PeerSearch) -> PeerPlaces:
    """Search this library's own slides for another deployment."""
    archive = backend.archive
    snapshot, profile = archive.snapshot(), request.examples[0].profile
    _check_encoder(snapshot, request.encoder)
    if not (space := snapshot.spaces.get(profile)):
        return PeerPlaces(places=[])
    values = len(codebook_of(archive, space).space.mean)
    examples = [from_wire(example, profile, values) for example in request.examples]
    labels = [(from_wire(place, profile, values), True) for place in request.right]
    labels += [(from_wire(place, profile, values), False) for place in request.wrong]

    shared = _shared(backend, snapshot)
    withheld = len(snapshot.slides) > len(shared)
    inside = keys_within(snapshot, request.within, strict=False)
    only = {key for key, slide in shared.items() if slide.case not in request.without_cases}
    scope = Scope(
        only=frozenset(only if inside is None else only & inside),
        per_slide=request.per_slide,
        per_case=request.per_case,
    ).skipping(map(Place.from_id, request.taken))
    reading = Reading(examples, request.leeway)
    hits, missing = _best(archive, snapshot, reading, labels, scope, request.top)
    reason = "Some of its slides stay on its premises, and were not searched."
    return _places(hits, missing + [Missing(reason=reason)] * withheld)


def describe(backend: Backend, request: PeerDescribe) -> PeerPlaces:
    """Describe hits that another deployment's user has labelled."""
    snapshot = backend.archive.snapshot()
    _check_encoder(snapshot, request.encoder)
    shared = _shared(backend, snapshot)
    places = [
        place
        for place in map(Place.from_id, request.hits)
        if (slide := shared.get(place.holder))
        and place.region.clipped_to(slide.extent) == place.region
    ]
    described = describe_places(backend.archive, snapshot, places).items()
    return _places(
        [PeerHit(p, shared[p.key].id, shared[p.key].case, told) for p, told in described]
    )


def crop(backend: Backend, request: Crop, slide: str) -> File:
    """Cut a region out of a slide for another deployment."""
    snapshot = backend.archive.snapshot()
    # A stored label knows a peer's slide by its key alone.
    record = snapshot.slides.get(slide) or snapshot.by_key.get(slide.partition("@")[0])
    if not record or record.key not in _shared(backend, snapshot):
        raise NotFoundError(f"There is no slide {slide!r} among those that are shared.")
    return slides.crop(backend, request, record.id)


def page(backend: Backend, request: MirrorPage) -> Answer:
    """Work out a page for a deployment with the same slides that is at its limit."""
    archive = replace(backend.archive, peers=None)
    snapshot = archive.snapshot()
    if len(_shared(backend, snapshot)) < len(snapshot.slides):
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
    archive: Archive, snapshot: Snapshot, reading: Reading, labels: Taught, scope: Scope, top: int
) -> tuple[list[PeerHit], list[Missing]]:
    """Learn a model in this library's own space, and describe twice as many places as asked."""
    target = take_aim(archive, snapshot, [reading], Scope(only=scope.only))
    if target is None:
        return [], []
    trained = Trained(target, labels, fit(archive, target, labels), [])
    found = shortlist(archive, snapshot, trained, scope, top)
    free = (h for h in ranked(archive, snapshot, trained, found) if not is_taken(h.place, scope))
    best = list(islice(free, 2 * top))
    told = describe_places(archive, snapshot, [hit.place for hit in best])
    hits = [
        PeerHit(h.place, h.slide, h.case, told[h.place], h.score) for h in best if h.place in told
    ]
    return hits, found.missing


@lru_cache(maxsize=1)
def slides_digest(snapshot: Snapshot) -> str:
    """Two libraries with the same digest give hits that are valid in both."""
    facts = [(s.id, s.key, s.case, s.profile, s.tags) for s in snapshot.slides.values()]
    return hashlib.sha256(repr((snapshot.encoder, facts)).encode()).hexdigest()


def _shared(backend: Backend, snapshot: Snapshot) -> dict[str, SlideRecord]:
    """A reader sees every slide anyway. A peer's token sees those that may leave the premises."""
    roles = {token.name: token.role for token in list_tokens(backend.archive.catalog)}
    everything = backend.user is None or roles.get(backend.user) in ("reader", "admin")
    return {key: slide for key, slide in snapshot.by_key.items() if everything or slide.cloud}


def _check_encoder(snapshot: Snapshot, encoder: str) -> None:
    if snapshot.encoder not in (None, encoder):
        raise InvalidError(f"Its encoder is {snapshot.encoder}, and the asker's is {encoder}.")


def _places(hits: Sequence[PeerHit], missing: Sequence[Missing] = ()) -> PeerPlaces:
    places = [
        PeerPlace(
            hit=place.id, slide=slide, case=case, description=to_wire(description), score=score
        )
        for place, slide, case, description, score in hits
    ]
    return PeerPlaces(places=places, missing=list(missing))
