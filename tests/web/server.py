"""A library's HTTP API and viewer in a thread, without Ray."""

from contextlib import contextmanager

from cbir_ray.serving.http.app import create_app
from load_tests.servers import in_thread


@contextmanager
def serving(library):
    with in_thread(create_app(library.backend)) as url:
        yield f"{url}/"
