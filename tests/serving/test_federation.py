import contextlib
import json
import shutil
import socket
import threading
from dataclasses import replace

import pytest
from starlette.responses import JSONResponse

from cbir_ray import Client, Library
from cbir_ray.calls.peers import SHARED_SEARCH
from cbir_ray.catalog.tokens import add_token
from cbir_ray.encoders.families import COLOUR_TEXTURE
from cbir_ray.errors import InvalidError, NotFoundError
from cbir_ray.serving.http.app import create_app
from cbir_ray.serving.http.problems import read_body
from cbir_ray.serving.overflow import Overflow
from cbir_ray.serving.peers import with_peers
from cbir_ray.serving.settings import Peer
from cbir_ray.serving.timings import Timings
from cbir_ray.sessions.models import SessionModels
from load_tests.servers import in_thread
from tests.serving.slides import BROWN_CELL, PURPLE_CELL, index_slides, is_purple, places

THEIRS = ["their open-0", "their open-1", "their secret"]


@pytest.fixture(scope="module")
def partner_folder(tmp_path_factory):
    return index_slides(tmp_path_factory.mktemp("partner"), THEIRS)


@pytest.fixture
def partner(partner_folder, tmp_path):
    with Library(shutil.copytree(partner_folder, tmp_path / "partner")) as library:
        yield library


@pytest.fixture
def stack():
    with contextlib.ExitStack() as stack:
        yield stack


def federate(library, *peers):
    archive = with_peers(library.backend.archive, peers, Timings())
    library.backend = replace(library.backend, archive=archive, sessions=SessionModels(archive))


def listen(stack, app, **options):
    """Serve an application as a peer, and keep every request that it receives."""
    received = []

    async def recording(scope, receive, send):
        body = await read_body(scope, receive)
        received.append(scope["path"] + body.decode())

        async def again():
            return {"type": "http.request", "body": body}

        await app(scope, again, send)

    return Peer(name="partner", url=stack.enter_context(in_thread(recording)), **options), received


def join(stack, library, partner, **options):
    peer, received = listen(stack, create_app(partner.backend), **options)
    federate(library, peer)
    return received


def test_hits_from_both_merge_into_one_ranking(stack, library, partner):
    join(stack, library, partner)
    answer = library.query("open-0", PURPLE_CELL, top=20)
    assert answer.complete
    assert {hit.peer for hit in answer.hits} == {None, "partner"}
    assert all(map(is_purple, answer.hits))
    assert [hit.score for hit in answer.hits] == sorted(
        (h.score for h in answer.hits), reverse=True
    )
    hit = next(hit for hit in answer.hits if hit.peer)
    assert library.peer_crop(hit.peer, hit.slide, hit.region) == partner.crop(hit.slide, hit.region)


def test_labels_on_a_peers_hits_are_kept_and_teach_the_model(stack, library, partner):
    join(stack, library, partner)
    first = library.query("open-0", PURPLE_CELL, within={"slide": THEIRS}, top=60)
    labels = {hit.id: n < 4 for n, hit in enumerate([*first.hits[:4], *first.hits[-2:]])}
    second = library.feedback(first.session, labels, top=10)
    assert second.complete, second.missing
    assert all(hit.peer and hit.id not in labels for hit in second.hits)
    assert [hit.score for hit in second.hits] != [hit.score for hit in first.hits[4:14]]
    label = library.session(first.session).labels[0]
    assert library.peer_crop(label.peer, label.slide, label.region).data


@pytest.mark.parametrize("example", ["private slide", "upload"])
def test_a_private_query_reaches_no_peer_and_the_answer_says_so(stack, library, partner, example):
    received = join(stack, library, partner)
    if example == "upload":
        answer = library.query(image=library.crop("open-0", PURPLE_CELL).data)
    else:
        answer = library.query("secret-0", PURPLE_CELL)
    assert received == []
    assert answer.hits
    assert [(gap.peer, "not asked" in gap.reason) for gap in answer.missing] == [("partner", True)]


def test_a_label_on_a_private_slide_stays_here_too(stack, library, partner):
    received = join(stack, library, partner)
    session = library.query("open-0", PURPLE_CELL).session
    label = {"slide": "secret-0", "region": BROWN_CELL, "relevant": False}
    assert not library.feedback(session, [label]).complete
    assert len(received) == 1


def test_an_allowed_private_query_sends_a_descriptor_and_no_name(stack, library, partner):
    received = join(stack, library, partner, private_queries=True)
    assert library.query("secret-0", PURPLE_CELL).complete
    assert "secret" not in received[0]


def test_a_filter_does_not_give_away_private_names(stack, library, partner):
    received = join(stack, library, partner)
    answer = library.query("open-0", PURPLE_CELL, within={"slide": ["secret-1", THEIRS[0]]}, top=30)
    assert {hit.slide for hit in answer.hits} == {"secret-1", THEIRS[0]}
    assert "secret" not in received[0]


@pytest.mark.parametrize(
    ("condition", "slides"),
    [
        (["SECRET-1", "Their Open-0"], {"secret-1", "their open-0"}),
        ({"contains": ["secret"]}, {"secret-0", "secret-1", "secret-2", "their secret"}),
        ({"contains": ["their"], "not_contains": ["secret"]}, set(THEIRS[:2])),
    ],
)
def test_no_kind_of_filter_gives_away_private_names(stack, library, partner, condition, slides):
    received = join(stack, library, partner)
    answer = library.query("open-0", PURPLE_CELL, within={"slide": condition}, top=60)
    assert {hit.slide for hit in answer.hits} == slides
    assert "secret" not in received[0].lower()


def test_a_value_is_refused_only_if_no_peer_has_it_either(stack, library, partner):
    join(stack, library, partner)
    within = {"slide": [THEIRS[0], "open-9"]}
    with pytest.raises(NotFoundError, match="no slide 'open-9'"):
        library.query("open-0", PURPLE_CELL, within=within)
    with pytest.raises(NotFoundError, match="no slide 'their open-0'"):
        library.query("open-0", PURPLE_CELL, within=within, peers=[])
    unasked = library.query("secret-0", PURPLE_CELL, within=within)
    assert [gap.peer for gap in unasked.missing] == ["partner"]


def test_a_peers_token_is_told_only_the_tags_that_are_listed_for_it(
    stack, library, partner, tmp_path
):
    catalog = partner.backend.archive.catalog
    slide = catalog.snapshot().slide(THEIRS[0])
    tags = {**slide.tags, "organ": "colon", "name": "Ann Smith", "peer_tags": "Organ, stain"}
    catalog.publish([slide.model_copy(update={"tags": tags})])
    (tmp_path / "token").write_text(add_token(catalog, "us", peer=True))
    join(stack, library, partner, token_file=tmp_path / "token")
    hits = library.query("open-0", PURPLE_CELL, within={"organ": {"contains": ["col"]}}).hits
    assert hits
    assert all((hit.case, hit.tags) == (slide.case, {"organ": "colon"}) for hit in hits)
    right, wrong = (
        library.query("open-0", PURPLE_CELL, within={"name": {"contains": [guess]}})
        for guess in ("Smith", "Jones")
    )
    assert (right.hits, right.missing) == ([], wrong.missing)
    assert "only whole values of name" in right.missing[-1].reason


def test_a_peers_token_sees_only_slides_that_may_leave(stack, library, partner, tmp_path):
    (tmp_path / "token").write_text(
        add_token(partner.backend.archive.catalog, "us", peer=True) + "\n"
    )
    join(stack, library, partner, token_file=tmp_path / "token")
    answer = library.query("open-0", PURPLE_CELL, within={"slide": THEIRS}, top=60)
    assert {hit.slide for hit in answer.hits} == set(THEIRS[:2])
    assert "stay on its premises" in answer.missing[0].reason
    with pytest.raises(NotFoundError):
        library.peer_crop("partner", "their secret", PURPLE_CELL)


def test_the_caller_chooses_the_peers(stack, library, partner):
    received = join(stack, library, partner)
    assert library.query("open-0", PURPLE_CELL, peers=[]).complete
    assert received == []
    with pytest.raises(InvalidError, match="no peer 'other'"):
        library.query("open-0", PURPLE_CELL, peers=["other"])


def trouble_with(library):
    answer = library.query("open-0", PURPLE_CELL)
    assert len(answer.hits) == 20
    assert not answer.complete
    [gap] = answer.missing
    assert gap.peer == "partner"
    return gap.reason


def test_a_peer_that_wants_a_token_is_named(stack, library, partner):
    add_token(partner.backend.archive.catalog, "someone")
    join(stack, library, partner)
    assert "needs a token" in trouble_with(library)


def test_a_peer_with_another_encoder_is_refused_by_name(stack, library, partner):
    partner.backend.archive.catalog.publish([], replace(COLOUR_TEXTURE, name="another/network"))
    join(stack, library, partner)
    assert "Its encoder is another/network" in trouble_with(library)


def test_a_dead_peer_is_named(library):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        federate(library, Peer(name="partner", url=f"http://127.0.0.1:{closed.getsockname()[1]}"))
        assert "Cannot reach" in trouble_with(library)


def test_a_slow_peer_costs_its_deadline(stack, library, partner):
    done = threading.Event()
    app = create_app(partner.backend, handlers={SHARED_SEARCH: lambda *_: done.wait(60)})
    federate(library, listen(stack, app, deadline_seconds=0.2)[0])
    assert "did not answer" in trouble_with(library)
    done.set()


def test_a_peer_that_answers_nonsense_is_named(stack, library):
    told = {"profile": "blood", "rings": "AAAA", "width": 9, "height": 9, "mpp": 1, "concentric": 0}
    place = {"hit": "0123456789ab-0-0-9-9", "slide": "x", "case": None, "description": told}
    federate(library, listen(stack, JSONResponse({"places": [place]}))[0])
    assert "does not fit" in trouble_with(library)


def test_deployments_that_list_each_other_and_themselves_do_not_loop(stack, library, partner):
    apps = {}

    def later(name):
        return lambda *call: apps[name](*call)

    (us, at_us), (them, at_them) = listen(stack, later("us")), listen(stack, later("them"))
    us = us.model_copy(update={"name": "ourselves"})
    federate(library, them, us)
    federate(partner, us)
    apps.update(us=create_app(library.backend), them=create_app(partner.backend))
    answer = library.query("open-0", PURPLE_CELL, top=60)
    assert (len(at_us), len(at_them)) == (1, 1)
    assert {hit.peer for hit in answer.hits} == {None, "partner"}


def overflowing(stack, library, mirror, **options):
    """Serve a library that is always at its limit."""
    peer, received = listen(stack, create_app(mirror.backend), mirror=True, **options)
    app = create_app(library.backend, handlers=Overflow([peer], 0, Timings()).handlers)
    return Client(stack.enter_context(in_thread(app))), received


def test_a_mirror_takes_queries_and_feedback_while_labels_stay_here(
    stack, library, indexed, tmp_path
):
    mirror = stack.enter_context(Library(shutil.copytree(indexed, tmp_path / "mirror")))
    client, received = overflowing(stack, library, mirror, private_queries=True)
    away, here = client.query("secret-0", PURPLE_CELL), library.query("secret-0", PURPLE_CELL)
    assert places(away) == places(here)
    labels = {hit.id: n < 3 for n, hit in enumerate(away.hits[:6])}
    assert places(client.feedback(away.session, labels)) == places(
        library.feedback(here.session, labels)
    )
    assert [json.loads(body[body.index("{") :])["labels"] for body in received] == [{}, labels]
    assert len(library.session(away.session).labels) == 6
    assert mirror.sessions() == []


def test_a_private_query_does_not_overflow(stack, library, partner):
    client, received = overflowing(stack, library, partner)
    assert client.query("secret-0", PURPLE_CELL).complete
    assert received == []


def test_a_mirror_with_other_slides_is_not_believed_nor_asked_again(stack, library, partner):
    client, received = overflowing(stack, library, partner)
    for _ in range(2):
        assert places(client.query("open-0", PURPLE_CELL)) == places(
            library.query("open-0", PURPLE_CELL)
        )
    assert len(received) == 1
