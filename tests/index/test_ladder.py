import numpy as np
import pytest

from cbir_ray.encoders.families import COLOUR_TEXTURE
from cbir_ray.encoders.geometry import SMALLEST
from cbir_ray.index.description import with_context
from cbir_ray.index.ladder import level_scales, rungs
from cbir_ray.index.reader import IndexReader
from cbir_ray.profiles import profile_named


def scales(size, mpp, profile, setting):
    return level_scales(size, mpp, setting, profile_named(profile).tuning, COLOUR_TEXTURE.mpp)


@pytest.mark.parametrize(
    ("size", "mpp", "profile", "setting", "smallest"),
    [
        (60_000, 0.5, "tissue", None, 200),
        (60_000, 0.25, "tissue", None, 400),
        (60_000, 0.25, "blood", None, 28),
        (1000, None, "tissue", None, 42),
        (60_000, None, "tissue", None, 167),
        (60_000, 0.5, "tissue", 30, 60),
        (1000, None, "tissue", 30, 30),
    ],
)
def test_the_smallest_window_in_pixels(size, mpp, profile, setting, smallest):
    assert scales((size, size), mpp, profile, setting)[0] * SMALLEST == pytest.approx(
        smallest, 0.01
    )


def test_levels_double_until_a_window_spans_the_slide():
    assert scales((1000, 1000), None, "tissue", None) == [0.5, 1, 2, 4, 8]


def test_windows_cover_all_of_the_mask_and_none_is_repeated(kidneys):
    archive = kidneys.backend.archive
    slide = archive.snapshot().slide("k0")
    maps = IndexReader(archive.files).maps(slide.maps)
    smallest = next(rungs(maps))
    assert len(np.unique(smallest.corners, axis=0)) == len(smallest.corners)
    covered = np.zeros_like(maps.mask.cells)
    for x, y, side, _ in (with_context(smallest.boxes(maps)) / maps.mask.step).round().astype(int):
        covered[y : y + side, x : x + side] = True
    assert covered[maps.mask.cells].all()
