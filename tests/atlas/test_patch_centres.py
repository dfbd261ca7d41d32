import numpy as np

from cbir_ray.annotations.shapes import Annotation, corners
from cbir_ray.atlas.patch_centres import GRID_NOTE, PatchCentre, patch_centres


def places(*annotations, side=100):
    return [(mark.x, mark.y) for mark in patch_centres(annotations, side)]


def line(*vertices):
    return Annotation("line", np.array(vertices, float), label="tumour")


def test_a_short_line_stands_for_the_grid_point_it_was_drawn_at():
    square = Annotation("outline", corners(450, 450, 100, 100), notes={GRID_NOTE: "1"})
    marks = list(patch_centres([square, line((505, 490), (535, 520)), line((0, 0), (20, 20))], 100))
    assert marks == [
        PatchCentre(500, 500, "tumour", counted=True),
        PatchCentre(10, 10, "tumour", counted=True),
    ]


def test_a_labelled_grid_square_is_one_point_whatever_the_patch():
    square = Annotation("outline", corners(0, 0, 400, 400), label="fat", notes={GRID_NOTE: "1"})
    assert list(patch_centres([square], 50)) == [PatchCentre(200, 200, "fat", counted=True)]


def test_a_long_line_gives_patches_along_it():
    assert places(line((0, 50), (300, 50))) == [(50, 50), (150, 50), (250, 50)]


def test_an_outline_is_filled_around_its_hole_and_is_not_a_point_count():
    ring = Annotation("outline", corners(0, 0, 300, 300), (corners(100, 100, 100, 100),), "fat")
    everywhere = {(x, y) for x in (50, 150, 250) for y in (50, 150, 250)}
    assert set(places(ring)) == everywhere - {(150, 150)}
    assert not any(mark.counted for mark in patch_centres([ring], 100))


def test_a_small_outline_gives_one_patch_at_its_middle():
    assert places(Annotation("outline", corners(10, 10, 30, 20), label="cell")) == [(25, 20)]


def test_a_thin_hollow_outline_gives_a_point_on_it():
    ring = Annotation("outline", corners(0, 0, 90, 90), (corners(10, 10, 70, 70),), "vessel")
    assert ring.contains(np.array(places(ring))).tolist() == [True]


def test_a_whole_slide_outline_gives_a_bounded_sample():
    assert 300 < len(places(Annotation("outline", corners(0, 0, 65000, 43000), label="x"))) <= 400


def test_an_outline_within_another_takes_its_place():
    tumour = Annotation("outline", corners(0, 0, 300, 300), label="tumour")
    necrosis = Annotation("outline", corners(100, 100, 100, 100), label="necrosis")
    marks = list(patch_centres([tumour, necrosis], 100))
    assert len(marks) == 9
    assert [mark.label for mark in marks if (mark.x, mark.y) == (150, 150)] == ["necrosis"]
