"""The default search: rings on the feature maps, refined by AdaBoost."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from cbir_ray.arrays import Bools, Doubles, Floats
from cbir_ray.backend.archive import Archive
from cbir_ray.backend.peers import PeerHit, Question
from cbir_ray.backend.ranking import Ranked, Ranking
from cbir_ray.backend.residency import UNKNOWN, Origin
from cbir_ray.backend.scope import Scope
from cbir_ray.catalog.records import LabelRecord, Place, SessionRecord, Snapshot
from cbir_ray.index.description import Description
from cbir_ray.models.base import Region
from cbir_ray.models.hits import Missing
from cbir_ray.search.candidates import (
    codebook_of,
    find_candidates,
    other_profile,
    unready,
    within_scope,
)
from cbir_ray.search.coarse import CAP_SLACK
from cbir_ray.search.examples import (
    check_size,
    describe_examples,
    describe_places,
    example_places,
    nothing_left,
)
from cbir_ray.search.mean_shift import merge
from cbir_ray.search.probe import Candidates
from cbir_ray.search.target import Target, readings_of, take_aim, with_neighbours
from cbir_ray.sessions.described import PLACES_PER_CALL, describe_labelled
from cbir_ray.sessions.model import MOST_TAUGHT, Learner, Model, Unlabelled, learn
from cbir_ray.sessions.verdicts import is_lost, standing_examples, unused
from cbir_ray.slides import decode_image

Taught = Sequence[tuple[Description, bool]]

_UNREAD = "The slide could not be read just now."
_EXAMPLE_LOST = (
    "A slide that the query was cut from was removed or has changed, so the search goes on from "
    "its other examples and its labels."
)


class Trained(NamedTuple):
    target: Target
    taught: Taught
    model: Model
    missing: list[Missing]
    origin: Origin = UNKNOWN
    """Where all that the model was learned from came from."""


class DenseSearch:
    """One session's descriptions and target, kept for as long as the slides stay the same."""

    def __init__(self, session: SessionRecord, learner: Learner = learn) -> None:
        self._session, self._learner = session, learner
        self._revision = -1
        self._target: Target | None = None
        self._examples: list[Place] = []
        """The query's own places that the target was made from."""
        self._at_peers: dict[Place, Description] = {}

    def rank(
        self,
        archive: Archive,
        snapshot: Snapshot,
        labels: Sequence[LabelRecord],
        scope: Scope,
        top: int,
    ) -> Ranking:
        query, trained = self._session.query, self.train(archive, snapshot, labels, scope)
        if trained is None:
            return Ranking([], unready(snapshot, scope))
        found = shortlist(archive, snapshot, trained, scope, top)
        target, profile = trained.target, trained.target.reading.profile
        # A query that was expanded without some shard is not the whole library's.
        unsearched = found.missing or within_scope(snapshot, target.near.missing, profile, scope)
        missing = [*trained.missing, *unsearched, *other_profile(snapshot, scope, profile)]
        found = Candidates.joined([*self._sources(trained, scope), found])
        away: list[PeerHit] = []
        if archive.peers:
            question = Question(snapshot.encoder or "", *target.reading, trained.taught, scope, top)
            away, unanswered = archive.peers.search(question, query, trained.origin)
            missing += unanswered
        if away and not self._images:
            target = with_neighbours(archive, target, [hit.description for hit in away])
            model = fit(archive, target, trained.taught, self._learner)
            trained = trained._replace(target=target, model=model)
        side = None
        if query.image is not None and query.mpp is None:
            image = target.reading.examples[-len(self._images)]
            side = float(np.sqrt(image.width * image.height))
        return Ranking(ranked(archive, snapshot, trained, found, away), missing, side)

    def train(
        self, archive: Archive, snapshot: Snapshot, labels: Sequence[LabelRecord], scope: Scope
    ) -> Trained | None:
        """Fit the model to the standing labels. There is none if nothing is searchable."""
        own = example_places(self._session)
        examples = self._examples_left(snapshot, labels)
        if (snapshot.revision, examples) != (self._revision, self._examples):
            self._revision, self._examples, self._target = snapshot.revision, examples, None
            self._at_peers = {}
        target = self._target or self._take_aim(archive, snapshot, labels, scope)
        if target is None:
            return None
        profile = target.reading.profile
        alike = [
            x for x in labels if x.place.peer or snapshot.by_key[x.place.key].profile == profile
        ]
        latest = alike[-MOST_TAUGHT:]
        known = self._describe(archive, snapshot, latest)
        taught = [(known[label.place], label.relevant) for label in latest if label.place in known]
        taught = [pair for pair in taught if pair[0].profile == profile]
        model = fit(archive, target, taught, self._learner)
        if self._images and not taught:
            model = Unlabelled(target.aim, target.first_probes)
        missing = unused([label for label in latest if label.place not in known], _UNREAD)
        if any(is_lost(place, snapshot) for place in own):
            missing.append(Missing(reason=_EXAMPLE_LOST))
        origin = target.origin | Origin.of_places(label.place for label in labels)
        return Trained(target, taught, model, missing, origin)

    def _examples_left(self, snapshot: Snapshot, labels: Sequence[LabelRecord]) -> list[Place]:
        """The query's own places that are still there, and have not been labelled wrong.

        One that was labelled wrong is kept only while there is nothing else to look for.
        """
        present = [p for p in example_places(self._session) if not is_lost(p, snapshot)]
        left = standing_examples(present, labels)
        return left if left or self._images or any(x.relevant for x in labels) else present

    def _describe(
        self, archive: Archive, snapshot: Snapshot, labels: Sequence[LabelRecord]
    ) -> dict[Place, Description]:
        places = [label.place for label in labels]
        away = [place for place in places if place.peer and place not in self._at_peers]
        self._at_peers |= describe_places(archive, snapshot, away)
        return self._at_peers | describe_labelled(archive, snapshot, places)

    def _take_aim(
        self, archive: Archive, snapshot: Snapshot, labels: Sequence[LabelRecord], scope: Scope
    ) -> Target | None:
        places, origin = example_places(self._session), Origin.of_query(self._session)
        regions = describe_examples(archive, snapshot, self._examples)
        images = [(decode_image(image), mpp) for image, mpp in self._images]
        lost = not regions and not images
        if lost:
            # The first place that is labelled right, and can be read, stands in for the query.
            right = [label for label in labels if label.relevant][:PLACES_PER_CALL]
            known = self._describe(archive, snapshot, right)
            stand_in = [label.place for label in right if label.place in known][:1]
            if not stand_in:
                raise nothing_left()
            regions, origin = [known[stand_in[0]]], origin | Origin.of_places(stand_in)
        readings = readings_of(archive, snapshot, regions, images, scope)
        # Query expansion mixes neighbours into the query. If the query may go to the cloud, take
        # them only from slides that may go there too.
        around = Scope(only=origin.may_mix_with(snapshot)).skipping(places)
        target = take_aim(archive, snapshot, readings, around, origin)
        self._target = target if target and not target.near.missing and not lost else None
        return target

    def _sources(self, trained: Trained, scope: Scope) -> Iterator[Candidates]:
        """Places that the examples may have been cut from, and the aim has moved away from."""
        if self._session.query.exclude == "none":
            own = self._examples
            boxes = np.array([place.region.box for place in own], np.int64).reshape(-1, 4)
            keys, target, count = [place.key for place in own], trained.target, len(own)
            vectors, plain = target.aim.examples[:count], target.plain[:count]
            yield Candidates(keys, np.ones(count, np.float32), boxes, vectors, plain, [])
        if self._images and not trained.taught:
            near = trained.target.near
            yield near.take(np.flatnonzero([scope.allows(key) for key in near.keys]))

    @property
    def _images(self) -> list[tuple[bytes, float | None]]:
        examples = self._session.query.all_examples
        return [(e.image, e.mpp) for e in examples if e.image is not None]


def check_examples(snapshot: Snapshot, session: SessionRecord) -> None:
    for place in example_places(session):
        slide = snapshot.by_key[place.key]
        check_size(place.region.side, slide.smallest, repr(slide.id))


def labelled_vectors(archive: Archive, target: Target, taught: Taught) -> tuple[Floats, Bools]:
    vectors = codebook_of(archive, target.space).space.embed([told.rings for told, _ in taught])
    return vectors, np.array([relevant for _, relevant in taught], np.bool_)


def fit(archive: Archive, target: Target, taught: Taught, learner: Learner = learn) -> Model:
    if not taught:
        return Unlabelled(target.aim)
    ordinary = codebook_of(archive, target.space).ordinary
    return learner(target.aim, *labelled_vectors(archive, target, taught), ordinary)


def shortlist(
    archive: Archive, snapshot: Snapshot, trained: Trained, scope: Scope, top: int
) -> Candidates:
    # A model is less like its linear probe than an aim is, and so needs more to choose from.
    spare = 110 if trained.taught else 35
    places = CAP_SLACK * top if scope.caps else 3 * top // 2
    probe = trained.target.probe(places + spare)._replace(vector=trained.model.probe)
    return find_candidates(archive, snapshot, [probe], scope, trained.origin)[0]


def ranked(
    archive: Archive,
    snapshot: Snapshot,
    trained: Trained,
    found: Candidates,
    away: Sequence[PeerHit] = (),
) -> Iterator[Ranked]:
    """Score candidates from here and from peers alike, and merge each object's into one."""
    codebook = codebook_of(archive, trained.target.space)
    vectors, plain, boxes = found.vectors, found.plain, found.boxes
    if away:
        rings = [hit.description.rings for hit in away]
        vectors = np.vstack([vectors, codebook.space.embed(rings)])
        plain = np.vstack([plain, codebook.space.plain(rings)])
        boxes = np.vstack([boxes, [hit.place.region.box for hit in away]])
    holders = np.array(found.keys + [hit.place.holder for hit in away], str)
    scales = [snapshot.by_key[key].mpp for key in found.keys] + [h.description.mpp for h in away]
    near = trained.target.size.fit(boxes, np.array([mpp or 0 for mpp in scales], np.float32))
    scores = trained.model.scores(vectors * near[:, None])
    _add_second_opinions(scores[len(found.keys) :], away)
    scores = scores.round(4)
    apart = np.linalg.norm(plain[:, None] - trained.target.plain, axis=2).min(axis=1)
    surprise = trained.target.aim.surprise(vectors, apart, codebook.chance)
    for at in merge(np.unique(holders, return_inverse=True)[1], boxes, scores).best.tolist():
        if at < len(found.keys):
            slide, region = snapshot.by_key[found.keys[at]], Region.of(*boxes[at].tolist())
            yield Ranked.on(slide, region, float(scores[at]), float(surprise[at]))
        else:
            place, name, case, tags, _, _ = away[at - len(found.keys)]
            yield Ranked(place, name, case, tags, float(scores[at]), float(surprise[at]))


def _add_second_opinions(scores: Doubles, away: Sequence[PeerHit]) -> None:
    """Give each peer half the say in the order of its own hits, whose kind its space knows best.

    How good they are as a whole is judged here alone, so that no peer can promote itself.
    """
    for peer in {hit.place.peer for hit in away}:
        own = [at for at, hit in enumerate(away) if hit.place.peer == peer]
        gaps = np.clip([away[at].score for at in own], -1, 2) - scores[own]
        scores[own] += (gaps - gaps.mean()) / 2
