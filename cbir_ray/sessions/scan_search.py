"""A session whose hits come from a scan of the pixels."""

import hashlib
from collections.abc import Sequence

import numpy as np

from cbir_ray.backend.archive import Archive
from cbir_ray.backend.ranking import Ranked, Ranking
from cbir_ray.backend.scope import Scope
from cbir_ray.catalog.records import LabelRecord, Place, SessionRecord, SlideRecord, Snapshot
from cbir_ray.errors import InvalidError
from cbir_ray.models.base import Profile
from cbir_ray.models.hits import Missing
from cbir_ray.paper.tasks import Watcher, run_scan
from cbir_ray.profiles import DEFAULT_PROFILE, profile_named
from cbir_ray.search.examples import example_places, nothing_left
from cbir_ray.search.rank import is_taken
from cbir_ray.sessions.dense import DenseSearch, check_examples
from cbir_ray.sessions.paper_feedback import PaperFeedback, dense_vectors, histograms
from cbir_ray.sessions.paper_model import FIRST_HITS

_NOT_PASSED_ON = "Only the dense method is passed on to peers."


class ScanSearch:
    """Feedback ranks the scan's hits again. Only other slides or too few hits bring a new scan."""

    def __init__(self, session: SessionRecord) -> None:
        self._session = session.model_copy(update={"first_hits": []})
        self._places = [
            Ranked(Place.from_id(hit.id), hit.slide, None, {}, hit.score)
            for hit in session.first_hits
        ]
        self._scanned = session.scanned
        self._asked = self._depth(session.query.top)
        self._paper, self._dense = PaperFeedback(), DenseSearch(self._session)

    def kept(self) -> SessionRecord:
        """The session with this scan's hits, from which the search can be made again."""
        # Cases and tags can change, so each page takes them from the catalog.
        hits = [
            place.hit().model_copy(update={"score": place.score, "case": None, "tags": {}})
            for place in self._places
        ]
        return self._session.model_copy(update={"first_hits": hits, "scanned": self._scanned})

    def rank(
        self,
        archive: Archive,
        snapshot: Snapshot,
        labels: Sequence[LabelRecord],
        scope: Scope,
        top: int,
        watch: Watcher | None = None,
    ) -> Ranking:
        slides = [slide for slide in snapshot.slides.values() if scope.allows(slide.key)]
        tuning = profile_named(self._profile(snapshot, slides)).tuning
        rings = self._session.query.rings or tuning.paper_rings
        missing: list[Missing] = []
        free = sum(not is_taken(ranked.place, scope) for ranked in self._places)
        short = free < top and len(self._places) >= self._asked
        if short or _digest(slides) != self._scanned:
            depth = self._depth(2 * (top + len(labels)) if short or labels else top)
            missing = self._scan(archive, snapshot, slides, rings, depth, watch)
        places = [
            ranked._replace(slide=slide.id, case=slide.case, tags=slide.tags)
            for ranked in self._places
            if (slide := snapshot.by_key.get(ranked.place.key))
        ]
        if archive.peers and self._session.query.peers is None:
            missing += [Missing(reason=_NOT_PASSED_ON, peer=name) for name in archive.peers.names]
        ranking = Ranking(places, missing)
        if not labels:
            return ranking
        if self._session.query.feedback == "adaboost" and (
            learned := self._by_dense_model(archive, snapshot, labels, scope, ranking)
        ):
            return learned
        return self._paper.rerank(
            self._session, ranking, labels,
            lambda wanted: histograms(archive, snapshot, wanted, rings),
        )  # fmt: skip

    def _scan(
        self,
        archive: Archive,
        snapshot: Snapshot,
        slides: list[SlideRecord],
        rings: int,
        depth: int,
        watch: Watcher | None,
    ) -> list[Missing]:
        session = self._session
        if not any(key is None or key in snapshot.by_key for key in session.keys):
            if not self._places:
                raise nothing_left()
            return [Missing(reason="The query's slide is gone, so these are its earlier hits.")]
        self._places, missing = run_scan(archive, snapshot, session, slides, rings, depth, watch)
        self._asked, self._scanned = depth, "" if missing else _digest(slides)
        return missing

    def _by_dense_model(
        self,
        archive: Archive,
        snapshot: Snapshot,
        labels: Sequence[LabelRecord],
        scope: Scope,
        ranking: Ranking,
    ) -> Ranking | None:
        """Rank by the default model, unless the query is too small for the feature maps."""
        if not all(key is None or key in snapshot.by_key for key in self._session.keys):
            return None
        try:
            check_examples(snapshot, self._session)
            trained = self._dense.train(archive, snapshot, labels, scope)
        except InvalidError:
            return None
        if trained is None:
            return None
        places = list(ranking.places)
        vectors = dense_vectors(archive, snapshot, [ranked.place for ranked in places], trained)
        known = [ranked for ranked in places if ranked.place in vectors]
        if not known:
            return None
        scores = trained.model.scores(np.array([vectors[ranked.place] for ranked in known]))
        best = [known[at]._replace(score=scores[at]) for at in np.argsort(-scores, kind="stable")]
        best += [p._replace(score=best[-1].score) for p in places if p.place not in vectors]
        return Ranking(best, [*ranking.missing, *trained.missing])

    def _depth(self, top: int) -> int:
        return max(top, FIRST_HITS) + len(self._session.keys)

    def _profile(self, snapshot: Snapshot, slides: list[SlideRecord]) -> Profile:
        """The examples' slides decide, or for an image those that are searched."""
        keys = [place.key for place in example_places(self._session)]
        deciding = [snapshot.by_key[key] for key in keys if key in snapshot.by_key] or slides
        profiles = {slide.profile for slide in deciding}
        return profiles.pop() if len(profiles) == 1 else DEFAULT_PROFILE


def _digest(slides: Sequence[SlideRecord]) -> str:
    """Changes with anything about the slides that would change a scan's hits."""
    facts = [(slide.key, slide.mpp, slide.profile, slide.case) for slide in slides]
    return hashlib.sha256(repr(facts).encode()).hexdigest()[:32]
