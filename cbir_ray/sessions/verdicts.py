"""Which of a session's labels count: the latest verdict on each place, on slides that remain."""

from collections.abc import Iterator, Sequence

import numpy as np

from cbir_ray.catalog.records import LabelRecord, Place, Snapshot
from cbir_ray.models.hits import Missing
from cbir_ray.search.places import last_at_same_place

_LOST = (
    "The slide was removed or its content changed. Index the same file again, or take the labels "
    "back."
)


def is_lost(place: Place, snapshot: Snapshot) -> bool:
    """Whether a place was on one of this library's slides, which is no longer there."""
    return not place.peer and place.key not in snapshot.by_key


def standing(labels: Sequence[LabelRecord], snapshot: Snapshot) -> list[LabelRecord]:
    """The labels that are neither lost nor overruled, oldest first."""
    gone = overruled(labels)
    return [x for x in labels if x.place not in gone and not is_lost(x.place, snapshot)]


def overruled(labels: Sequence[LabelRecord]) -> set[Place]:
    """The labelled places that were later given the opposite verdict, under another box."""
    by_slide: dict[str, list[LabelRecord]] = {}
    for label in labels:
        by_slide.setdefault(label.place.holder, []).append(label)
    return {label.place for on_slide in by_slide.values() for label in _contradicted(on_slide)}


def _contradicted(labels: Sequence[LabelRecord]) -> Iterator[LabelRecord]:
    """Those of one slide's labels that have a later, opposite one at the same place."""
    right, wrong = (np.flatnonzero([x.relevant == kind for x in labels]) for kind in (True, False))
    if len(right) and len(wrong):
        boxes = np.array([label.place.region.box for label in labels], np.int64)
        for own, opposite in (right, wrong), (wrong, right):
            last = last_at_same_place(boxes[own], boxes[opposite])
            yield from (labels[at] for at in own[(last >= 0) & (opposite[last] > own)])


def standing_examples(examples: Sequence[Place], labels: Sequence[LabelRecord]) -> list[Place]:
    """A query's own places, without those that one of the standing labels calls wrong."""
    holders = {place.holder for place in examples}
    wrong = [label for label in labels if not label.relevant and label.place.holder in holders]
    gone = overruled([*(LabelRecord(place, "", True, None) for place in examples), *wrong])
    return [place for place in examples if place not in gone]


def lost_labels(labels: Sequence[LabelRecord], snapshot: Snapshot) -> list[Missing]:
    """Name the labels whose slides have gone, since an answer without them is a different one."""
    return unused([label for label in labels if is_lost(label.place, snapshot)], _LOST)


def unused(labels: Sequence[LabelRecord], reason: str) -> list[Missing]:
    """Name labels that were passed over, if there are any."""
    if not labels:
        return []
    slides = sorted({label.slide for label in labels})
    return [Missing(reason=reason, slides=slides, labels=[label.place.id for label in labels])]
