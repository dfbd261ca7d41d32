"""The default search: rings on the feature maps, refined by AdaBoost."""

from collections.abc import Sequence

import numpy as np

from cbir_ray.backend.archive import Archive
from cbir_ray.backend.peers import PeerHit, Question
from cbir_ray.backend.ranking import Ranking, Scale
from cbir_ray.backend.residency import Origin
from cbir_ray.backend.scope import Scope
from cbir_ray.catalog.records import LabelRecord, Place, SessionRecord, Snapshot
from cbir_ray.errors import InvalidError
from cbir_ray.index.description import Description
from cbir_ray.models.hits import Missing
from cbir_ray.profiles import profile_named
from cbir_ray.search.candidates import (
    other_profile,
    unready,
    within_scope,
)
from cbir_ray.search.examples import (
    check_size,
    describe_examples,
    describe_places,
    example_places,
    nothing_left,
)
from cbir_ray.search.probe import Candidates
from cbir_ray.search.sought import Sought
from cbir_ray.search.target import Target, target_of, with_neighbours
from cbir_ray.search.uploads import Upload, UploadReader
from cbir_ray.sessions.described import PLACES_PER_CALL, describe_labelled
from cbir_ray.sessions.model import MOST_LABELS, Learner, learn
from cbir_ray.sessions.shortlist import Scored, Trained, fit, shortlist
from cbir_ray.sessions.verdicts import is_lost, standing_examples, unused
from cbir_ray.slides import decode_image

_UNREAD = "The slide could not be read just now."
_EXAMPLE_LOST = (
    "A slide that the query was cut from was removed or has changed, so the search goes on from "
    "its other examples and its labels."
)


class DenseSearch:
    """One session's descriptions and target, kept for as long as the slides stay the same."""

    def __init__(self, session: SessionRecord, learner: Learner = learn) -> None:
        self._session, self._learner = session, learner
        self._revision = -1
        self._target: Target | None = None
        self._examples: list[Place] = []
        """The query's own places that the target was made from."""
        self._uploads: list[Upload] = []
        self._at_peers: dict[Place, Description] = {}

    def rank(
        self,
        archive: Archive,
        snapshot: Snapshot,
        labels: Sequence[LabelRecord],
        scope: Scope,
        top: int,
    ) -> Ranking:
        trained = self.train(archive, snapshot, labels, scope)
        if trained is None:
            return Ranking([], unready(snapshot, scope))
        found = shortlist(archive, snapshot, trained, scope, top)
        target, profile = trained.target, trained.target.sought.profile
        # A query that was expanded without some shard is not the whole library's.
        unsearched = found.missing or within_scope(
            snapshot, target.neighbours.missing, profile, scope
        )
        missing = [*trained.missing, *unsearched, *other_profile(snapshot, scope, profile)]
        trained, away = self._ask_peers(archive, snapshot, trained, scope, top, missing)
        sources = self._sources(trained)
        found = Candidates.joined([sources, found])
        scored = Scored(archive, snapshot, trained, found, away, leaders=len(sources.keys))
        first = self._uploads[0] if self._session.query.image is not None else None
        scale = Scale(first.scale, first.mpp) if first and first.scale else None
        return Ranking(scored.best(), missing, scored.least_sure() if labels else (), scale)

    def _ask_peers(
        self,
        archive: Archive,
        snapshot: Snapshot,
        trained: Trained,
        scope: Scope,
        top: int,
        missing: list[Missing],
    ) -> tuple[Trained, list[PeerHit]]:
        """Get the peers' hits, and expand the query with them too.

        Add to `missing` any that fail.
        """
        if not archive.peers:
            return trained, []
        sought, labelled = trained.target.sought, trained.labelled
        question = Question(snapshot.encoder or "", *sought, labelled, scope, top)
        away, unanswered = archive.peers.search(question, self._session.query, trained.origin)
        missing += unanswered
        if not away:
            return trained, []
        target = with_neighbours(archive, trained.target, [hit.description for hit in away])
        model = fit(archive, target, labelled, self._learner)
        return trained._replace(target=target, model=model), away

    def _sources(self, trained: Trained) -> Candidates:
        """The places that the examples were cut from, which an expanded query might pass over."""
        own = (
            self._examples
            if self._session.query.exclude == "none"
            else [None] * len(self._examples)
        )
        places = [*own, *(upload.source for upload in self._uploads)]
        known = [(at, place) for at, place in enumerate(places) if place]
        rows, target = [at for at, _ in known], trained.target
        return Candidates(
            [place.key for _, place in known],
            np.ones(len(known), np.float32),
            np.array([place.region.box for _, place in known], np.int64).reshape(-1, 4),
            target.query.examples[rows],
            target.unwhitened[rows],
            [],
        )

    def train(
        self, archive: Archive, snapshot: Snapshot, labels: Sequence[LabelRecord], scope: Scope
    ) -> Trained | None:
        """Fit the model to the standing labels. There is none if nothing is searchable."""
        own = example_places(self._session)
        examples = self._examples_left(snapshot, labels)
        if (snapshot.revision, examples) != (self._revision, self._examples):
            self._revision, self._examples, self._target = snapshot.revision, examples, None
            self._at_peers = {}
        target = self._target or self._new_target(archive, snapshot, labels, scope)
        if target is None:
            return None
        profile = target.sought.profile
        alike = [
            x for x in labels if x.place.peer or snapshot.by_key[x.place.key].profile == profile
        ]
        latest = alike[-MOST_LABELS:]
        known = self._describe(archive, snapshot, latest)
        labelled = [
            (known[label.place], label.relevant) for label in latest if label.place in known
        ]
        labelled = [pair for pair in labelled if pair[0].profile == profile]
        model = fit(archive, target, labelled, self._learner)
        missing = unused([label for label in latest if label.place not in known], _UNREAD)
        if any(is_lost(place, snapshot) for place in own):
            missing.append(Missing(reason=_EXAMPLE_LOST))
        origin = target.origin | Origin.of_places(label.place for label in labels)
        return Trained(target, labelled, model, missing, origin)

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

    def _new_target(
        self, archive: Archive, snapshot: Snapshot, labels: Sequence[LabelRecord], scope: Scope
    ) -> Target | None:
        places, origin = example_places(self._session), Origin.of_query(self._session)
        regions = describe_examples(archive, snapshot, self._examples)
        lost = not regions and not self._images
        if lost:
            # The first place that is labelled right, and can be read, stands in for the query.
            right = [label for label in labels if label.relevant][:PLACES_PER_CALL]
            known = self._describe(archive, snapshot, right)
            stand_in = [label.place for label in right if label.place in known][:1]
            if not stand_in:
                raise nothing_left()
            regions, origin = [known[stand_in[0]]], origin | Origin.of_places(stand_in)
        if not (sought := self._sought(archive, snapshot, regions, scope)):
            return None
        places += [upload.source for upload in self._uploads if upload.source]
        # Query expansion mixes neighbours into the query. If the query may go to the cloud, take
        # them only from slides that may go there too.
        around = Scope(only=origin.may_mix_with(snapshot)).skipping(places)
        target = target_of(archive, snapshot, sought, around, origin)
        self._target = target if target and not target.neighbours.missing and not lost else None
        return target

    def _sought(
        self, archive: Archive, snapshot: Snapshot, regions: list[Description], scope: Scope
    ) -> Sought | None:
        """Put regions and uploads together.

        An upload takes its profile from the examples before it.
        """
        profiles = {region.profile for region in regions}
        if len(profiles) > 1:
            raise InvalidError("The examples come from both blood and tissue slides: use one kind.")
        allowed = (
            {s.profile for s in snapshot.slides.values() if scope.allows(s.key)}
            if not regions
            else profiles
        )
        profiles, self._uploads = snapshot.spaces.keys() & allowed, []
        if not profiles:
            return None
        for image, mpp in self._images:
            upload = UploadReader(archive, snapshot).read(
                decode_image(image), mpp, sorted(profiles)
            )
            self._uploads.append(upload)
            profiles = {upload.description.profile}
        tuning = profile_named(profiles.pop()).tuning
        guessed = not regions and all(upload.guessed for upload in self._uploads)
        examples = regions + [upload.description for upload in self._uploads]
        leeway = tuning.guessed_leeway if guessed else 1
        return Sought(examples, leeway, self._session.query.kind)

    @property
    def _images(self) -> list[tuple[bytes, float | None]]:
        examples = self._session.query.all_examples
        return [(e.image, e.mpp) for e in examples if e.image is not None]


def check_examples(snapshot: Snapshot, session: SessionRecord) -> None:
    for place in example_places(session):
        slide = snapshot.by_key[place.key]
        check_size(place.region.side, slide.smallest, repr(slide.id))
