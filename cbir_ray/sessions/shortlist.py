"""From a trained model to a ranking: fetching a shortlist, scoring it, and giving it variety."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from cbir_ray.arrays import Boxes, Doubles, Ints
from cbir_ray.backend.archive import Archive
from cbir_ray.backend.caps import earlier_in_group
from cbir_ray.backend.peers import PeerHit
from cbir_ray.backend.ranking import Ranked
from cbir_ray.backend.residency import UNKNOWN, Origin
from cbir_ray.backend.scope import Scope
from cbir_ray.catalog.records import Snapshot
from cbir_ray.index.description import Description
from cbir_ray.index.space import weighted
from cbir_ray.models.base import Region
from cbir_ray.models.hits import Missing
from cbir_ray.search.candidates import codebook_of, find_candidates, spread_over_slides
from cbir_ray.search.coarse import CAP_SLACK
from cbir_ray.search.mean_shift import merge
from cbir_ray.search.probe import Candidates
from cbir_ray.search.target import Target
from cbir_ray.sessions.model import Learner, Model, Unlabelled, learn

Labelled = Sequence[tuple[Description, bool]]

_UNDECIDED = 0.5
"""The score of a place that the labels say nothing for or against."""


class Trained(NamedTuple):
    target: Target
    labelled: Labelled
    model: Model
    missing: list[Missing]
    origin: Origin = UNKNOWN
    """Where all that the model was learned from came from."""


def fit(archive: Archive, target: Target, labelled: Labelled, learner: Learner = learn) -> Model:
    if not labelled:
        return Unlabelled(target.query, target.sought.tuning)
    codebook = codebook_of(archive, target.space)
    vectors = codebook.space.embed([place.rings for place, _ in labelled])
    relevant = np.array([verdict for _, verdict in labelled], np.bool_)
    return learner(target.query, vectors, relevant, codebook.random, target.sought.tuning)


def shortlist(
    archive: Archive, snapshot: Snapshot, trained: Trained, scope: Scope, top: int
) -> Candidates:
    """Fetch enough places for a page. Once there are wrong labels, add some on the border."""
    target, tuning = trained.target, trained.target.sought.tuning
    page = CAP_SLACK * top if scope.caps else 3 * top // 2
    probes = [target.probe(trained.model.probe, page + tuning.spare_places[bool(trained.labelled)])]
    if wrong := [place.rings for place, verdict in trained.labelled if not verdict]:
        mistakes = codebook_of(archive, target.space).space.embed(wrong).mean(axis=0)
        between = target.query.probe + weighted(mistakes, target.query.appearance)
        probes.append(target.probe(between / 2, tuning.border_places)._replace(enough=0))
    if not scope.caps:
        # Any one slide may still fill the page, but it cannot crowd the others off the shortlist.
        scope = replace(scope, caps=spread_over_slides(snapshot, scope, probes[0], page))
        probes[0] = probes[0]._replace(enough=page)
    found = find_candidates(archive, snapshot, probes, scope, trained.origin)
    return Candidates.joined(found)._replace(missing=found[0].missing)


class Scored:
    """Candidates from here and from peers, scored alike, with each object's merged into one."""

    def __init__(
        self,
        archive: Archive,
        snapshot: Snapshot,
        trained: Trained,
        found: Candidates,
        away: Sequence[PeerHit] = (),
        leaders: int = 0,
    ) -> None:
        """The first `leaders` candidates are the query's own places, which come first of all."""
        self._snapshot, self._keys, self._away = snapshot, found.keys, away
        target, codebook = trained.target, codebook_of(archive, trained.target.space)
        self._tuning, rings = target.sought.tuning, [hit.description.rings for hit in away]
        vectors = np.vstack([found.vectors, codebook.space.embed(rings)])
        unwhitened = np.vstack([found.unwhitened, codebook.space.unwhitened(rings)])
        theirs = np.array([hit.place.region.box for hit in away], np.int64).reshape(-1, 4)
        self._boxes: Boxes = np.vstack([found.boxes, theirs])
        holders = np.array(found.keys + [hit.place.holder for hit in away], str)
        self._slides: Ints = np.unique(holders, return_inverse=True)[1]
        scales = [snapshot.by_key[key].mpp for key in found.keys] + [
            h.description.mpp for h in away
        ]
        fits = target.size.fit(self._boxes, np.array([mpp or 0 for mpp in scales], np.float32))

        scores = trained.model.scores(vectors * fits[:, None])
        _add_second_opinions(scores[len(found.keys) :], away)
        scores[:leaders] = np.floor(scores.max(initial=0)) + 1
        self._leaders, self._scores = leaders, scores.round(4)
        apart = np.linalg.norm(unwhitened[:, None] - target.unwhitened, axis=2).min(axis=1)
        self._surprise = target.query.surprise(vectors, apart, codebook.chance)
        self._objects = merge(self._slides, self._boxes, self._scores).best

    def best(self) -> Iterator[Ranked]:
        """Best first. Each further hit on one slide counts for less, so that a page has variety."""
        scores = self._scores[self._objects]
        repeats = earlier_in_group(self._slides[self._objects])
        varied = np.minimum(scores, scores * (1.0 + repeats) ** -self._tuning.variety).round(4)
        for at in np.argsort(-varied, kind="stable").tolist():
            yield self._ranked(self._objects[at], varied[at])

    def least_sure(self) -> Iterator[Ranked]:
        """Those whose scores are most undecided first, taking each slide in turn."""
        order = self._objects[
            np.argsort(abs(self._scores[self._objects] - _UNDECIDED), stable=True)
        ]
        for at in order[np.argsort(earlier_in_group(self._slides[order]), stable=True)].tolist():
            yield self._ranked(at, self._scores[at])

    def _ranked(self, at: int, score: float) -> Ranked:
        figures = float(score), float(self._surprise[at])
        if at >= len(self._keys):
            place, name, case, tags, _, _ = self._away[at - len(self._keys)]
            return Ranked(place, name, case, tags, *figures)
        slide = self._snapshot.by_key[self._keys[at]]
        ranked = Ranked.on(slide, Region.of(*self._boxes[at].tolist()), *figures)
        return ranked._replace(source=bool(at < self._leaders))


def _add_second_opinions(scores: Doubles, away: Sequence[PeerHit]) -> None:
    """Give each peer half the say in the order of its own hits, whose kind its space knows best.

    How good they are as a whole is judged here alone, so that no peer can promote itself.
    """
    for peer in {hit.place.peer for hit in away}:
        own = [at for at, hit in enumerate(away) if hit.place.peer == peer]
        gaps = np.clip([away[at].score for at in own], -1, 2) - scores[own]
        scores[own] += (gaps - gaps.mean()) / 2
