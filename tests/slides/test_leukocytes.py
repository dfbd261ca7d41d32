import numpy as np

from cbir_ray.demo.drawings import blood
from cbir_ray.evaluation.suite import Suite
from cbir_ray.slides import encode_image, open_slide
from cbir_ray.slides.leukocytes import leukocyte_mask


def mask_of(path, mpp):
    with open_slide(path) as slide:
        return leukocyte_mask(slide, mpp)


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
