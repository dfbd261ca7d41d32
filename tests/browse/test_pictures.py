from io import BytesIO

import numpy as np
import pytest
import tifffile

from cbir_ray import Library
from cbir_ray.errors import InvalidError, NotFoundError, UnsupportedError
from cbir_ray.models.base import Region
from cbir_ray.models.pictures import Spot
from cbir_ray.slides import decode_image
from tests.slides.files import difference, reduced, tissue, write_svs

PIXELS = {"wide": tissue(1200, 600), "small": tissue(256, 256, seed=1)}


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pictures")
    paths = [write_svs(folder / f"{name}.svs", pixels) for name, pixels in PIXELS.items()]
    with Library(folder / "library") as library:
        library.index(*paths, encoder="colour-texture")
        yield library


def spot(slide, *box):
    return Spot(slide=slide, region=Region.of(*box))


@pytest.mark.parametrize(("level", "columns", "rows"), [(0, 3, 2), (1, 2, 1), (2, 1, 1)])
def test_a_levels_tiles_make_up_the_slide(library, level, columns, rows):
    def row_of(row):
        return np.hstack([decode_image(library.tile("wide", level, x, row).data) for x in across])

    across = range(columns)
    whole = np.vstack([row_of(row) for row in range(rows)])
    assert difference(whole, reduced(PIXELS["wide"], 2**level)) < 7
    for outside in ((columns, 0), (0, rows)):
        with pytest.raises(NotFoundError, match="outside the slide"):
            library.tile("wide", level, *outside)


def test_the_coarsest_tile_is_one_pixel(library):
    assert decode_image(library.tile("wide", 31, 0, 0).data).shape == (1, 1, 3)


def test_thumbnails_keep_their_order_and_shape_and_are_not_enlarged(library):
    places = [
        spot("wide", 0, 0, 400, 200),
        spot("small", 9, 9, 50, 50),
        spot("wide", 600, 0, 200, 200),
    ]
    made = [decode_image(thumbnail.jpeg) for thumbnail in library.thumbnails(places, size=100)]
    assert difference(made[0], reduced(PIXELS["wide"][:200, :400], 4)) < 7
    assert difference(made[1], PIXELS["small"][9:59, 9:59]) < 7
    assert difference(made[2], reduced(PIXELS["wide"][:200, 600:800], 2)) < 7


def test_a_missing_slide_costs_only_its_own_thumbnails(library):
    gone, kept = library.thumbnails([spot("gone", 0, 0, 9, 9), spot("small", 0, 0, 9, 9)])
    assert (gone.jpeg, gone.problem) == (None, "There is no slide 'gone' in the library.")
    assert decode_image(kept.jpeg).shape == (9, 9, 3)


def test_too_many_thumbnails_are_refused(library):
    with pytest.raises(InvalidError, match="at most 100"):
        library.thumbnails([spot("small", 0, 0, 9, 9)] * 101)


def test_a_preview_has_the_pixels_of_the_file(library):
    file = BytesIO()
    tifffile.imwrite(file, PIXELS["small"])
    preview = library.preview(file.getvalue())
    assert preview.data.startswith(b"\x89PNG")
    assert np.array_equal(decode_image(preview.data), PIXELS["small"])
    with pytest.raises(UnsupportedError):
        library.preview(b"no image")


def test_the_mask_over_the_slide_tints_only_the_glass(tmp_path):
    pixels = np.full((256, 512, 3), 240, np.uint8)
    pixels[:, :256] = PIXELS["small"]
    with Library(tmp_path / "library") as library:
        library.index(write_svs(tmp_path / "half.svs", pixels), encoder="colour-texture")
        plain = decode_image(library.crop("half", (0, 0, 512, 256)).data)
        overlay = decode_image(library.mask("half", overlay=True).data)
    assert np.array_equal(overlay[:, :250], plain[:, :250])
    assert overlay[:, 300:].mean(axis=(0, 1)) == pytest.approx((132, 204, 144), abs=3)
