"""With every default, nothing looks up a name or connects beyond this machine."""

import json
import shutil
import sys

import pytest

from cbir_ray.models.search import Answer
from tests.drawn import first, kind_of
from tests.offline import namespace

WAYS = ["python", "cli", "server"]

# The address is the program's own, and has no route because no interface was given it.
TALKATIVE = """
import contextlib, socket

with contextlib.suppress(OSError):
    socket.gethostbyname("nowhere.invalid.")
IP_FREEBIND = 15
own = socket.socket()
own.setsockopt(socket.IPPROTO_IP, IP_FREEBIND, 1)
own.bind(("192.0.2.1", 0))
own.listen()
socket.socket().connect_ex(own.getsockname())
"""


@pytest.fixture(scope="module", autouse=True)
def namespaces_work():
    if missing := [name for name in ("unshare", "ip", "mount") if not shutil.which(name)]:
        pytest.skip(f"a network namespace needs {' and '.join(missing)}")
    with namespace.start("true") as trial:
        if trial.wait():
            pytest.skip("this user may not make a network namespace")


@pytest.fixture(scope="module")
def outcomes(drawn_slides, drawings, indexed_kidneys, tmp_path_factory):
    """Each way's attempts and answers. `indexed_kidneys` has made any first download."""
    region = ",".join(map(str, first(drawings["k0"], "normal").box))
    folders = {way: tmp_path_factory.mktemp(way) for way in WAYS}
    running = {
        way: namespace.start(
            sys.executable, "-m", "tests.offline.uses", way, drawn_slides[0], region, folder
        )
        for way, folder in folders.items()
    }
    for process in running.values():
        process.wait(600)
    return {
        way: (namespace.attempts_of(running[way]), (folders[way] / "answers.json").read_text())
        for way in WAYS
    }


def test_a_look_up_and_a_connection_are_both_noticed():
    attempts = namespace.attempts_of(namespace.start(sys.executable, "-c", TALKATIVE))
    assert attempts["looked up"] == ["nowhere.invalid"]
    assert attempts["connections"] > 0


@pytest.mark.parametrize("way", WAYS)
def test_nothing_is_looked_up_or_connected_to(outcomes, way):
    assert outcomes[way][0] == {"looked up": [], "connections": 0}


@pytest.mark.parametrize("way", WAYS)
def test_the_default_encoder_and_profile_find_the_glomeruli(outcomes, drawings, way):
    by_region, by_image, *with_feedback = map(Answer.model_validate, json.loads(outcomes[way][1]))
    for answer in (by_region, by_image, *with_feedback):
        assert answer.complete
        assert [kind_of(drawings, hit) for hit in answer.hits[:5]] == ["normal"] * 5
