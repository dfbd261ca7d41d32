import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cbir_ray.errors import DamagedError
from cbir_ray.slides import Mask, encode_image, open_slide, tissue_mask
from tests.slides.files import tissue

MPP = 2.0
CELLS = np.random.default_rng(0).random((9, 13)) < 0.5
PIECE = [100, 100, 400, 400]
ELSEWHERE = [640, 0, 560, 900]


def glass(colour=(240, 240, 242)):
    noise = np.random.default_rng(0).integers(-3, 4, (900, 1200, 1))
    return (noise + colour).astype(np.uint8)


def with_piece(piece, pixels=None):
    pixels = glass() if pixels is None else pixels
    pixels[100:500, 100:500] = piece
    return pixels


@pytest.fixture
def mask_of(tmp_path):
    def mask_of(pixels, mpp=MPP):
        (tmp_path / "a.jpg").write_bytes(encode_image(pixels, "jpeg"))
        return tissue_mask(open_slide(tmp_path / "a.jpg"), mpp)

    return mask_of


def coverage(mask, *boxes):
    return mask.coverage(np.array(boxes)).tolist()


@given(st.tuples(*[st.integers(-20, 60)] * 2, *[st.integers(1, 40)] * 2))
def test_coverage_is_the_exact_fraction(box):
    pixels = np.pad(np.kron(CELLS, np.ones((4, 4))), 100)
    x, y, width, height = box
    expected = pixels[100 + y :, 100 + x :][:height, :width].mean()
    assert coverage(Mask(CELLS, 4.0), box) == [pytest.approx(expected, abs=1e-5)]


def test_a_mask_survives_storage_and_damage_is_noticed():
    data = Mask(CELLS, 2.5).to_bytes()
    mask = Mask.from_bytes(data)
    assert np.array_equal(mask.cells, CELLS)
    assert mask.area == CELLS.sum() * 2.5**2
    with pytest.raises(DamagedError):
        Mask.from_bytes(data[:-3])


def fat():
    pixels = glass()[:400, :400]
    for at in range(0, 400, 44):
        pixels[at : at + 1] = pixels[:, at : at + 1] = (215, 160, 195)
    pixels[-1] = pixels[:, -1] = (215, 160, 195)
    return pixels


def cytology():
    pixels = glass()[:400, :400].copy()
    for x, y in np.indices((14, 14)).reshape(2, -1).T.tolist():
        cv2.circle(pixels, (4 + 30 * x, 4 + 30 * y), 3, (120, 150, 190), -1)
    return pixels


KEPT = {
    "h&e": tissue(400, 400),
    "pale": tissue(400, 400, ground=(238, 226, 236), nuclei=(222, 210, 228)),
    "smooth and pale": np.full((400, 400, 3), (238, 220, 232)),
    "grey": tissue(400, 400, ground=(190,) * 3, nuclei=(80,) * 3),
    "giemsa": tissue(400, 400, ground=(90, 130, 210), nuclei=(30, 40, 140)),
    "trichrome": tissue(400, 400, ground=(70, 160, 150), nuclei=(60, 40, 70)),
    "silver": tissue(400, 400, ground=(60, 55, 50), nuclei=(10, 10, 10)),
    "fat": fat(),
    "cytology": cytology(),
}


@pytest.mark.parametrize("kind", KEPT)
def test_tissue_is_kept_to_its_very_edge(mask_of, kind):
    assert coverage(mask_of(with_piece(KEPT[kind])), PIECE, ELSEWHERE) == [1, 0]


@pytest.mark.parametrize("ink", [(30, 60, 170), (30, 130, 90), (25, 25, 30), (220, 50, 60)])
def test_pen_marks_are_not_tissue(mask_of, ink):
    pixels = with_piece(KEPT["h&e"])
    cv2.ellipse(pixels, (700, 450), (300, 300), 0, -80, 80, ink, 120)
    assert coverage(mask_of(pixels), PIECE, ELSEWHERE) == [1, 0]


def test_a_black_border_is_not_tissue(mask_of):
    pixels = with_piece(KEPT["h&e"])
    pixels[:, 1050:] = pixels[800:] = 4
    assert coverage(mask_of(pixels), PIECE, ELSEWHERE) == [1, 0]


def test_a_coverslip_edge_is_not_tissue_but_a_thin_strip_of_tissue_is(mask_of):
    pixels = glass()
    cv2.line(pixels, (900, 0), (930, 899), (120, 120, 125), 6)
    pixels[50:850, 300:310] = tissue(10, 800)
    assert coverage(mask_of(pixels), [300, 50, 10, 800], ELSEWHERE) == [1, 0]


@pytest.mark.parametrize("colour", [(240, 240, 242), (200, 200, 200), (240, 235, 218)])
@pytest.mark.parametrize("mpp", [MPP, None])
def test_bare_glass_has_no_tissue(mask_of, colour, mpp):
    pixels = glass(colour)
    pixels[:, :300] = 255
    assert mask_of(pixels, mpp).area == 0


@pytest.mark.parametrize("size", [(333, 251), (40, 30), (1, 1)])
def test_an_image_that_is_all_tissue_is_all_kept(mask_of, size):
    assert coverage(mask_of(tissue(*size), None), [0, 0, *size]) == [1]


def test_a_real_slide_keeps_its_stained_pixels_and_drops_its_glass(real_data):
    slide = open_slide(real_data / "slides/cmu_small_region.svs")
    mask = tissue_mask(slide, slide.mpp)
    rows, columns = np.nonzero(np.ptp(slide.read(slide.bounds), axis=2) > 40)
    step = int(mask.step)
    assert mask.cells[rows // step, columns // step].mean() > 0.999
    assert mask.cells.mean() < 0.6
