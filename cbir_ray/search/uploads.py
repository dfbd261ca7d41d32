"""Making sense of an uploaded picture: its profile, its scale, and where it was cut from.

The shape view is the same at any magnification, so it can find a picture's source among windows of
every size. The pixels then confirm the source, and give the scale exactly. For a picture from
elsewhere, the scale is the one at which its cells look most like the library's.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial
from typing import NamedTuple

import numpy as np

from cbir_ray.arrays import Floats, Pixels
from cbir_ray.backend.archive import Archive
from cbir_ray.backend.scope import Scope
from cbir_ray.backend.shard import Shard
from cbir_ray.catalog.records import Place, SlideRecord, Snapshot
from cbir_ray.encoders.encoder import Encoder
from cbir_ray.encoders.geometry import SMALLEST
from cbir_ray.errors import CbirError
from cbir_ray.index.description import Description
from cbir_ray.index.space import weighted
from cbir_ray.models.base import Profile, Region
from cbir_ray.profiles import profile_named
from cbir_ray.search import alignment
from cbir_ray.search.candidates import codebook_of, find_candidates
from cbir_ray.search.describe import describe_image, with_cells
from cbir_ray.search.examples import check_size, describe_places
from cbir_ray.search.places import same_place
from cbir_ray.search.probe import Candidates, Probe, Size

_PLACES = 24
_ALIGNED = 4
"""So many of the likeliest sources are read, and compared pixel by pixel."""

_ANY_SIZE = 1e4
_FACTORS = 2.0 ** np.arange(-4, 3)
"""Encoded pixels to one of the picture's, as tried for a picture from elsewhere. They reach from a
view at 40× that was enlarged 4 times to one at 2.5×."""
_TRIAL_SIDE = 192
"""Each scale is tried on a square of at most so many encoded pixels."""


class Upload(NamedTuple):
    description: Description
    source: Place | None = None
    mpp: float | None = None
    """Level-0 pixels are comparable with `scale` at this many µm each."""
    scale: float | None = None
    """Level-0 pixels to each of the picture's, if that was not given and could be told."""
    guessed: bool = False
    """Whether its size is only an estimate."""


class _Variant(NamedTuple):
    """One way to take a picture: as a profile's, framed in one way, and at one zoom."""

    pixels: Pixels
    description: Description


class UploadReader:
    def __init__(self, archive: Archive, snapshot: Snapshot) -> None:
        assert snapshot.spec, "a library with slides has an encoder"
        self._archive, self._snapshot = archive, snapshot
        self._encoder = Encoder(snapshot.spec, archive.files.read)

    def read(self, pixels: Pixels, mpp: float | None, profiles: Sequence[Profile]) -> Upload:
        """Take a picture as the one of `profiles`, all searchable, that the library matches
        best."""
        self._check_size(pixels, mpp, profiles)
        variants = [each for profile in profiles for each in self._variants(profile, pixels, mpp)]
        found, fits, source = self._look_for_source(variants)
        if source:
            return source if mpp is None else source._replace(scale=None)
        best = max(range(len(variants)), key=lambda at: fits[at].max(initial=-1))
        if len(profiles) > 1:
            # Cosines do not compare between two profiles' spaces, but unwhitened distances do.
            best = min(range(len(variants)), key=lambda at: self._distance(variants[at], found[at]))
        variant = variants[best]
        if mpp or not len(fits[best]):
            return Upload(variant.description)
        if self._snapshot.recipe(variant.description.profile).cellular_channels:
            return self._at_best_scale(variant, variants)
        at = int(fits[best].argmax())
        return self._sized_as(variant, found[best].keys[at], Region.of(*found[best].boxes[at]))

    def _look_for_source(
        self, variants: Sequence[_Variant]
    ) -> tuple[list[Candidates], list[Floats], Upload | None]:
        """Each variant's nearest places and their similarities, and the source if one is
        confirmed."""
        probes = [self._source_probe(variant.description) for variant in variants]
        found = find_candidates(self._archive, self._snapshot, probes, Scope())
        fits = [near.vectors @ probe.vector for near, probe in zip(found, probes, strict=True)]
        tries = (self._from_source(variants[at], place) for at, place in _likeliest(found, fits))
        return found, fits, next(filter(None, tries), None)

    def _variants(self, profile: Profile, pixels: Pixels, mpp: float | None) -> Iterator[_Variant]:
        kind, encoder = profile_named(profile), self._encoder
        space = codebook_of(self._archive, self._snapshot.spaces[profile]).space
        for framed in kind.framings(pixels):
            zoomed = [
                describe_image(encoder, profile, space, framed, mpp, z) for z in kind.tuning.zooms
            ]
            if mpp:
                zoomed = with_cells(encoder, zoomed, framed, mpp / encoder.spec.mpp)
            yield from (_Variant(framed, description) for description in zoomed)

    def _distance(self, variant: _Variant, near: Candidates) -> float:
        name = self._snapshot.spaces[variant.description.profile]
        own = codebook_of(self._archive, name).space.unwhitened([variant.description.rings])
        return float(np.linalg.norm(near.unwhitened - own, axis=1).min(initial=np.inf))

    def _check_size(self, pixels: Pixels, mpp: float | None, profiles: Sequence[Profile]) -> None:
        slides = [s for s in self._snapshot.slides.values() if s.space and s.profile in profiles]
        least = min(s.smallest * (s.mpp / mpp if s.mpp and mpp else 1) for s in slides)
        side = np.sqrt(pixels.size / 3)
        check_size(side, least if mpp else min(least, SMALLEST / 2), "this library")

    def _probe(self, description: Description, appearance: float, leeway: float) -> Probe:
        name = self._snapshot.spaces[description.profile]
        (vector,) = codebook_of(self._archive, name).space.embed([description.rings])
        size = Size(description.width, description.height, description.mpp, leeway)
        probe = weighted(vector, appearance)
        return Probe(description.profile, name, probe, size, _PLACES, blended=False)

    def _source_probe(self, description: Description) -> Probe:
        """Without a scale, the cells of a picture cannot be compared with the library's."""
        tuning = profile_named(description.profile).tuning
        cellular = self._snapshot.recipe(description.profile).cellular_channels
        appearance = 0 if cellular and not description.mpp else tuning.source_appearance
        probe = self._probe(
            description, appearance, max(tuning.leeway) if description.mpp else _ANY_SIZE
        )
        return probe._replace(effort=tuning.source_effort)

    def _from_source(self, variant: _Variant, place: Place) -> Upload | None:
        """The picture as the place that it was cut from, if its pixels show that it was."""
        slide, picture = self._snapshot.by_key[place.key], variant.pixels
        side = place.region.side * profile_named(slide.profile).tuning.context
        span = alignment.REACH * side * np.sqrt(max(picture.shape[:2]) / min(picture.shape[:2]))
        x, y = place.region.centre
        around = Region.of(x - span / 2, y - span / 2, span, span)
        pixels = max(1, round(span / side * alignment.SIDE))
        # A slide that is out of reach can still be a hit, but cannot be confirmed as the source.
        with suppress(CbirError):
            work = partial(_read, slide=slide, region=around, side=pixels)
            surroundings = self._archive.shards.ask(self._snapshot, slide, work)
            if aligned := alignment.align(picture, surroundings):
                box = np.add(
                    np.multiply(aligned, around.width / pixels), (around.x, around.y, 0, 0)
                )
                return self._as_place(slide, Region.of(*box), picture)
        return None

    def _as_place(self, slide: SlideRecord, region: Region, picture: Pixels) -> Upload | None:
        place = Place(slide.key, slide.part_of(region))
        described = describe_places(self._archive, self._snapshot, [place]).get(place)
        scale = float(region.side / np.sqrt(picture.size / 3))
        return described and Upload(described, place, slide.mpp, scale)

    def _at_best_scale(self, variant: _Variant, variants: Sequence[_Variant]) -> Upload:
        pixels, description = variant
        height, width = pixels.shape[:2]
        factors = _FACTORS[_FACTORS * np.sqrt(width * height) >= SMALLEST / 2]
        tuning, probes = profile_named(description.profile).tuning, []
        for factor in factors:
            reach = round(_TRIAL_SIDE / factor)
            middle = pixels[max(0, (height - reach) // 2) :, max(0, (width - reach) // 2) :]
            (tried,) = self._scaled([description], middle[:reach, :reach], factor)
            probes.append(self._probe(tried, 1, max(tuning.leeway))._replace(refined=False))
        found = find_candidates(self._archive, self._snapshot, probes, Scope())
        fits = [
            (near.vectors @ probe.vector).sum() for near, probe in zip(found, probes, strict=True)
        ]
        best = int(np.argmax(fits))
        # If the best scale is the first or the last, the true one may lie anywhere beyond it.
        scale = float(factors[best]) if 0 < best < len(factors) - 1 else None
        zooms = [v.description for v in variants if v.description.profile == description.profile]
        scaled, *zooms = self._scaled([description, *zooms], pixels, factors[best])
        # Now that its cells can be compared too, the source may be found where shape alone failed.
        _, _, source = self._look_for_source([_Variant(pixels, each) for each in zooms])
        return source or Upload(scaled, None, scaled.mpp, scale, guessed=True)

    def _scaled(
        self, descriptions: Sequence[Description], pixels: Pixels, factor: float
    ) -> list[Description]:
        """As they would be if `factor` times the picture's pixels were at the encoder's own
        scale."""
        (height, width), mpp = np.multiply(pixels.shape[:2], factor), self._encoder.spec.mpp
        described = with_cells(self._encoder, descriptions, pixels, factor)
        return [each._replace(width=width, height=height, mpp=mpp) for each in described]

    def _sized_as(self, variant: _Variant, key: str, region: Region) -> Upload:
        """Give a picture the size of the place that is most like it."""
        description, mpp = variant.description, self._snapshot.by_key[key].mpp
        scale = float(region.side / np.sqrt(description.width * description.height))
        width, height = description.width * scale, description.height * scale
        return Upload(
            description._replace(width=width, height=height, mpp=mpp),
            None,
            mpp,
            scale,
            guessed=True,
        )


def _likeliest(found: Sequence[Candidates], fits: Sequence[Floats]) -> list[tuple[int, Place]]:
    """The separate places that fit any variant best, each with that variant's number."""
    ranked = sorted(
        (-fit, number, at) for number, own in enumerate(fits) for at, fit in enumerate(own)
    )
    places: list[tuple[int, Place]] = []
    for _, number, at in ranked:
        key, box = found[number].keys[at], found[number].boxes[at]
        if not any(p.key == key and same_place(box, np.array(p.region.box)) for _, p in places):
            places.append((number, Place(key, Region.of(*box.tolist()))))
        if len(places) == _ALIGNED:
            break
    return places


def _read(shard: Shard, *, slide: SlideRecord, region: Region, side: int) -> Pixels:
    return shard.slide(slide).read(region, (side, side))
