import shutil
from contextlib import nullcontext

import httpx
import pytest

from cbir_ray import Library
from cbir_ray.serving.http.app import create_app
from cbir_ray.serving.http.audit import Audit
from load_tests.servers import in_thread
from tests.serving.s3 import CREDENTIALS, PROGRAM, s3_server
from tests.serving.slides import PRIVATE, SHARED, index_slides


@pytest.fixture(scope="session")
def indexed(tmp_path_factory):
    """The path of a library to copy, and never to change."""
    return index_slides(tmp_path_factory.mktemp("indexed"), PRIVATE + SHARED)


@pytest.fixture
def library(indexed, tmp_path):
    with Library(shutil.copytree(indexed, tmp_path / "library")) as library:
        yield library


@pytest.fixture
def url(library):
    """The address at which `library` is served, without Ray."""
    with in_thread(create_app(library.backend, audit=Audit(library.path))) as url:
        yield url


@pytest.fixture
def http(url):
    with httpx.Client(base_url=url, trust_env=False, timeout=60) as http:
        yield http


@pytest.fixture(scope="session")
def s3(tmp_path_factory):
    """A bucket on a real S3 server, or None if SeaweedFS is not installed."""
    with pytest.MonkeyPatch.context() as patch:
        for name, value in CREDENTIALS.items():
            patch.setenv(name, value)
        with s3_server(tmp_path_factory.mktemp("s3")) if PROGRAM else nullcontext() as storage:
            yield storage


@pytest.fixture
def storage(s3):
    return s3 or pytest.skip("no S3 server: put SeaweedFS's `weed` on the PATH")
