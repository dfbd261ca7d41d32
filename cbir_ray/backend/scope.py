"""Where a search may look. All of it applies before the top k, so a full page comes back."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from cbir_ray.arrays import Boxes
from cbir_ray.catalog.records import Place, SlideRecord, Snapshot
from cbir_ray.errors import InvalidError
from cbir_ray.models.search import Query, Within


@dataclass(frozen=True)
class Scope:
    """Slides appear only as their keys, which say nothing of a patient."""

    only: frozenset[str] | None = None
    without: frozenset[str] = frozenset()
    taken: Mapping[str, Boxes] = field(default_factory=dict)
    """For each slide, places that may not be hits: the query's own, and those with a label."""
    per_slide: int | None = None
    per_case: int | None = None
    within: Within = field(default_factory=dict)
    """The filter behind `only`, by name, for peers. It stays in this process."""

    def __getstate__(self) -> dict[str, object]:
        return vars(self) | {"within": {}}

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
    snapshot: Snapshot, query: Query, examples: Sequence[Place], within: Within, *, strict: bool
) -> Scope:
    """The scope of a query whose examples on slides are at these places."""
    slides = [snapshot.by_key[place.key] for place in examples if place.key in snapshot.by_key]
    without: Iterable[SlideRecord] = slides if query.exclude == "slide" else ()
    if query.exclude == "case":
        without = [slide for case in cases_of(slides) for slide in snapshot.by_case[case]]
    scope = Scope(
        only=keys_within(snapshot, within, strict=strict),
        without=frozenset(slide.key for slide in without),
        per_slide=query.per_slide,
        per_case=query.per_case,
        within=within,
    )
    return scope.skipping(examples) if query.exclude == "region" else scope


def cases_of(slides: Sequence[SlideRecord]) -> set[str]:
    for slide in slides:
        if slide.case is None:
            raise InvalidError(
                f"The slide {slide.id!r} has no case, so its case cannot be excluded: give it one "
                "in a manifest, or exclude the slide."
            )
    return {slide.case for slide in slides if slide.case}


def keys_within(snapshot: Snapshot, within: Within, *, strict: bool) -> frozenset[str] | None:
    """The slides that pass a filter. If `strict`, naming an unknown slide or tag is an error."""
    if not within:
        return None
    slides = list(snapshot.slides.values())
    for name, values in within.items():
        tag, allowed = name.lower(), set(values)
        if strict and tag == "slide":
            for value in values:
                snapshot.slide(value)
        elif strict and tag != "case" and not any(tag in s.tags for s in snapshot.slides.values()):
            raise InvalidError(f"No slide has a tag {name!r} to search within.")
        slides = [
            s for s in slides if {**s.tags, "slide": s.id, "case": s.case}.get(tag) in allowed
        ]
    return frozenset(slide.key for slide in slides)
