"""The default search: rings on the feature maps, refined by AdaBoost."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from cbir_ray.arrays import Bools, Floats
from cbir_ray.features.description import Description
from cbir_ray.feedback.model import Learner, Model, Unlabelled, learn
from cbir_ray.models.base import Region
from cbir_ray.models.search import Missing
from cbir_ray.search.mean_shift import merge
from cbir_ray.search.probe import Candidates
from cbir_ray.search.scope import Scope
from cbir_ray.service.backend import Archive
from cbir_ray.service.candidates import codebook_of, find_candidates, unready
from cbir_ray.service.examples import (
    check_size,
    describe_examples,
    describe_places,
    example_places,
    nothing_left,
)
from cbir_ray.service.peers import PeerHit, Question
from cbir_ray.service.ranking import Ranked, Ranking
from cbir_ray.service.target import Target, readings_of, take_aim
from cbir_ray.slides import decode_image
from cbir_ray.store.records import LabelRecord, Place, SessionRecord, Snapshot

Taught = Sequence[tuple[Description, bool]]


class Trained(NamedTuple):
    target: Target
    taught: Taught
    model: Model
    private: bool
    """Whether it was learned from anything that has to stay on-prem."""
    missing: list[Missing]


class DenseSearch:
    """One session's descriptions and target, kept for as long as the slides stay the same."""

    def __init__(self, session: SessionRecord, learner: Learner = learn) -> None:
        self._session, self._learner = session, learner
        self._revision = -1
        self._target: Target | None = None
        self._described: dict[Place, Description] = {}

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
        if query.exclude == "none":
            found = _with_examples(found, snapshot, self._session, trained.target)
        if self._images() and not trained.taught and (near := trained.target.near):
            allowed = np.flatnonzero([scope.allows(key) for key in near.keys])
            found = Candidates.joined([found, near.take(allowed)._replace(missing=[])])
            trained = trained._replace(model=Unlabelled(trained.target.aim, upload=True))
        away: list[PeerHit] = []
        missing = trained.missing + found.missing
        if archive.peers:
            reading = trained.target.reading
            question = Question(snapshot.encoder or "", reading, trained.taught, scope, top)
            away, unanswered = archive.peers.search(question, query, private=trained.private)
            missing += unanswered
        unscaled = query.image is not None and query.mpp is None
        first = trained.target.reading.examples[-len(self._images())] if unscaled else None
        side = float(np.sqrt(first.width * first.height)) if first else None
        return Ranking(ranked(archive, snapshot, trained, found, away), missing, side)

    def train(
        self, archive: Archive, snapshot: Snapshot, labels: Sequence[LabelRecord], scope: Scope
    ) -> Trained | None:
        """Fit the model to the labels as they stand. There is none if nothing is searchable."""
        if snapshot.revision != self._revision:
            self._revision, self._target, self._described = snapshot.revision, None, {}
        live = [label for label in labels if label.place.peer or label.place.key in snapshot.by_key]
        new = [label.place for label in live if label.place not in self._described]
        self._described |= describe_places(archive, snapshot, new)
        taught = [
            (self._described[x.place], x.relevant) for x in live if x.place in self._described
        ]
        unread = sorted({label.slide for label in live if label.place not in self._described})
        reason = "The labels on these slides could not be read, and taught the model nothing."
        missing = [Missing(reason=reason, slides=unread)] if unread else []

        places = example_places(self._session)
        keys = {place.key for place in places} | {x.place.key for x in live if not x.place.peer}
        local = [snapshot.by_key.get(key) for key in keys]
        private = bool(self._images()) or not all(slide and slide.cloud for slide in local)
        target = self._target
        if target is None:
            regions = describe_examples(archive, snapshot, places)
            images = [(decode_image(image), mpp) for image, mpp in self._images()]
            lost = not regions and not images
            if lost and not (regions := [told for told, relevant in taught if relevant][:1]):
                raise nothing_left()
            readings = readings_of(archive, snapshot, regions, images, scope)
            own = Scope().skipping(places)
            target, whole = take_aim(archive, snapshot, readings, own, private=private)
            self._target = target if whole and not lost else None
        if target is None:
            return None
        taught = [pair for pair in taught if pair[0].profile == target.reading.profile]
        return Trained(
            target, taught, fit(archive, target, taught, self._learner), private, missing
        )

    def _images(self) -> list[tuple[bytes, float | None]]:
        examples = self._session.query.all_examples
        return [(e.image, e.mpp) for e in examples if e.image is not None]


def _with_examples(
    found: Candidates, snapshot: Snapshot, session: SessionRecord, target: Target
) -> Candidates:
    """Add the query's own places, which no window of the ladder matches exactly."""
    places = [place for place in example_places(session) if place.key in snapshot.by_key]
    own = Candidates(
        [place.key for place in places],
        np.ones(len(places), np.float32),
        np.array([place.region.box for place in places], np.int64).reshape(-1, 4),
        target.aim.examples[: len(places)],
        [],
    )
    return Candidates.joined([own, found])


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
    spare = 80 if trained.taught else 20
    probe = trained.target.probe(3 * top + spare)._replace(vector=trained.model.probe)
    return find_candidates(archive, snapshot, [probe], scope, private=trained.private)[0]


def ranked(
    archive: Archive,
    snapshot: Snapshot,
    trained: Trained,
    found: Candidates,
    away: Sequence[PeerHit] = (),
) -> Iterator[Ranked]:
    """Score candidates from here and from peers alike, and merge each object's into one."""
    codebook = codebook_of(archive, trained.target.space)
    vectors, boxes = found.vectors, found.boxes
    if away:
        vectors = np.vstack([vectors, codebook.space.embed([h.description.rings for h in away])])
        boxes = np.vstack([boxes, [hit.place.region.box for hit in away]])
    holders = np.array(found.keys + [hit.place.holder for hit in away], str)
    scales = [snapshot.by_key[key].mpp for key in found.keys] + [h.description.mpp for h in away]
    near = trained.target.size.fit(boxes, np.array([mpp or 0 for mpp in scales], np.float32))
    scores = trained.model.scores(vectors * near[:, None]).round(4)
    surprise = trained.target.aim.surprise(vectors, codebook.ordinary)
    for at in merge(np.unique(holders, return_inverse=True)[1], boxes, scores).best.tolist():
        if at < len(found.keys):
            slide = snapshot.by_key[found.keys[at]]
            place, name, case = (
                Place(slide.key, Region.of(*boxes[at].tolist())),
                slide.id,
                slide.case,
            )
        else:
            place, name, case, _ = away[at - len(found.keys)]
        yield Ranked(place, name, case, float(scores[at]), float(surprise[at]))
