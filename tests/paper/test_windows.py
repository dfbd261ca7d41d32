import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from cbir_ray.models.base import Region
from cbir_ray.paper.windows import LONGEST_SIDE, blocks
from cbir_ray.slides import Mask


@given(st.integers(20, 400), st.integers(400, 9000), st.floats(0.5, 0.9))
def test_blocks_hold_each_window_once_from_edge_to_edge(side, length, overlap):
    grids = list(blocks(Region.of(7, 3, length, side), side, side, overlap, 1, 2304))
    xs = np.concatenate([grid.xs for grid in grids])
    assert (xs[0], xs[-1] + side) == (7, 7 + length)
    assert set(np.diff(xs[:-1])) <= {round(side * (1 - overlap))}
    assert (np.diff(xs) > 0).all()
    assert all(grid.extent.width <= 2304 for grid in grids)


def test_a_slide_smaller_than_the_window_has_no_blocks():
    assert not list(blocks(Region.of(0, 0, 500, 99), 100, 100, 0.5, 1, 5120))


def test_a_huge_window_or_a_finer_slide_is_read_reduced():
    slide = Region.of(0, 0, 80_000, 60_000)
    huge = next(blocks(slide, 30_000, 20_000, 0.5, 1, 5120))
    assert (huge.downsample, huge.width <= LONGEST_SIDE) == (16, True)
    assert next(blocks(slide, 204, 204, 0.5, 2.04, 5120))[2:] == (102, 102, 2)


def test_only_windows_centred_on_the_mask_are_of_interest():
    cells = np.zeros((30, 30), bool)
    cells[12:18, 12:18] = True
    (grid,) = blocks(Region.of(0, 0, 300, 300), 100, 100, 0.5, 1, 5120)
    assert grid.boxes(grid.of_interest(Mask(cells, 10))).tolist() == [[100, 100, 100, 100]]
