"""Find all: every match of a session's model, as counts and as a heat map."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import cv2
import numpy as np

from cbir_ray.arrays import Boxes, Doubles, Floats
from cbir_ray.backend.archive import Task
from cbir_ray.backend.context import Backend
from cbir_ray.backend.ranking import Ranked
from cbir_ray.backend.scope import Scope, filtered
from cbir_ray.backend.shard import Shard
from cbir_ray.catalog.records import LabelRecord, SessionRecord, SlideRecord, Snapshot
from cbir_ray.errors import DamagedError, InvalidError
from cbir_ray.models.base import Profile, Region
from cbir_ray.models.files import File
from cbir_ray.models.hits import Missing
from cbir_ray.models.sessions import MOST_MATCHES_LISTED, Counts, FindAll, HeatMap, SlideCount
from cbir_ray.search import sweep
from cbir_ray.search.candidates import other_profile, unready
from cbir_ray.search.examples import example_places
from cbir_ray.search.mean_shift import merge
from cbir_ray.search.places import at_any
from cbir_ray.search.rank import changed, has_changed
from cbir_ray.sessions.dense import DenseSearch
from cbir_ray.sessions.model import Boosted
from cbir_ray.sessions.shortlist import Trained
from cbir_ray.sessions.verdicts import lost_labels, standing, standing_examples

_WINDOWS_PER_TASK = 200_000
_Found = tuple[Boxes, Doubles] | str
"""A slide's matches, or why there are none to tell."""


class _Counter(NamedTuple):
    session: str
    trained: Trained
    threshold: float
    right: Scope
    """Its taken places are the query's and those labelled right."""
    wrong: Scope

    @property
    def judge(self) -> sweep.Judge:
        model = self.trained.model
        return sweep.Judge(self.trained.target.probe(model.probe, 0), model.scores)


def find_all(backend: Backend, request: FindAll, session: str) -> Counts:
    """Mark and count every match of a session's model."""
    snapshot = backend.archive.snapshot()
    record, labels = backend.sessions.label(session, [], backend.user)
    scope = filtered(snapshot, request.within, record.query.within)
    missing = [*scope.unmatched.report(), *lost_labels(labels, snapshot)]
    counter = _counter(backend, snapshot, record, labels)
    profile = counter.trained.target.sought.profile
    chosen = [s for s in snapshot.slides.values() if scope.allows(s.key) and s.profile == profile]
    stale = {slide.id: changed(slide) for slide in chosen if has_changed(slide)}
    groups = _groups([slide for slide in chosen if slide.space and slide.id not in stale])
    work = partial(_matches, judge=counter.judge, threshold=counter.threshold)
    tasks = [Task(group, partial(work, slides=group), counter.trained.origin) for group in groups]
    nothing = np.zeros((0, 4), np.int64), np.zeros(0)
    found: dict[str, _Found] = {slide.id: nothing for slide in chosen if not slide.basis}
    for _, result in backend.archive.workers.run(snapshot, tasks):
        found |= result

    missing += [*counter.trained.missing, *unready(snapshot, scope), *stale.values()]
    missing += other_profile(snapshot, scope, profile)
    counts = []
    for name, outcome in sorted(found.items()):
        if isinstance(outcome, str):
            missing.append(Missing(reason=outcome, slides=[name]))
        else:
            counts.append(_count(counter, snapshot.slides[name], *outcome))
    return Counts(
        session=counter.session,
        threshold=counter.threshold,
        total=sum(slide.count for slide in counts),
        slides=counts,
        complete=not missing,
        missing=missing,
    )


def heat_map(backend: Backend, request: HeatMap, session: str) -> File:
    """Draw how well each part of a slide matches a session."""
    snapshot = backend.archive.snapshot()
    slide = snapshot.slide(request.slide)
    counter = _counter(backend, snapshot, *backend.sessions.label(session, [], backend.user))
    _check_drawable(snapshot, slide, counter.trained.target.sought.profile)
    zoom = request.size / max(slide.width, slide.height)
    size = max(1, round(slide.width * zoom)), max(1, round(slide.height * zoom))
    scores: Floats = np.zeros(size[::-1], np.float32)
    # A slide with no tissue has no space, and truly has no matches.
    if slide.space:
        work = partial(
            sweep.heat, slide=slide, judge=counter.judge, threshold=counter.threshold, size=size
        )
        task = Task([slide], work, counter.trained.origin)
        ((_, scores),) = backend.archive.workers.run(snapshot, [task])
    # Colour starts at half the threshold, and is at its middle where a match begins.
    warmth = (255 * (scores / counter.threshold - 0.5).clip(0, 1)).astype(np.uint8)
    colours = cv2.applyColorMap(warmth, cv2.COLORMAP_VIRIDIS)
    _, png = cv2.imencode(".png", np.dstack([colours, cv2.add(warmth, warmth)]))
    return File(data=png.tobytes(), media_type="image/png")


def _check_drawable(snapshot: Snapshot, slide: SlideRecord, profile: Profile) -> None:
    """Refuse a slide that cannot be scored, because a blank picture would read as no matches."""
    reasons = [gap.reason for gap in unready(snapshot, Scope(only=frozenset([slide.key])))]
    if slide.profile != profile:
        reasons = [f"It is indexed as {slide.profile}, and the session searches {profile}."]
    elif has_changed(slide):
        reasons = [changed(slide).reason]
    if reasons:
        raise InvalidError(f"The slide {slide.id!r} has no heat map. {reasons[0]}")


def _counter(
    backend: Backend, snapshot: Snapshot, record: SessionRecord, stored: Sequence[LabelRecord]
) -> _Counter:
    if record.query.method != "dense":
        raise InvalidError("Find all uses the index: start a session with the method dense.")
    labels = standing(stored, snapshot)
    trained = DenseSearch(record).train(backend.archive, snapshot, labels, Scope())
    if trained is None or not isinstance(trained.model, Boosted):
        advice = "Find all sets its threshold from labels: mark some hits first."
        raise InvalidError(" ".join([advice, *map(str, lost_labels(stored, snapshot))]))
    right = standing_examples(example_places(record), labels)
    right += [label.place for label in labels if label.relevant]
    wrong = [label.place for label in labels if not label.relevant]
    threshold = round(trained.model.threshold, 4)
    return _Counter(record.id, trained, threshold, Scope().skipping(right), Scope().skipping(wrong))


def _groups(slides: Sequence[SlideRecord]) -> list[list[SlideRecord]]:
    """Share slides out into tasks that are worth their overhead, and may run at one site."""
    groups: list[list[SlideRecord]] = []
    windows = 0
    for slide in sorted(slides, key=lambda slide: slide.cloud):
        if not groups or windows > _WINDOWS_PER_TASK or groups[-1][0].cloud != slide.cloud:
            groups.append([])
            windows = 0
        groups[-1].append(slide)
        windows += slide.windows
    return groups


def _matches(
    shard: Shard, *, slides: Sequence[SlideRecord], judge: sweep.Judge, threshold: float
) -> dict[str, _Found]:
    found: dict[str, _Found] = {}
    for slide in slides:
        try:
            found[slide.id] = sweep.matches(shard, slide, judge, threshold)
        except DamagedError as error:
            found[slide.id] = str(error)
    return found


def _count(counter: _Counter, slide: SlideRecord, boxes: Boxes, scores: Doubles) -> SlideCount:
    """The user's own verdicts overrule the model: each place known to be right counts once."""
    right, wrong = (s.taken.get(slide.key, boxes[:0]) for s in (counter.right, counter.wrong))
    right = right[merge(np.zeros(len(right), np.int64), right, np.ones(len(right))).best]
    fresh = ~at_any(boxes, np.vstack([right, wrong]))
    boxes = np.vstack([right, boxes[fresh]])
    scores = np.r_[np.full(len(right), scores.max(initial=1)), scores[fresh]]
    matches = [
        Ranked.on(slide, Region.of(*box), score).hit()
        for box, score in zip(boxes[:MOST_MATCHES_LISTED].tolist(), scores.tolist(), strict=False)
    ]
    return SlideCount(
        slide=slide.id, case=slide.case, tags=slide.tags, count=len(boxes), matches=matches
    )
