import numpy as np
import pytest

from cbir_ray.store.ladder import level_scales, rungs
from cbir_ray.store.reader import IndexReader


@pytest.mark.parametrize(
    ("size", "mpp", "profile", "setting", "smallest"),
    [
        (60_000, 0.499, "tissue", None, 192),
        (60_000, 0.25, "tissue", None, 384),
        (60_000, 0.25, "blood", None, 28),
        (1000, None, "tissue", None, 48),
        (60_000, None, "tissue", None, 192),
        (60_000, 0.5, "tissue", 30, 60),
        (1000, None, "tissue", 30, 30),
    ],
)
def test_the_smallest_window_in_pixels(size, mpp, profile, setting, smallest):
    assert level_scales(size, size, mpp, profile, setting)[0] * 96 == pytest.approx(smallest)


def test_levels_double_until_a_window_spans_the_slide():
    assert level_scales(1000, 1000, None, "tissue", None) == [0.5, 1, 2, 4, 8]


def test_windows_cover_all_of_the_mask_and_none_is_repeated(kidneys):
    archive = kidneys.backend.archive
    slide = archive.snapshot().slide("k0")
    maps = IndexReader(archive.files).maps(slide.maps)
    smallest = next(rungs(maps, "tissue"))
    assert len(np.unique(smallest.corners, axis=0)) == len(smallest.corners)
    covered = np.zeros_like(maps.mask.cells)
    for x, y, side, _ in (smallest.boxes(maps) / maps.mask.step).astype(int):
        covered[y : y + side, x : x + side] = True
    assert covered[maps.mask.cells].all()
