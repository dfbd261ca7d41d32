import os
import shutil
from pathlib import Path

import pytest
from hypothesis import settings

from cbir_ray import Library
from tests.atlas.sections import PATCH, points, write_slides
from tests.drawn import write_kidneys

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def real_data():
    """The folder of real slides, suites and annotations, which is not part of the project."""
    folder = Path(os.environ.get("CBIR_TEST_DATA", Path(__file__).parents[2] / "shared/data"))
    if not folder.is_dir():
        pytest.skip("no real data: set CBIR_TEST_DATA to its folder")
    return folder


@pytest.fixture(scope="session")
def drawn_slides(tmp_path_factory):
    """The manifest of four drawn kidney slides, and their drawings."""
    return write_kidneys(tmp_path_factory.mktemp("drawn"))


@pytest.fixture(scope="session")
def drawings(drawn_slides):
    return drawn_slides[1]


@pytest.fixture(scope="session")
def indexed_kidneys(drawn_slides, tmp_path_factory):
    folder = tmp_path_factory.mktemp("kidneys")
    with Library(folder) as library:
        assert len(library.index(drawn_slides[0]).indexed) == 4
    return folder


@pytest.fixture
def kidneys(indexed_kidneys, tmp_path):
    """A library of the drawn slides with the default encoder, which a test may change."""
    with Library(shutil.copytree(indexed_kidneys, tmp_path / "kidneys")) as library:
        yield library


@pytest.fixture(scope="session")
def sections(tmp_path_factory):
    """A library's folder with the slides in `atlas/sections.py`, with an atlas of two of them."""
    folder = tmp_path_factory.mktemp("sections")
    with Library(folder / "library") as library:
        assert not library.index(write_slides(folder), encoder="colour-texture").failures
        library.build_atlas(points=points("one", "two"), patch=PATCH, keep=10)
    return folder / "library"
