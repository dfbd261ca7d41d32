import numpy as np

from cbir_ray import Library, Region
from cbir_ray.demo.drawings import blood
from cbir_ray.index.leukocytes import Leukocytes, drawn_round
from cbir_ray.slides import encode_image


def test_each_box_is_matched_to_the_leukocyte_that_it_was_moved_from():
    random = np.random.default_rng(0)
    corners = np.indices((100, 100)).reshape(2, -1).T * 100
    boxes = np.hstack([corners, random.integers(40, 90, (len(corners), 1)).repeat(2, axis=1)])
    found = Leukocytes(np.zeros(0, np.uint8), {"mask": [], "boxes": boxes, "scales": np.ones(1)})
    order = random.permutation(len(boxes))
    moved = boxes[order] + random.uniform(-15, 15, boxes.shape)
    assert np.array_equal(found.best_fits(moved), order)


def test_a_region_stands_for_the_likest_box_with_its_centre_inside():
    boxes = np.array([[0, 0, 20, 20], [30, 30, 60, 60], [200, 0, 100, 100]])
    assert drawn_round(Region.of(0, 0, 100, 100), boxes).tolist() == [1]
    assert drawn_round(Region.of(400, 0, 100, 100), boxes).tolist() == []


def test_a_fine_grid_on_a_smear_has_one_point_on_each_indexed_leukocyte(tmp_path):
    smear = blood(960, 640, 0)
    (tmp_path / "smear.png").write_bytes(encode_image(smear.pixels, "png"))
    with Library(tmp_path / "library") as library:
        library.index(tmp_path / "smear.png", profile="blood", encoder="colour-texture")
        (summary,) = library.sample("smear", step=20, patch=100)
        points = np.array([(point.x, point.y) for point in library.grid(summary.id).points])
    assert len(points) == len(smear.things)
    for _, region in smear.things:
        assert np.linalg.norm(points - region.centre, axis=1).min() < region.side / 4
