import shutil

import pytest

from cbir_ray import Library


@pytest.fixture
def library(sections, tmp_path):
    with Library(shutil.copytree(sections, tmp_path / "library")) as library:
        yield library
