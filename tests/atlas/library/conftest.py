import shutil

import pytest

from cbir_ray import Library
from tests.atlas.library.sections import PATCH, points, write_slides


@pytest.fixture(scope="session")
def sections(tmp_path_factory):
    """The folder of a library of the slides in `sections.py`, with an atlas of two of them."""
    folder = tmp_path_factory.mktemp("sections")
    with Library(folder / "library") as library:
        assert not library.index(write_slides(folder), encoder="colour-texture").failures
        library.build_atlas(points=points("one", "two"), patch=PATCH, keep=10)
    return folder / "library"


@pytest.fixture
def library(sections, tmp_path):
    with Library(shutil.copytree(sections, tmp_path / "library")) as library:
        yield library
