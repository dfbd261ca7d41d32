from pathlib import Path

import pytest

from cbir_ray import Library
from cbir_ray.encoders import families, registry
from cbir_ray.errors import DamagedError
from tests.encoders.test_registry import write_network
from tests.ingest.archive import checked, write_images


def damage(library):
    archive = library.backend.archive
    name = archive.snapshot().spec.networks[0].file
    sound = archive.files.read(name)
    archive.files.path(name).write_bytes(b"a netwerk")
    return name, sound


def test_a_damaged_copy_of_the_default_network_is_found_and_replaced(kidneys):
    assert not checked(kidneys).damaged
    name, sound = damage(kidneys)
    assert checked(kidneys).damaged == [name]
    assert kidneys.backend.archive.files.read(name) == sound


@pytest.mark.parametrize("repair", ["check", "index"])
def test_a_model_from_the_hub_is_repaired(tmp_path, monkeypatch, repair):
    graph = Path(write_network(tmp_path / "network.onnx")).read_bytes()
    spec = families.any_network("owner/model@1", "owner/model", "1", *families.stored_as(graph))
    monkeypatch.setattr(registry, "_from_hub", lambda name: registry.Choice(spec, [graph]))
    slides = write_images(tmp_path / "slides", "a")
    with Library(tmp_path / "library") as library:
        library.index(slides, encoder="owner/model")
        name, sound = damage(library)
        checked(library) if repair == "check" else library.index(slides, encoder="owner/model")
        assert library.backend.archive.files.read(name) == sound


def test_a_network_whose_file_has_moved_is_repaired_from_where_it_is_now(tmp_path):
    slides, file = write_images(tmp_path / "slides", "a"), write_network(tmp_path / "old.onnx")
    with Library(tmp_path / "library") as library:
        library.index(slides, encoder=file)
        moved = Path(file).rename(tmp_path / "new.onnx")
        name, sound = damage(library)
        with pytest.raises(DamagedError, match="an --encoder that has them"):
            checked(library)
        assert library.index(slides, encoder=str(moved)).unchanged == ["a"]
        assert library.backend.archive.files.read(name) == sound
