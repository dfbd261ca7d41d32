"""A session that a query has acknowledged works on, whichever process is lost."""

import contextlib
from dataclasses import replace

import pytest

from cbir_ray import Library
from cbir_ray.catalog.catalog import Catalog
from cbir_ray.errors import NotFoundError, UnavailableError
from cbir_ray.serving.sessions import RemoteSessions
from cbir_ray.sessions.models import SessionModels
from tests.serving.slides import ODD, PURPLE_CELL, places


class DeadActor:
    def tell(self, method, *args):
        pass

    def __getattr__(self, method):
        raise UnavailableError("The actor is restarting.")


class LiveActor:
    def __init__(self, archive):
        self._hosted = SessionModels(archive)

    def call(self, method, *args):
        return method(self._hosted, *args)

    tell = call_cancellably = call


class Counted:
    """Shards that count their calls."""

    def __init__(self, shards):
        self._shards, self.calls = shards, 0

    def __getattr__(self, method):
        self.calls += 1
        return getattr(self._shards, method)


@pytest.fixture
def ingress(library):
    """Starts an ingress in front of a feedback actor. Its catalog actor is always dead."""
    with contextlib.ExitStack() as stack:

        def start(feedback):
            new = stack.enter_context(Library(library.path))
            own = stack.enter_context(contextlib.closing(Catalog(library.path)))
            stack.callback(setattr, new, "backend", new.backend)
            archive = replace(new.backend.archive, catalog=DeadActor())
            sessions = RemoteSessions(feedback, own)
            new.backend = replace(new.backend, archive=archive, sessions=sessions)
            return new

        yield start


@pytest.fixture(params=["region", "upload", "scan"])
def query(request, library):
    if request.param == "upload":
        return {"image": library.crop(ODD, PURPLE_CELL).data, "mpp": 0.5}
    scan = {"method": "hah", "within": {"slide": ["open-1"]}} if request.param == "scan" else {}
    return {"slide": ODD, "region": PURPLE_CELL, **scan}


def labels_for(answer):
    return {hit.id: n < 2 for n, hit in enumerate(answer.hits[:4])}


def test_a_session_outlives_every_process_that_saw_its_query(library, ingress, query):
    first, local = ingress(DeadActor()).query(**query), library.query(**query)
    restarted = ingress(LiveActor(library.backend.archive))
    again = restarted.feedback(first.session, labels_for(first))
    assert places(again) == places(library.feedback(local.session, labels_for(local)))
    assert len(restarted.session(first.session).labels) == 4


@pytest.mark.parametrize("query", ["region", "upload"], indirect=True)
def test_feedback_does_not_repeat_the_querys_work(library, ingress, query):
    shards = Counted(library.backend.archive.shards)
    served = ingress(LiveActor(replace(library.backend.archive, shards=shards)))
    assert served.feedback(served.query(**query).session).complete
    assert shards.calls == 1


def test_a_removed_session_stays_removed(library, ingress):
    served = ingress(LiveActor(library.backend.archive))
    session = served.query(ODD, PURPLE_CELL).session
    served.remove_session(session)
    with pytest.raises(NotFoundError):
        served.feedback(session)
