"""Building an atlas from labels."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, datetime

import numpy as np

from cbir_ray.annotations.colours import colours_of, hex_of
from cbir_ray.atlas import references
from cbir_ray.atlas import store as atlas_store
from cbir_ray.atlas.examples import Examples
from cbir_ray.atlas.labels import LabelledSlide, labelled_slides
from cbir_ray.atlas.patches import PatchSpec, describe
from cbir_ray.atlas.report import held_out_report
from cbir_ray.atlas.stereology import area_fractions
from cbir_ray.backend.archive import Archive
from cbir_ray.backend.context import Backend
from cbir_ray.catalog.cases import case_numbers
from cbir_ray.catalog.records import SlideRecord, Snapshot
from cbir_ray.models.atlases import AtlasBuilding, AtlasInfo, AtlasReport, AtlasType, SlideFractions

_RESTAINED = 1000
"""The most patches that are also described restained, to learn what a change of stain does."""


def build(backend: Backend, request: AtlasBuilding) -> AtlasInfo:
    """Build an atlas from labelled points and outlines, and try it on held-out cases."""
    archive, snapshot = backend.archive, backend.archive.snapshot()
    patch_spec, labelled = labelled_slides(archive, snapshot, request)
    labels = [centre.label for each in labelled for centre in each.centres]
    names = sorted(set(labels), key=str.casefold)
    examples = _examples(archive, snapshot, patch_spec, labelled, list(map(names.index, labels)))
    fitted, kept = references.build(examples, request.keep)
    slides = [each.slide for each in labelled]
    report = _report(examples, slides, names, request)
    counts = zip(np.bincount(examples.types), np.bincount(fitted.types), strict=True)
    counted = {each.slide.id: [m.label for m in each.centres if m.counted] for each in labelled}
    info = AtlasInfo(
        name=request.name,
        created=datetime.now(UTC),
        author=backend.user,
        signature=patch_spec.signature,
        patch=patch_spec.patch,
        mpp=patch_spec.mpp,
        types=[
            AtlasType(label=label, labelled=total, kept=left, colour=hex_of(colour))
            for (label, colour), (total, left) in zip(
                colours_of(names).items(), counts, strict=True
            )
        ],
        slides=[
            SlideFractions(slide=n, fractions=area_fractions(c)) for n, c in counted.items() if c
        ],
        report=None if isinstance(report, str) else report,
        why_no_report=report if isinstance(report, str) else None,
    )
    boxes = np.vstack([each.boxes for each in labelled])[kept]
    owners = [slides[number] for number in examples.slides[kept]]
    atlas_store.save(archive, atlas_store.Atlas(info, fitted, owners, boxes))
    return info


def _examples(
    archive: Archive,
    snapshot: Snapshot,
    patch_spec: PatchSpec,
    labelled: Sequence[LabelledSlide],
    types: Sequence[int],
) -> Examples:
    patches = [(each.slide, each.boxes) for each in labelled]
    owners = np.repeat(np.arange(len(labelled)), [len(each.boxes) for each in labelled])
    examples = Examples(describe(archive, snapshot, patch_spec, patches), np.array(types), owners)
    if patch_spec.signature == "paper":
        return examples
    chosen = np.sort(np.random.default_rng(0).permutation(len(owners))[:_RESTAINED])
    boxes = np.vstack([each.boxes for each in labelled])[chosen]
    patches = [(each.slide, boxes[owners[chosen] == n]) for n, each in enumerate(labelled)]
    shifts = (
        describe(archive, snapshot, patch_spec, patches, restain=True) - examples.signatures[chosen]
    )
    leading = snapshot.spec.novelty_values if snapshot.spec else 0
    return replace(examples, restained=chosen, stain_shifts=shifts, leading=leading)


def _report(
    examples: Examples, slides: Sequence[SlideRecord], types: Sequence[str], request: AtlasBuilding
) -> AtlasReport | str:
    """The cross-validation report, or a sentence that says why there can be none."""
    unit = request.hold_out
    if unit == "case" and (caseless := [slide.id for slide in slides if slide.case is None]):
        return (
            f"Cases cannot be held out, as the slide {caseless[0]!r} has none: give it one in "
            "a manifest or with `cbir-ray slides tag`, or build with --hold-out slide."
        )
    groups = case_numbers(slide.case if unit == "case" else None for slide in slides)
    report = held_out_report(examples, groups[examples.slides], types, request.keep, unit)
    return report or f"No {unit} can be held out, as no type is labelled in two of them."
