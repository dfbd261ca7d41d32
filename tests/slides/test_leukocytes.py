import cv2
import numpy as np
import pytest

from cbir_ray.demo.drawings import blood
from cbir_ray.evaluation.suite import Suite
from cbir_ray.slides import encode_image, open_slide
from cbir_ray.slides.leukocytes import find_leukocytes, leukocytes_in
from load_tests import stains


def mask_of(path, mpp):
    with open_slide(path) as slide:
        return find_leukocytes(slide, mpp, 42)[0]


def test_leukocytes_are_kept_and_red_cells_are_not(tmp_path):
    smear = blood(1280, 960, 0)
    (tmp_path / "smear.png").write_bytes(encode_image(smear.pixels, "png"))
    mask = mask_of(tmp_path / "smear.png", 0.146)
    boxes = np.array([region.box for _, region in smear.things])
    assert mask.coverage(boxes).min() > 0.1
    assert mask.coverage(boxes) @ boxes[:, 2:].prod(axis=1) > 0.98 * mask.area


def test_real_leukocytes_are_found(real_data):
    for name in ("leukocytes", "smears"):
        suite = Suite.read(real_data / "suites" / name)
        for slide, region, _ in suite.truth[::25]:
            mask = mask_of(suite.root / f"images/{slide}.jpg", None)
            assert mask.coverage(np.array([region.box])) > 0.05
            assert mask.cells.mean() < 0.3


def windows_on(tmp_path, discs, size=(600, 400), mpp=None):
    pixels = np.full((*size[::-1], 3), 235, np.uint8)
    for x, y, radius in discs:
        cv2.circle(pixels, (x, y), radius, (92, 44, 148), cv2.FILLED)
    (tmp_path / "smear.png").write_bytes(encode_image(pixels, "png"))
    with open_slide(tmp_path / "smear.png") as slide:
        return find_leukocytes(slide, mpp, 42)[1]


def has_window(windows, x, y, side):
    return (np.abs(windows - (x, y, side)) <= side / 8).all(axis=1).any()


def test_lobes_are_one_cell_and_a_speck_is_none(tmp_path):
    lobes = [(280, 200, 17), (318, 200, 17), (299, 232, 17)]
    windows = windows_on(tmp_path, [*lobes, (60, 60, 45), (500, 300, 5)])
    assert len(windows) == 2
    assert has_window(windows, 299, 211, 88)
    assert has_window(windows, 60, 60, 128)


def test_cells_that_touch_each_get_a_window(tmp_path):
    windows = windows_on(tmp_path, [(250, 200, 40), (328, 200, 40)], mpp=0.12)
    assert len(windows) == 2
    assert has_window(windows, 250, 200, 120)
    assert has_window(windows, 328, 200, 120)


def test_a_cell_on_the_edge_of_a_block_is_found_once_and_whole(tmp_path):
    (window,) = windows_on(tmp_path, [(4100, 100, 50)], size=(4600, 200))
    assert window == pytest.approx((4100, 100, 142), abs=5)


def test_a_sheet_of_cells_is_covered_with_windows_of_a_cell(tmp_path):
    windows = windows_on(tmp_path, [(400, 400, 330)], size=(800, 800), mpp=0.17)
    assert len(windows) > 25
    assert windows[:, 2].max() <= 6 * 42


@pytest.mark.parametrize("zoom", [0.4, 1, 3])
def test_a_close_up_is_framed_alike_at_any_size(zoom):
    pixels = np.full((150, 200, 3), 235, np.uint8)
    cv2.circle(pixels, (120, 70), 40, (92, 44, 148), cv2.FILLED)
    (window,) = leukocytes_in(cv2.resize(pixels, None, fx=zoom, fy=zoom))
    assert window / zoom == pytest.approx((120, 70, 113), abs=7)


@pytest.fixture(scope="module")
def smear():
    return blood(960, 640, 1)


@pytest.mark.parametrize("trial", dict(stains.trials()))
def test_each_leukocyte_has_one_window_in_any_stain_and_light(smear, tmp_path, trial):
    boxes = [region.box for _, region in smear.things]
    windows = dict(stains.trials())[trial](smear.pixels, boxes, tmp_path / "smear.jpg")
    assert len(windows) == len(boxes)
    assert all(stains.is_found(box, windows) for box in boxes)


def red_cells():
    pixels = np.full((400, 600, 3), 238, np.uint8)
    for x, y in np.indices((8, 5)).reshape(2, -1).T.tolist():
        cv2.circle(pixels, (40 + 72 * x, 45 + 76 * y), 25, (222, 160, 160), cv2.FILLED)
    return pixels


@pytest.mark.parametrize("stain", stains.STAINS)
def test_red_cells_platelets_and_dirt_are_not_leukocytes(tmp_path, stain):
    pixels = stains.dyed(*stains.STAINS[stain], red_cells())
    assert not len(stains.windows_on(pixels, tmp_path / "red.jpg"))
    cv2.circle(pixels, (148, 159), 9, (92, 44, 148), cv2.FILLED)
    cv2.circle(pixels, (400, 200), 30, (50, 48, 50), cv2.FILLED)
    assert not len(stains.windows_on(pixels, tmp_path / "dirty.jpg"))


def test_leukocytes_that_outnumber_the_red_cells_are_found(tmp_path):
    pixels = red_cells()
    for x, y in np.indices((5, 5)).reshape(2, -1).T.tolist():
        cv2.circle(pixels, (40 + 72 * x, 45 + 76 * y), 26, (92, 44, 148), cv2.FILLED)
    assert len(stains.windows_on(pixels, tmp_path / "leukaemia.jpg")) == 25


@pytest.mark.parametrize("level", [0, 240, 255])
@pytest.mark.parametrize("size", [(1, 1), (3, 200), (300, 200)])
def test_a_blank_picture_has_no_leukocytes(tmp_path, level, size):
    pixels = np.full((*size, 3), level, np.uint8)
    assert not len(stains.windows_on(pixels, tmp_path / "blank.jpg"))
    assert not len(leukocytes_in(pixels))


@pytest.mark.parametrize(
    "name", ["odd-files/purple-red-cells.jpg", "suites/smears/images/BloodImage_00003.jpg"]
)
def test_a_real_lobed_nucleus_has_one_window_even_among_purple_red_cells(real_data, name):
    with open_slide(real_data / name) as slide:
        (window,) = find_leukocytes(slide, None, 42)[1]
    assert window == pytest.approx((235, 133, 200), abs=25)
