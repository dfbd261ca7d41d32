import numpy as np
import pytest

from cbir_ray.errors import DamagedError
from cbir_ray.models.base import Region
from cbir_ray.slides import find_sources, fingerprint, open_slide, tissue_mask
from tests.slides.files import difference, spoil_tile, tissue, write_mrxs, write_scn

TILE = tissue(128, 128)


@pytest.fixture
def mrxs(tmp_path):
    return write_mrxs(tmp_path / "a.mrxs", {(2, 1): TILE, (4, 3): TILE})


def test_mirax_has_bounds_and_is_white_where_not_scanned(mrxs):
    slide = open_slide(mrxs)
    assert (slide.mpp, slide.bounds) == (0.25, Region.of(256, 128, 384, 384))
    pixels = slide.read(slide.bounds)
    assert difference(pixels[:128, :128], TILE) < 3
    assert (pixels[:256, 128:] == 255).all()


def test_mirax_is_one_slide_whose_content_includes_its_parts(mrxs):
    (mrxs.with_suffix("") / "label.jpg").touch()
    assert [source.path for source in find_sources([mrxs.parent])[0]] == [mrxs]
    before = fingerprint(mrxs)
    (mrxs.with_suffix("") / "Data0000.dat").write_bytes(b"other")
    assert fingerprint(mrxs) != before


@pytest.mark.parametrize("part", ["Slidedat.ini", "Index.dat", "Data0000.dat"])
def test_a_missing_companion_is_named(mrxs, part):
    (mrxs.with_suffix("") / part).unlink()
    with pytest.raises(DamagedError, match=f"a/{part} is missing"):
        open_slide(mrxs)


def test_only_the_scanned_area_of_a_leica_slide_is_masked(tmp_path):
    pixels = tissue(512, 384)
    slide = open_slide(write_scn(tmp_path / "a.scn", pixels, (1001, 2003), (4000, 3000)))
    assert (slide.width, slide.mpp, slide.bounds) == (4000, 0.5, Region.of(1001, 2003, 512, 384))
    assert difference(slide.read(slide.bounds), pixels) < 4
    mask = tissue_mask(slide, slide.mpp)
    assert mask.coverage(np.array([slide.bounds.box])) == 1
    assert mask.area == pytest.approx(512 * 384, rel=0.03)


def test_reads_go_on_after_a_corrupt_tile(tmp_path):
    pixels = tissue(1536, 512)
    path = write_scn(tmp_path / "a.scn", pixels, (0, 0), (2000, 1000))
    spoil_tile(path, 0)
    slide = open_slide(path)
    read = slide.read(slide.bounds)
    assert (read[:128, :128] == 255).all()
    assert difference(read[:, 512:], pixels[:, 512:]) < 4
    assert slide.damaged_tiles == 1
