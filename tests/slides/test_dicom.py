import pytest

from cbir_ray.errors import DamagedError, UnsupportedError
from cbir_ray.slides import find_sources, open_slide
from tests.slides.files import difference, reduced, tissue, write_dicom

PIXELS = tissue(600, 400)


@pytest.fixture
def folder(tmp_path):
    return write_dicom(tmp_path / "case [1]", PIXELS)


def test_a_folder_opens_as_its_pyramid(folder):
    slide = open_slide(folder)
    assert slide.mpp == pytest.approx(0.5)
    assert difference(slide.read(slide.bounds), PIXELS) < 3
    assert difference(slide.read(slide.bounds, (300, 200)), reduced(PIXELS, 2)) < 4


def test_a_folder_and_its_files_are_one_slide(folder):
    sources, failures = find_sources([folder.parent, *folder.iterdir()])
    assert ([(source.id, source.path) for source in sources], failures) == (
        [("case [1]", folder)],
        [],
    )


def test_files_with_no_suffix_are_known_by_their_content(folder):
    for file in list(folder.iterdir()):
        file.rename(file.with_suffix(""))
    assert open_slide(find_sources([folder.parent])[0][0].path).width == 600


def test_two_series_in_one_folder_are_two_slides(folder):
    write_dicom(folder, tissue(256, 256), "other")
    widths = {source.id: open_slide(source.path).width for source in find_sources([folder])[0]}
    assert widths == {"slide0": 600, "other0": 256}


def test_the_label_alone_is_not_a_slide(folder):
    with pytest.raises(UnsupportedError, match="no DICOM whole-slide image"):
        open_slide(folder / "slide2.dcm")


@pytest.mark.parametrize("kept", [50, 200, 420, 1000, 20_000])
def test_a_broken_finest_level_is_never_replaced_by_the_next(folder, kept):
    finest = folder / "slide0.dcm"
    finest.write_bytes(finest.read_bytes()[:kept])
    with pytest.raises(DamagedError, match=r"slide0\.dcm"):
        open_slide(folder)
