"""Slides that an earlier reader got wrong are encoded again, and only those."""

import pytest

from cbir_ray.slides.reader import READER_VERSION
from tests.ingest.archive import checked, index, records
from tests.slides.files import jpeg_2000_422, tissue, write_svs, write_tiles


@pytest.fixture
def slides(empty, tmp_path):
    """A folder whose slides are in the library as the first reader would have left them."""
    folder = tmp_path / "slides"
    folder.mkdir()
    write_tiles(folder / "magenta.svs", tissue(256, 256, 1), jpeg_2000_422, 33003, 2)
    write_svs(folder / "rescaled.svs", tissue(256, 256, 2), mpp="5e-01")
    write_svs(folder / "sound.svs", tissue(256, 256, 3))
    index(empty, folder)
    old = {name: s.model_copy(update={"reader_version": 1}) for name, s in records(empty).items()}
    old["rescaled"] = old["rescaled"].model_copy(update={"mpp": 5.0})
    empty.backend.archive.catalog.publish(list(old.values()))
    return folder


@pytest.mark.parametrize("command", ["index", "check"])
def test_misread_slides_are_encoded_again_once_and_keep_their_labels_key(empty, slides, command):
    def encoded():
        return index(empty, slides).indexed if command == "index" else checked(empty).rebuilt

    keys = {name: slide.key for name, slide in records(empty).items()}
    assert encoded() == ["magenta", "rescaled"]
    assert {name: slide.key for name, slide in records(empty).items()} == keys
    assert {(s.mpp, s.reader_version) for s in records(empty).values()} == {(0.5, READER_VERSION)}
    assert encoded() == []
