from dataclasses import replace

import pytest

from cbir_ray import Library
from cbir_ray.jobs.queue import Jobs
from tests.ingest.archive import index, write_images
from tests.web.server import serving


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    """Like a server's, its jobs can index only from its own slide folder."""
    folder = tmp_path_factory.mktemp("served")
    with Library(folder / "library") as library:
        index(library, write_images(folder / "slides", "a", "b", "c"))
        library.backend = replace(library.backend, jobs=Jobs(library.backend, [folder / "slides"]))
        yield library


@pytest.fixture(scope="module")
def url(library):
    with serving(library) as url:
        yield url
