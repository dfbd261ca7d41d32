"""Where a search may look. All of it applies before the top k, so a full page comes back."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from cbir_ray.arrays import Boxes
from cbir_ray.backend.caps import NO_CAPS, Caps
from cbir_ray.backend.filters import Unmatched, passing
from cbir_ray.catalog.records import Place, SlideRecord, Snapshot
from cbir_ray.errors import InvalidError
from cbir_ray.models.filters import Within
from cbir_ray.models.search import Query


@dataclass(frozen=True)
class Scope:
    """Slides appear only as their keys, which say nothing of a patient."""

    only: frozenset[str] | None = None
    without: frozenset[str] = frozenset()
    taken: Mapping[str, Boxes] = field(default_factory=dict)
    """For each slide, places that may not be hits: the query's own, and those with a label."""
    caps: Caps = NO_CAPS
    within: Within = field(default_factory=dict)
    """The filter behind `only`, by name, for peers. It stays in this process."""
    unmatched: Unmatched = field(default_factory=Unmatched)
    """The values in `within` that no slide here has. These stay in this process too."""

    def __getstate__(self) -> dict[str, object]:
        return vars(self) | {"within": {}, "unmatched": Unmatched()}

    def allows(self, key: str) -> bool:
        return key not in self.without and (self.only is None or key in self.only)

    def skipping(self, places: Iterable[Place]) -> Self:
        """Return this scope with more places taken. Those at a peer are kept as `key@peer`."""
        more: dict[str, list[tuple[int, int, int, int]]] = {}
        for place in places:
            more.setdefault(place.holder, []).append(place.region.box)
        taken = dict(self.taken)
        for key, boxes in more.items():
            taken[key] = np.array([*taken.get(key, ()), *boxes], np.int64)
        return replace(self, taken=taken)


def scope_of(
    snapshot: Snapshot, query: Query, examples: Sequence[Place], within: Within, stored: Within
) -> Scope:
    """The scope of a query whose examples on slides are at these places.

    `stored` is the filter that the session was made with, and is empty while it is being made.
    """
    slides = [snapshot.by_key[place.key] for place in examples if place.key in snapshot.by_key]
    without: Iterable[SlideRecord] = slides if query.exclude == "slide" else ()
    if query.exclude == "case":
        without = [slide for case in _cases_of(slides) for slide in snapshot.by_case[case]]
    scope = replace(
        filtered(snapshot, within, stored),
        without=frozenset(slide.key for slide in without),
        caps=Caps(query.per_slide, query.per_case),
    )
    return scope.skipping(examples) if query.exclude == "region" else scope


def _cases_of(slides: Sequence[SlideRecord]) -> set[str]:
    for slide in slides:
        if slide.case is None:
            raise InvalidError(
                f"The slide {slide.id!r} has no case, so its case cannot be excluded: give it one "
                "in a manifest or with `cbir-ray slides tag`, or exclude the slide."
            )
    return {slide.case for slide in slides if slide.case}


def filtered(snapshot: Snapshot, within: Within, stored: Within) -> Scope:
    """The scope of the slides that pass a filter."""
    if not within:
        return Scope()
    slides = list(snapshot.slides.values())
    only = frozenset(slide.key for slide in passing(slides, within))
    return Scope(only=only, within=within, unmatched=Unmatched.of(slides, within, stored))
