"""`feedback=paper` in a session: describing the first 100 hits, and ranking them again."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial

import numpy as np

from cbir_ray.arrays import Doubles, Floats
from cbir_ray.backend.archive import Archive
from cbir_ray.backend.ranking import Ranking
from cbir_ray.backend.residency import Origin
from cbir_ray.backend.scope import Scope
from cbir_ray.backend.shard import Shard
from cbir_ray.catalog.records import LabelRecord, Place, SessionRecord, Snapshot
from cbir_ray.errors import CbirError
from cbir_ray.models.hits import Missing
from cbir_ray.search.candidates import codebook_of
from cbir_ray.search.examples import describe_places, example_places
from cbir_ray.search.rank import is_taken
from cbir_ray.sessions import paper_model as paper
from cbir_ray.sessions.dense import DenseSearch
from cbir_ray.sessions.described import PLACES_PER_CALL, describe_labelled
from cbir_ray.sessions.model import MOST_LABELS
from cbir_ray.sessions.shortlist import Trained

Describer = Callable[[list[Place]], Mapping[Place, Floats]]
"""Gives a vector for each place that can be read."""


class PaperFeedback:
    """Keeps the principal components of one session's first hits and labelled places."""

    def __init__(self) -> None:
        self._first: list[Place] = []
        self._components: dict[Place, Doubles] = {}

    def rerank(
        self,
        session: SessionRecord,
        ranking: Ranking,
        labels: Sequence[LabelRecord],
        describe: Describer,
    ) -> Ranking:
        """Reorder the first 100 places of a ranking that no label has touched."""
        labels = labels[-MOST_LABELS:]
        if len({label.relevant for label in labels}) < 2:
            return ranking
        own = own_places(session, Scope())
        places = [ranked for ranked in ranking.places if not is_taken(ranked.place, own)]
        first, later = places[: paper.FIRST_HITS], places[paper.FIRST_HITS :]
        self._describe([ranked.place for ranked in first], labels, describe)
        known = self._components
        unread = {x.slide for x in first if x.place not in known}
        unread |= {x.slide for x in labels if x.place not in known}
        reason = "These slides could not be read, so feedback passed over them."
        missing = [
            *ranking.missing,
            *[Missing(reason=reason, slides=sorted(unread))][: len(unread)],
        ]
        later = [ranked for ranked in first if ranked.place not in known] + later
        first, labels = (
            [x for x in first if x.place in known],
            [x for x in labels if x.place in known],
        )
        if not first or not labels:
            return ranking._replace(places=places, missing=missing)

        dense = session.query.method == "dense"
        distances = {x.place: -x.score if dense else 1 / x.score - 1 for x in places}
        # A place that the user drew was not among the hits, so it is at least as far as the last.
        furthest = distances[first[-1].place]
        model = paper.train(
            np.array([known[label.place] for label in labels]),
            np.array([distances.get(label.place, furthest) for label in labels]),
            np.array([label.relevant for label in labels]),
        )
        margins = model.margin(np.array([known[ranked.place] for ranked in first]))
        order = paper.rank(margins, np.array([distances[ranked.place] for ranked in first]))
        best = [first[at]._replace(score=float(margins[at])) for at in order]
        best += [ranked._replace(score=-1.0) for ranked in later]
        return ranking._replace(places=best, missing=missing)

    def _describe(
        self, first: list[Place], labels: Sequence[LabelRecord], describe: Describer
    ) -> None:
        wanted = list(dict.fromkeys([*first, *(label.place for label in labels)]))
        if first == self._first and all(place in self._components for place in wanted):
            return
        # The axes would take megabytes in every session, so a new place has them found again.
        vectors = describe(wanted)
        self._first, self._components = first, {}
        if basis := [vectors[place] for place in first if place in vectors]:
            components = paper.Components.of(np.array(basis))(np.array(list(vectors.values())))
            self._components = dict(zip(vectors, components, strict=True))


class DenseWithPaperFeedback:
    """The default search's first hits, and the paper's feedback on their own vectors."""

    def __init__(self, session: SessionRecord) -> None:
        self._session, self._dense, self._paper = session, DenseSearch(session), PaperFeedback()

    def rank(
        self,
        archive: Archive,
        snapshot: Snapshot,
        labels: Sequence[LabelRecord],
        scope: Scope,
        top: int,
    ) -> Ranking:
        scope = own_places(self._session, scope)
        depth = max(top + len(labels), paper.FIRST_HITS)
        ranking = self._dense.rank(archive, snapshot, [], scope, depth)
        if not labels or not (trained := self._dense.train(archive, snapshot, [], scope)):
            return ranking
        describe = partial(dense_vectors, archive, snapshot, trained=trained)
        return self._paper.rerank(self._session, ranking, labels, describe)


def own_places(session: SessionRecord, scope: Scope) -> Scope:
    """A scope as it was before any place had a label."""
    own = example_places(session) if session.query.exclude == "region" else []
    return replace(scope, taken={}).skipping(own)


def dense_vectors(
    archive: Archive, snapshot: Snapshot, places: list[Place], trained: Trained
) -> dict[Place, Floats]:
    described = describe_labelled(archive, snapshot, places)
    described |= describe_places(archive, snapshot, [place for place in places if place.peer])
    profile, space = (
        trained.target.sought.profile,
        codebook_of(archive, trained.target.space).space,
    )
    rings = {
        place: description.rings
        for place, description in described.items()
        if description.profile == profile
    }
    return dict(zip(rings, space.embed(list(rings.values())), strict=True)) if rings else {}


def histograms(
    archive: Archive, snapshot: Snapshot, places: list[Place], rings: int
) -> dict[Place, Floats]:
    here = [place for place in places if not place.peer]
    found: dict[Place, Floats] = {}
    for start in range(0, len(here), PLACES_PER_CALL):
        batch = here[start : start + PLACES_PER_CALL]
        work = partial(_histograms, batch, rings)
        for result in archive.shards.gather(snapshot, work, Origin.of_places(batch)).results:
            found |= result
    return found


def _histograms(places: list[Place], rings: int, shard: Shard) -> dict[Place, Floats]:
    from cbir_ray.paper import hah
    from cbir_ray.paper.tasks import read_patch

    found = {}
    for place in places:
        if place.key in shard.by_key:
            # The caller names the slides of the places that it does not get back.
            with suppress(CbirError):
                found[place] = hah.describe(read_patch(place, shard).inside, rings)
    return found
