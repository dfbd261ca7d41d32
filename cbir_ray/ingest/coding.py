"""Deriving the space and the codes from the maps. No slide is read for this."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import chain, groupby

import faiss
import numpy as np
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits

from cbir_ray.arrays import Doubles, Ints
from cbir_ray.backend.batch import Progress
from cbir_ray.catalog.records import SlideRecord, Snapshot
from cbir_ray.encoders.spec import Recipe
from cbir_ray.errors import DamagedError
from cbir_ray.index.basis import Basis
from cbir_ray.index.codes import Codebook, write_codes
from cbir_ray.index.files import IndexFiles, new_name
from cbir_ray.index.ladder import Rung, rungs
from cbir_ray.index.maps import Stored
from cbir_ray.index.packed import read_packed
from cbir_ray.index.reader import IndexReader
from cbir_ray.index.space import Space
from cbir_ray.models.base import Region
from cbir_ray.profiles import profile_named
from cbir_ray.threads import cores, in_order

_SAMPLED_WINDOWS, _SAMPLED_SLIDES, _SAMPLED_BASES = 20_000, 1000, 64
_SAMPLED_SHAPES = 2000
_WINDOWS_PER_GROUP = 200_000


def code_slides(
    files: IndexFiles, snapshot: Snapshot, progress: Progress = lambda share, slide: None
) -> Iterator[list[SlideRecord]]:
    """Write codes for the slides that lack them, and yield changed records that belong together.

    When a profile's slides have doubled since its space was fitted, all are coded afresh. A slide
    with damaged maps is left without codes, and is reported once all the others have theirs.
    """
    reader, errors = IndexReader(files), []
    for profile in sorted({slide.profile for slide in snapshot.unready}):
        slides = [s for s in snapshot.slides.values() if s.profile == profile and s.basis]
        recipe, old = snapshot.recipe(profile), snapshot.spaces.get(profile)
        refit = not old or sum(s.points for s in slides) >= 2 * reader.codebook(old).points[0]
        sound, damaged = [], []
        for slide in (s for s in slides if refit or not s.space):
            try:
                reader.maps(slide.maps), reader.basis(slide.basis, recipe)
                sound.append(slide)
            except DamagedError as error:
                errors.append(error)
                damaged.append(slide.model_copy(update={"space": None}))
        space = new_name("spaces") if refit else old
        if refit and sound and space:
            with files.writing(space) as file, threadpool_limits(1):
                _fit(reader, recipe, sound).write(file)
        behind = [slide.model_copy(update={"space": space}) for slide in sound]
        # Slides that are being searched have to change space all at once. Others need not wait.
        groups = _in_groups(reader, recipe, behind, progress)
        yield from [[*chain(*groups), *damaged]] if old and refit else groups
    if errors:
        raise errors[0]


def _in_groups(
    reader: IndexReader, recipe: Recipe, slides: Sequence[SlideRecord], progress: Progress
) -> Iterator[list[SlideRecord]]:
    """Code slides in groups that each take a few seconds."""
    done = np.cumsum([slide.windows for slide in slides])
    for number, own in groupby(range(len(slides)), lambda at: done[at] // _WINDOWS_PER_GROUP):
        group = [slides[at] for at in own]
        progress(float(number * _WINDOWS_PER_GROUP / done[-1]), group[0].id)
        write_codes_of(reader, recipe, group)
        yield group


def write_codes_of(reader: IndexReader, recipe: Recipe, slides: Sequence[SlideRecord]) -> None:
    """Code slides in the space that their records name."""
    threads = cores()

    def code(slide: SlideRecord) -> None:
        assert slide.codes
        codebook = reader.codebook(slide.space)

        def encode(part: Rung) -> tuple[NDArray[np.uint8], NDArray[np.uint16]]:
            faiss.omp_set_num_threads(1)
            return codebook.encode(reader.rung_vectors(recipe, slide, part))

        ladder = list(rungs(reader.maps(slide.maps)))
        parts = [part for rung in ladder for part in rung.parts()]
        with reader.files.writing(slide.codes) as file:
            write_codes(file, ladder, in_order(encode, parts, max(1, threads // len(slides))))

    with threadpool_limits(1):
        list(in_order(code, slides, threads))


def _fit(reader: IndexReader, recipe: Recipe, slides: Sequence[SlideRecord]) -> Codebook:
    random = np.random.default_rng(0)
    chosen = _spread(slides, random)
    # The square root gives a small biopsy a say beside a large resection.
    weights = np.sqrt([slide.windows for slide in chosen])
    by_basis: dict[str, list[tuple[Stored, Doubles, Ints]]] = defaultdict(list)
    for slide, share in zip(chosen, weights / weights.sum(), strict=True):
        stored, count = (
            reader.maps(slide.maps),
            min(slide.windows, int(share * _SAMPLED_WINDOWS) + 1),
        )
        by_basis[slide.basis or ""].append((stored, *_sample(stored, slide.windows, count, random)))
    bases = {name: Basis(recipe, read_packed(reader.files.path(name))[1]) for name in by_basis}
    samples = [
        (bases[name], np.concatenate([stored.pool(boxes, levels) for stored, boxes, levels in own]))
        for name, own in by_basis.items()
    ]
    profile = profile_named(slides[0].profile)
    space, vectors = Space.fit(recipe, profile.tuning, samples)
    every = [
        (name, stored, box)
        for name, own in by_basis.items()
        for stored, boxes, _ in own
        for box in boxes
    ]
    concentric = [
        space.concentricity(bases[name].restore(pooled.parts))
        for name, stored, box in every[:: 1 + len(every) // _SAMPLED_SHAPES]
        if (pooled := profile.pool(stored, Region.of(*box))) and pooled.parts is not None
    ]
    return Codebook.fit(space, vectors, concentric, sum(slide.points for slide in slides))


def _spread(slides: Sequence[SlideRecord], random: np.random.Generator) -> list[SlideRecord]:
    """Choose slides at random, from few enough bases that all of those fit in memory."""
    shuffled = [slides[at] for at in random.permutation(len(slides))]
    bases = list(dict.fromkeys(slide.basis for slide in shuffled))[:_SAMPLED_BASES]
    return [slide for slide in shuffled if slide.basis in bases][:_SAMPLED_SLIDES]


def _sample(
    maps: Stored, windows: int, count: int, random: np.random.Generator
) -> tuple[Doubles, Ints]:
    """The boxes and levels of some of a slide's windows."""
    picks, start = random.choice(windows, count, replace=False), 0
    boxes: list[Doubles] = []
    levels: list[int] = []
    for rung in rungs(maps):
        end = start + len(rung.corners)
        boxes.append(rung.boxes(maps, picks[(picks >= start) & (picks < end)] - start))
        levels += [rung.level] * len(boxes[-1])
        start = end
    return np.concatenate(boxes), np.array(levels, np.int64)
