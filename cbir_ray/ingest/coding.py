"""Deriving the space and the codes from the maps. No slide is read for this."""

from collections import defaultdict
from collections.abc import Sequence

import faiss
import numpy as np
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits

from cbir_ray.arrays import Doubles, Floats
from cbir_ray.catalog.records import SlideRecord, Snapshot
from cbir_ray.encoders.spec import Recipe
from cbir_ray.index.basis import Basis
from cbir_ray.index.codes import Codebook, write_codes
from cbir_ray.index.files import IndexFiles, new_name
from cbir_ray.index.ladder import Rung, rungs
from cbir_ray.index.packed import read_packed
from cbir_ray.index.reader import IndexReader
from cbir_ray.index.space import Space
from cbir_ray.profiles import profile_named
from cbir_ray.threads import cores, in_order

_SAMPLED_WINDOWS, _SAMPLED_SLIDES, _SAMPLED_BASES = 20_000, 1000, 64


def code_slides(files: IndexFiles, snapshot: Snapshot) -> list[SlideRecord]:
    """Write codes for the slides that lack them, and return the records that changed.

    When a profile's slides have doubled since its space was fitted, all are coded afresh.
    """
    reader, changed = IndexReader(files), []
    for profile in sorted({slide.profile for slide in snapshot.unready}):
        slides = [s for s in snapshot.slides.values() if s.profile == profile and s.basis]
        how, space = snapshot.recipe(profile), snapshot.spaces.get(profile)
        cells = sum(slide.points for slide in slides)
        if space is None or cells >= 2 * reader.codebook(space).cells[0]:
            space = new_name("spaces")
            with files.writing(space) as file:
                _fit(reader, how, slides).write(file)
        behind = [s.model_copy(update={"space": space}) for s in slides if s.space != space]
        write_codes_of(reader, how, behind)
        changed += behind
    return changed


def write_codes_of(reader: IndexReader, how: Recipe, slides: Sequence[SlideRecord]) -> None:
    """Code slides in the space that their records name."""
    threads = cores()

    def code(slide: SlideRecord) -> None:
        assert slide.codes
        codebook = reader.codebook(slide.space)

        def encode(part: Rung) -> tuple[NDArray[np.uint8], NDArray[np.uint16]]:
            faiss.omp_set_num_threads(1)
            return codebook.encode(reader.rung_vectors(how, slide, part))

        ladder = list(rungs(reader.maps(slide.maps)))
        parts = [part for rung in ladder for part in rung.parts()]
        with reader.files.writing(slide.codes) as file:
            write_codes(file, ladder, in_order(encode, parts, max(1, threads // len(slides))))

    with threadpool_limits(1):
        list(in_order(code, slides, threads))


def _fit(reader: IndexReader, how: Recipe, slides: Sequence[SlideRecord]) -> Codebook:
    random = np.random.default_rng(0)
    chosen = _spread(slides, random)
    # The square root gives a small biopsy a say beside a large resection.
    weights = np.sqrt([slide.windows for slide in chosen])
    by_basis: dict[str, list[Floats]] = defaultdict(list)
    for slide, share in zip(chosen, weights / weights.sum(), strict=True):
        count = min(slide.windows, int(share * _SAMPLED_WINDOWS) + 1)
        by_basis[slide.basis or ""].append(_sample(reader, slide, count, random))
    samples = [
        (Basis(how, read_packed(reader.files.path(name))[1]), np.concatenate(parts))
        for name, parts in by_basis.items()
    ]
    space, vectors = Space.fit(how, profile_named(slides[0].profile).tuning, samples)
    return Codebook.fit(space, vectors, sum(slide.points for slide in slides))


def _spread(slides: Sequence[SlideRecord], random: np.random.Generator) -> list[SlideRecord]:
    """Choose slides at random, from few enough bases that all of those fit in memory."""
    shuffled = [slides[at] for at in random.permutation(len(slides))]
    bases = list(dict.fromkeys(slide.basis for slide in shuffled))[:_SAMPLED_BASES]
    return [slide for slide in shuffled if slide.basis in bases][:_SAMPLED_SLIDES]


def _sample(
    reader: IndexReader, slide: SlideRecord, count: int, random: np.random.Generator
) -> Floats:
    maps = reader.maps(slide.maps)
    picks, start = random.choice(slide.windows, count, replace=False), 0
    boxes: list[Doubles] = []
    levels: list[int] = []
    for rung in rungs(maps):
        end = start + len(rung.corners)
        boxes.append(rung.boxes(maps, picks[(picks >= start) & (picks < end)] - start))
        levels += [rung.level] * len(boxes[-1])
        start = end
    return maps.pool(np.concatenate(boxes), np.array(levels, np.int64))
