import numpy as np
import pytest

from cbir_ray.atlas import stereology
from cbir_ray.errors import TooLargeError
from cbir_ray.models.base import Region

PAPER_SLIDE = Region.of(0, 0, 65000, 43000)


def everywhere(boxes):
    return np.ones(len(boxes))


def test_the_papers_slide_gets_the_papers_grid():
    points = stereology.grid(PAPER_SLIDE, 1000, stereology.random_start(1000, seed=3))
    assert len(points) == 65 * 43
    assert set(np.diff(np.unique(points[:, 0]))) == {1000}


def test_the_seed_decides_the_start():
    starts = [tuple(stereology.random_start(1000, seed)) for seed in (1, 1, 2)]
    assert starts[0] == starts[1] != starts[2]


def test_fractions_are_unbiased_and_their_error_is_not_understated():
    area, truth, estimates = Region.of(500, 0, 10000, 10000), np.pi * 0.3**2, []
    for seed in range(200):
        points = stereology.grid(area, 1000, stereology.random_start(1000, seed))
        inside = np.linalg.norm(points - (5500, 5000), axis=1) < 3000
        _, tumour = stereology.area_fractions(np.where(inside, "tumour", "stroma").tolist())
        estimates.append((tumour.fraction, tumour.error))
    shares, errors = np.transpose(estimates)
    assert shares.mean() == pytest.approx(truth, abs=0.005)
    assert shares.std() < errors.mean() == pytest.approx((truth * (1 - truth) / 100) ** 0.5, 0.02)


def test_patches_stay_inside_the_scanned_area():
    points = np.array([[110.0, 500], [600, 340]])
    boxes = stereology.patches_at(points, 400, Region.of(100, 200, 1000, 300))
    assert boxes.tolist() == [[100, 200, 400, 300], [400, 200, 400, 300]]


def test_points_on_glass_are_dropped():
    points = np.array([[1000.0, 1000], [9000, 1000]])
    kept = stereology.on_tissue(points, 400, PAPER_SLIDE, lambda boxes: boxes[:, 0] < 5000)
    assert kept.tolist() == [[1000, 1000]]


@pytest.mark.parametrize(("side", "step"), [(20000, 1000), (2000, 400), (900, 200), (300, 200)])
def test_a_small_slide_is_surveyed_more_finely(side, step):
    points, chosen = stereology.adaptive_grid(Region.of(0, 0, side, side), 400, everywhere)
    assert chosen == step
    assert len(points) == (side // step) ** 2


def test_an_absurdly_fine_grid_is_refused():
    with pytest.raises(TooLargeError, match="step of 2 px"):
        stereology.grid(PAPER_SLIDE, 2, np.zeros(2))


def test_on_a_smear_each_point_takes_the_nearest_cell_of_its_square():
    centres = np.array([[32.0, 32], [160, 40], [64, 64]])
    chosen = stereology.nearest_to_grid(centres, np.array([60.0, 60]), 100)
    assert chosen.tolist() == [[64, 64], [160, 40]]
    assert not len(stereology.nearest_to_grid(centres[:0], np.zeros(2), 100))
