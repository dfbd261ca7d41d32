import pytest

from cbir_ray import Library
from tests.ingest.archive import index, write_images


@pytest.fixture
def folder(tmp_path):
    return write_images(tmp_path / "slides", "a", "b", "c")


@pytest.fixture
def empty(tmp_path):
    with Library(tmp_path / "library") as library:
        yield library


@pytest.fixture
def library(empty, folder):
    assert index(empty, folder).indexed == ["a", "b", "c"]
    return empty
