import socket

import pytest
from starlette.responses import HTMLResponse

from cbir_ray import Client
from cbir_ray.errors import InvalidError, UnavailableError
from load_tests.servers import in_thread
from tests.serving import agreement
from tests.serving.slides import ODD, OPTIONS, PURPLE_CELL, write_slides


@pytest.mark.parametrize("check", ["check_lookups", "check_searches", "check_mistakes"])
def test_client_and_library_agree(url, library, check):
    with Client(url) as client:
        getattr(agreement, check)(client, library)


def test_a_session_is_named_found_and_removed_by_an_odd_name(url):
    client = Client(url)
    session = client.query(ODD, PURPLE_CELL).session
    client.name_session(session, ODD)
    assert client.session(ODD).id == session
    client.name_session(ODD, None)
    assert client.session(session).name is None


def test_a_label_is_taken_back_with_none(url):
    client = Client(url)
    answer = client.query(ODD, PURPLE_CELL)
    client.feedback(answer.session, {answer.hits[0].id: True, answer.hits[1].id: False})
    client.feedback(answer.session, {answer.hits[0].id: None})
    assert [label.hit for label in client.session(answer.session).labels] == [answer.hits[1].id]


def test_indexing_reports_progress_and_failures(url, tmp_path):
    shares = []
    report = Client(url).index(
        write_slides(tmp_path / "more", ["new"]),
        tmp_path / "absent.svs",
        progress=lambda share, slide: shares.append(share),
        **OPTIONS,
    )
    assert report.indexed == ["new"]
    assert [failure.cause for failure in report.failures] == ["missing"]
    assert shares == sorted(shares)


def test_a_download_keeps_its_name(url, library):
    session = library.query(ODD, PURPLE_CELL)
    served, local = (source.export(session, "csv") for source in (Client(url), library))
    assert served.name
    assert served == local


def test_a_server_that_is_down_is_named():
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"http://127.0.0.1:{closed.getsockname()[1]}"
        with pytest.raises(UnavailableError, match=f"Cannot reach {address}"):
            Client(address).slides()


def test_a_gateways_error_page_is_not_taken_for_an_answer():
    with (
        in_thread(HTMLResponse("<h1>Bad gateway</h1>", 502)) as url,
        pytest.raises(UnavailableError, match="status 502"),
    ):
        Client(url).slides()


@pytest.mark.parametrize("address", ["", "localhost:8000", "file:///slides", "http://"])
def test_what_is_no_address_is_refused(address):
    with pytest.raises(InvalidError, match="is not an address"):
        Client(address)


def test_an_export_names_what_it_left_out_over_http_too(url, library):
    answer = library.query("open-0", PURPLE_CELL, within={"slide": [ODD, "open-1"]}, per_slide=1)
    library.remove_slide(ODD)
    with Client(url) as client:
        file = client.export(answer, "csv")
    assert file.left_out == f"Left out: 1 hit on {ODD} (removed or changed)."
    assert file == library.export(answer, "csv")
