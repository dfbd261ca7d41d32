"""Which of a session's labels count: the latest verdict on each place, on slides that remain."""

from collections.abc import Sequence

import numpy as np

from cbir_ray.catalog.records import LabelRecord, Place, Snapshot
from cbir_ray.models.hits import Missing
from cbir_ray.search.places import same_place_pairs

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
    places = [label.place for label in labels]
    relevant = np.array([label.relevant for label in labels], np.bool_)
    slides = np.unique([place.holder for place in places], return_inverse=True)[1]
    boxes = np.array([place.region.box for place in places], np.int64).reshape(-1, 4)
    earlier, later = same_place_pairs(slides, boxes)
    return {places[at] for at in earlier[relevant[earlier] != relevant[later]].tolist()}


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
