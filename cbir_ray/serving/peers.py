"""Asking other deployments, within the residency rule and a deadline."""

import time
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace

from cbir_ray.backend.archive import Archive
from cbir_ray.backend.peers import PeerHit, Question, from_wire, to_wire
from cbir_ray.backend.residency import UNKNOWN, Origin
from cbir_ray.calls.endpoint import Endpoint, Reply, Request
from cbir_ray.calls.peers import SHARED_CROP, SHARED_PLACES, SHARED_SEARCH
from cbir_ray.catalog.records import Place, Snapshot
from cbir_ray.client import Client
from cbir_ray.errors import CbirError, InvalidError, UnavailableError
from cbir_ray.federation.sharing import passing_by_name, without_private_names
from cbir_ray.index.description import Description
from cbir_ray.models.base import Region
from cbir_ray.models.files import File
from cbir_ray.models.filters import Within
from cbir_ray.models.hits import Missing
from cbir_ray.models.peers import MAX_PLACES, PeerDescribe, PeerPlaces, PeerSearch
from cbir_ray.models.search import Query
from cbir_ray.models.slides import Crop
from cbir_ray.search.candidates import codebook_of
from cbir_ray.serving.settings import Peer
from cbir_ray.serving.timings import Timings

_IN_HAND = 64
_PRIVATE = "It was not asked: the query draws on an upload or on a slide that stays on-prem."


class Link:
    """The line to one peer."""

    def __init__(self, peer: Peer) -> None:
        self.peer = peer
        self._client = Client(
            str(peer.url), peer.token(), trust=peer.trust, timeout=peer.deadline_seconds
        )
        self._threads = ThreadPoolExecutor(_IN_HAND, f"peer {peer.name}")

    def may_receive(self, origin: Origin, snapshot: Snapshot) -> bool:
        return self.peer.private_queries or origin.may_leave(snapshot)

    def start(
        self, endpoint: Endpoint[Request, Reply], request: Request, **path: str
    ) -> Future[Reply]:
        return self._threads.submit(lambda: self._client.call(endpoint, request, **path))

    def finish(self, call: Future[Reply], started: float) -> Reply:
        """The client's own timeout is for each read, which a slow trickle would never reach."""
        seconds = self.peer.deadline_seconds
        try:
            return call.result(timeout=max(0, started + seconds - time.monotonic()))
        except TimeoutError:
            call.cancel()
            raise UnavailableError(f"It did not answer within {seconds:g} s.") from None

    def call(self, endpoint: Endpoint[Request, Reply], request: Request, **path: str) -> Reply:
        return self.finish(self.start(endpoint, request, **path), time.monotonic())


class HttpPeers:
    """The `Peers` of a server, whose own slides are in `archive`."""

    def __init__(self, peers: Sequence[Peer], archive: Archive, timings: Timings) -> None:
        self._links = {peer.name: Link(peer) for peer in peers}
        self._archive, self._timings = archive, timings
        self.names = list(self._links)

    def search(
        self, question: Question, query: Query, origin: Origin = UNKNOWN
    ) -> tuple[list[PeerHit], list[Missing]]:
        snapshot, started = self._archive.snapshot(), time.monotonic()
        hits: list[PeerHit] = []
        missing: list[Missing] = []
        calls = {}
        # A filter's value is refused only if every peer searched all its slides and lacks it.
        unmatched = question.scope.unmatched
        nowhere = set(unmatched.terms)
        for name in dict.fromkeys(self.names if query.peers is None else query.peers):
            if not (link := self._links.get(name)):
                raise InvalidError(f"There is no peer {name!r}; there are {', '.join(self.names)}.")
            within = question.scope.within
            if not link.peer.private_queries:
                within = without_private_names(within, snapshot)
            if not all(within.values()):
                continue
            if not link.may_receive(origin, snapshot):
                missing.append(Missing(reason=_PRIVATE, peer=name))
                nowhere.clear()
            else:
                request = _request(question, query, within, snapshot, name)
                calls[name] = link.start(SHARED_SEARCH, request)
        with self._timings.stage("peers"):
            for name, call in calls.items():
                try:
                    answer = self._links[name].finish(call, started)
                    found = self._read(answer, name, snapshot)
                except CbirError as error:
                    missing.append(Missing(reason=str(error), peer=name))
                    nowhere.clear()
                    continue
                nowhere &= set() if answer.missing else set(answer.unmatched)
                found = passing_by_name(found, question.scope.within)
                hits += [
                    hit for hit in found if hit.description.profile == question.examples[0].profile
                ]
                missing += [gap.model_copy(update={"peer": name}) for gap in answer.missing]
        if query.peers != []:
            missing += unmatched.report(set(unmatched.terms) - nowhere)
        # A slide that is held here, or by two peers, is counted once.
        holders: dict[str, str | None] = dict.fromkeys(snapshot.by_key)
        return [
            h for h in hits if holders.setdefault(h.place.key, h.place.peer) == h.place.peer
        ], missing

    def describe(self, places: Sequence[Place]) -> dict[Place, Description]:
        snapshot = self._archive.snapshot()
        found: dict[Place, Description] = {}
        for name, link in self._links.items():
            hits = [place._replace(peer=None).id for place in places if place.peer == name]
            try:
                for at in range(0, len(hits), MAX_PLACES):
                    request = PeerDescribe(
                        encoder=snapshot.encoder or "", hits=hits[at : at + MAX_PLACES]
                    )
                    answer = link.call(SHARED_PLACES, request)
                    found |= {h.place: h.description for h in self._read(answer, name, snapshot)}
            except CbirError:
                continue
        return found

    def crop(self, peer: str, slide: str, request: Crop) -> File:
        try:
            picture = self._links[peer].call(SHARED_CROP, request, slide=slide)
        except CbirError as error:
            # The peer's refusal of our token must not look like a refusal of the caller's.
            kind = type(error) if error.status in (404, 413, 422) else UnavailableError
            raise kind(f"The peer {peer}: {error}") from None
        return File(data=picture.data, media_type=f"image/{request.format}")

    def _read(self, answer: PeerPlaces, peer: str, snapshot: Snapshot) -> list[PeerHit]:
        hits = []
        for found in answer.places:
            profile = found.description.profile
            if space := snapshot.spaces.get(profile):
                values = len(codebook_of(self._archive, space).space.mean)
                place = Place.from_id(found.hit)._replace(peer=peer)
                description = from_wire(found.description, profile, values)
                hits.append(
                    PeerHit(place, found.slide, found.case, found.tags, description, found.score)
                )
        return hits


def with_peers(archive: Archive, listed: Sequence[Peer], timings: Timings) -> Archive:
    """Give an archive its peers. Mirrors are not among them: they add no slides."""
    peers = [peer for peer in listed if not peer.mirror]
    return replace(archive, peers=HttpPeers(peers, archive, timings) if peers else None)


def _request(
    question: Question, query: Query, within: Within, snapshot: Snapshot, peer: str
) -> PeerSearch:
    scope, labels = question.scope, question.labels[-MAX_PLACES:]
    own = [snapshot.slides.get(example.slide or "") for example in query.all_examples]
    return PeerSearch(
        encoder=question.encoder,
        examples=list(map(to_wire, question.examples)),
        leeway=question.leeway,
        kind=question.kind,
        right=[to_wire(place) for place, relevant in labels if relevant],
        wrong=[to_wire(place) for place, relevant in labels if not relevant],
        taken=[
            Place(holder.partition("@")[0], Region.of(*box)).id
            for holder, boxes in scope.taken.items()
            if holder.endswith(f"@{peer}")
            for box in boxes.tolist()
        ],
        within=within,
        without_cases=[s.case for s in own if s and s.case and query.exclude == "case"],
        per_slide=scope.caps.per_slide,
        per_case=scope.caps.per_case,
        top=question.top,
    )
