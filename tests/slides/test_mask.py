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


def pale_fat():
    pixels = glass()[:400, :400]
    for at in range(0, 400, 28):
        pixels[at] = pixels[:, at] = (222, 212, 220)
    pixels[-1] = pixels[:, -1] = (222, 212, 220)
    return pixels


def cytology():
    pixels = glass()[:400, :400].copy()
    for x, y in np.indices((14, 14)).reshape(2, -1).T.tolist():
        cv2.circle(pixels, (4 + 30 * x, 4 + 30 * y), 3, (120, 150, 190), -1)
    return pixels


KEPT = {
    "h&e": tissue(400, 400),
    "pale": tissue(400, 400, ground=(238, 226, 236), nuclei=(222, 210, 228)),
    "smooth and pale": np.full((400, 400, 3), (238, 220, 232), np.uint8),
    "grey": tissue(400, 400, ground=(190,) * 3, nuclei=(80,) * 3),
    "giemsa": tissue(400, 400, ground=(90, 130, 210), nuclei=(30, 40, 140)),
    "trichrome": tissue(400, 400, ground=(70, 160, 150), nuclei=(60, 40, 70)),
    "silver": tissue(400, 400, ground=(60, 55, 50), nuclei=(10, 10, 10)),
    "fat": fat(),
    "cytology": cytology(),
}
BARELY_SEEN = {
    "pale fat": pale_fat(),
    "faint": tissue(400, 400, ground=(234, 234, 238), nuclei=(210, 210, 220)),
}


@pytest.mark.parametrize("kind", KEPT)
def test_tissue_is_kept_to_its_very_edge(mask_of, kind):
    assert coverage(mask_of(with_piece(KEPT[kind])), PIECE, ELSEWHERE) == [1, 0]


@pytest.mark.parametrize("kind", BARELY_SEEN)
def test_the_palest_tissue_has_no_holes(mask_of, kind):
    mask = mask_of(with_piece(BARELY_SEEN[kind]))
    assert coverage(mask, [120, 120, 360, 360], ELSEWHERE) == [1, 0]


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


@pytest.mark.parametrize(
    "tint", [(229, 220, 189), (200, 215, 240), (205, 232, 200), (240, 215, 230), (235, 190, 130)]
)
def test_tinted_glass_is_not_tissue(mask_of, tint):
    pixels = (with_piece(KEPT["h&e"]) * np.divide(tint, 245)).astype(np.uint8)
    assert coverage(mask_of(pixels), PIECE, ELSEWHERE) == [1, 0]


def speckled(pixels, colour):
    for x, y in np.indices((3, 5)).reshape(2, -1).T.tolist():
        cv2.circle(pixels, (720 + 180 * x, 90 + 180 * y), 8, colour, cv2.FILLED)
    return pixels


@pytest.mark.parametrize("colour", [(110, 110, 112), (150, 70, 150)])
def test_specks_beside_a_section_are_dropped_and_a_small_biopsy_is_kept(mask_of, colour):
    pixels = speckled(with_piece(KEPT["h&e"]), colour)
    pixels[700:760, 200:260] = tissue(60, 60)
    assert coverage(mask_of(pixels), PIECE, [200, 700, 60, 60], ELSEWHERE) == [1, 1, 0]


def test_scattered_cells_are_kept_where_they_are_the_specimen_and_dust_is_not(mask_of):
    assert coverage(mask_of(speckled(glass(), (90, 120, 190))), [712, 82, 16, 16]) == [1]
    assert mask_of(speckled(glass(), (110, 110, 112))).area == 0


def test_a_grainy_film_of_stain_is_not_tissue(mask_of):
    speckle = cv2.resize(np.random.default_rng(0).normal(1, 0.1, (225, 300)), (1200, 900))
    film = (speckle * np.linspace(0, 1, 1200))[..., None] * (16, 30, 12)
    pixels = with_piece(KEPT["h&e"], (glass() - film).astype(np.uint8))
    assert coverage(mask_of(pixels), PIECE, ELSEWHERE) == [1, 0]


def test_a_hair_across_the_tissue_is_dropped(mask_of):
    pixels = cv2.line(with_piece(KEPT["h&e"]), (400, 300), (1199, 600), (150, 150, 150), 8)
    assert coverage(mask_of(pixels), PIECE, ELSEWHERE) == [1, 0]


@pytest.mark.parametrize("kind", KEPT | BARELY_SEEN)
def test_a_patch_cut_from_tissue_stays_whole(mask_of, kind):
    assert coverage(mask_of((KEPT | BARELY_SEEN)[kind][:200, :200]), [0, 0, 200, 200]) == [1]


def test_a_large_image_of_nothing_but_pale_fat_stays_whole(mask_of):
    assert coverage(mask_of(np.tile(pale_fat()[:392, :392], (2, 2, 1))), [0, 0, 784, 784]) == [1]


def test_noisy_glass_has_no_tissue(mask_of):
    noise = np.random.default_rng(0).normal(0, 1.5, (900, 1200, 1))
    assert mask_of((noise + 235).repeat(3, axis=2).astype(np.uint8), 8).area == 0


def test_a_small_patch_of_glass_has_no_tissue(mask_of):
    assert mask_of(glass()[:224, :224], 0.5).area == 0


@pytest.mark.parametrize("size", [(333, 251), (40, 30), (1, 1)])
def test_an_image_that_is_all_tissue_is_all_kept(mask_of, size):
    assert coverage(mask_of(tissue(*size), None), [0, 0, *size]) == [1]


def test_a_real_slide_keeps_its_stained_pixels_and_drops_its_glass(real_data):
    slide = open_slide(real_data / "slides/cmu_small_region.svs")
    mask = tissue_mask(slide, slide.mpp)
    rows, columns = np.nonzero(np.ptp(slide.read(slide.bounds), axis=2) > 40)
    step = int(mask.step)
    assert mask.cells[rows // step, columns // step].mean() > 0.998
    assert mask.cells.mean() < 0.6


def test_a_real_faint_section_is_kept_like_its_dark_twin(real_data):
    with open_slide(real_data / "odd-files/faint-counterstain.tif") as slide:
        faint, dark = np.array_split(tissue_mask(slide, slide.mpp).cells, 2, axis=1)
    assert faint.sum() == pytest.approx(dark.sum(), rel=0.15)


def test_real_tissue_on_yellow_glass_is_all_that_is_kept(real_data):
    with open_slide(real_data / "odd-files/yellow-glass.tif") as slide:
        assert 0.05 < tissue_mask(slide, slide.mpp).cells.mean() < 0.08
