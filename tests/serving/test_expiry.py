"""An uploaded image is deleted after 30 days, however the library is used."""

import asyncio
import base64
import sqlite3
from contextlib import closing

import pytest

from cbir_ray import Library
from cbir_ray.errors import NotFoundError
from cbir_ray.serving import sites, supervisor
from cbir_ray.serving.settings import Settings
from load_tests.servers import eventually
from tests.serving.slides import ODD, PURPLE_CELL


@pytest.fixture
def upload(library):
    return library.crop(ODD, PURPLE_CELL).data


def age_sessions(library):
    with closing(sqlite3.connect(library.path / "catalog.sqlite")) as db, db:
        db.execute("UPDATE sessions SET created = '2020-01-01T00:00:00+00:00'")


def is_on_disk(library, upload):
    """The catalog holds an image as base64, and cuts that into pages."""
    start = base64.urlsafe_b64encode(upload)[100:160]
    return any(start in file.read_bytes() for file in library.path.glob("catalog.sqlite*"))


def test_searching_alone_deletes_old_uploads(library, upload):
    session = library.query(image=upload, mpp=0.5).session
    age_sessions(library)
    assert is_on_disk(library, upload)
    with Library(library.path) as later:
        later.query(ODD, PURPLE_CELL)
        with pytest.raises(NotFoundError):
            later.session(session)
    assert not is_on_disk(library, upload)


def test_an_idle_server_deletes_them_while_it_runs(library, upload, monkeypatch):
    monkeypatch.setattr(supervisor, "_EXPIRY_SECONDS", 0.01)
    monkeypatch.setattr(supervisor.ReplicaSet, "adjust", lambda *_: None)
    monkeypatch.setattr(sites, "live_nodes", list)

    def upload_and_wait():
        library.query(image=upload, mpp=0.5)
        assert is_on_disk(library, upload)
        age_sessions(library)
        eventually(lambda: not is_on_disk(library, upload))

    async def serve():
        actor = object.__new__(supervisor.Supervisor)
        await actor.__init__(Settings(library=library.path))
        await asyncio.to_thread(upload_and_wait)

    asyncio.run(serve())
