"""Cutting patches out of slides and describing them, on the machines that hold the slides."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from cbir_ray.arrays import Boxes, Doubles, Floats
from cbir_ray.backend.archive import Archive, Task
from cbir_ray.backend.residency import NO_SLIDE
from cbir_ray.backend.shard import Shard
from cbir_ray.catalog.records import SlideRecord, Snapshot
from cbir_ray.errors import InvalidError
from cbir_ray.models.atlases import Signature
from cbir_ray.models.base import Region
from cbir_ray.profiles import profile_named
from cbir_ray.slides import Mask

_PATCHES_PER_TASK = 64
_SAME_SCALE = 0.02


@dataclass(frozen=True)
class PatchSpec:
    """How one atlas cuts and describes its patches."""

    signature: Signature
    patch: int
    """The side of a patch, in pixels at the scale `mpp`."""
    mpp: float | None

    def side_on(self, slide: SlideRecord) -> int:
        """The patch's side in a slide's level-0 pixels: the same µm, where both have a scale."""
        ratio = self.mpp / slide.mpp if self.mpp and slide.mpp else 1
        return self.patch if abs(ratio - 1) < _SAME_SCALE else max(1, round(self.patch * ratio))


def scale_of(slide: SlideRecord) -> float:
    if slide.mpp is None:
        raise InvalidError(
            f"The slide {slide.id!r} has no scale: give sizes in pixels, or index it with --mpp."
        )
    return slide.mpp


def mask_of(archive: Archive, snapshot: Snapshot, slide: SlideRecord) -> Mask:
    return Mask.from_bytes(archive.shards.ask(snapshot, slide, partial(_packed_mask, slide)))


def object_centres(archive: Archive, snapshot: Snapshot, slide: SlideRecord) -> Doubles | None:
    """The middle of each object, on a slide that is indexed as objects. A grid would miss most."""
    return archive.shards.ask(snapshot, slide, partial(_object_centres, slide))


def describe(
    archive: Archive,
    snapshot: Snapshot,
    patch_spec: PatchSpec,
    patches: Sequence[tuple[SlideRecord, Boxes]],
    *,
    restain: bool = False,
) -> Floats:
    """The signatures of one or more patches, in the order given.

    With `restain`, each patch is first given the colours of another laboratory, at random.
    """
    tasks, starts, total = [], [], 0
    for slide, boxes in patches:
        for start in range(0, len(boxes), _PATCHES_PER_TASK):
            some = boxes[start : start + _PATCHES_PER_TASK]
            seed = total if restain else None
            work = partial(_signatures, patch_spec, slide, some, seed)
            tasks.append(Task([slide], work, NO_SLIDE))
            starts.append(total)
            total += len(some)
    # A few patches, such as a page of hits, go to the shards so as not to wait behind long jobs.
    if total <= _PATCHES_PER_TASK:
        return np.vstack([archive.shards.ask(snapshot, t.slides[0], t.work) for t in tasks])
    signatures = np.empty((total, 0), np.float32)
    for number, rows in archive.workers.run(snapshot, tasks):
        if not signatures.size:
            signatures = np.empty((total, rows.shape[1]), np.float32)
        signatures[starts[number] : starts[number] + len(rows)] = rows
    return signatures


def _packed_mask(record: SlideRecord, shard: Shard) -> bytes:
    return shard.mask(record).to_bytes()


def _object_centres(record: SlideRecord, shard: Shard) -> Doubles | None:
    return profile_named(record.profile).object_centres(shard.index.maps(record.maps))


def _signatures(
    patch_spec: PatchSpec,
    record: SlideRecord,
    boxes: Boxes,
    seed: int | None,
    shard: Shard,
) -> Floats:
    slide, regions = shard.slide(record), [Region.of(*box) for box in boxes.tolist()]
    if patch_spec.signature == "paper":
        from cbir_ray.atlas.signature import signature

        scale = min(1, patch_spec.patch / patch_spec.side_on(record))
        size = max(1, round(regions[0].width * scale)), max(1, round(regions[0].height * scale))
        return np.array([signature(slide.read(region, size)) for region in regions])

    from cbir_ray.atlas.dense_signature import dense_signature, encoded_side
    from cbir_ray.encoders.disturbances import recoloured

    side = encoded_side(patch_spec.patch)
    pixels = (slide.read(region, (side, side)) for region in regions)
    if seed is not None:
        pixels = (
            recoloured(patch[:, ::-1], np.random.default_rng(number))
            for number, patch in enumerate(pixels, seed)
        )
    return np.array([dense_signature(patch, shard.encoder) for patch in pixels])
