import psutil
import pytest

from cbir_ray import limits
from cbir_ray.ingest.isolation import end_idle_children
from tests.ingest.archive import found_on, index, write_images

# Python runs this at the start of the child, which inherits our import path.
FAULTY_DECODER = """
import ctypes, os, resource, signal, time
from cbir_ray.slides.plain import PlainReader

resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
sound = PlainReader.tile
faults = {
    "crash.png": lambda: os.kill(os.getpid(), signal.SIGSEGV),
    "hang.png": lambda: time.sleep(600),
    "freeze.png": lambda: ctypes.PyDLL(None).sleep(600),
    "raise.png": lambda: [][0],
}

def tile(self, *place):
    print("A decoder's chatter.")
    faults.get(self._name, lambda: None)()
    return sound(self, *place)

PlainReader.tile = tile
"""


@pytest.fixture
def faulty_decoder(tmp_path, monkeypatch):
    (tmp_path / "sitecustomize.py").write_text(FAULTY_DECODER)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(limits, "MAX_DECODE_SECONDS", 2)
    end_idle_children()
    yield
    end_idle_children()


def children():
    processes = psutil.Process().children()
    return [one for one in processes if "cbir_ray.ingest.child" in one.cmdline()]


@pytest.mark.usefixtures("faulty_decoder")
def test_a_decoder_that_crashes_hangs_or_raises_fails_only_its_slide(empty, folder):
    report = index(empty, write_images(folder, "crash", "hang", "raise"))
    assert report.indexed == ["a", "b", "c"]
    assert sorted(failure.message for failure in report.failures) == [
        "The decoder of crash.png crashed (Segmentation fault).",
        "The decoder of hang.png hung for 2 seconds.",
        "The decoder of raise.png failed with IndexError('list index out of range').",
    ]
    assert found_on(empty) == {"a", "b", "c"}


@pytest.mark.usefixtures("faulty_decoder")
def test_a_decoder_that_hangs_the_whole_interpreter_is_ended(empty, tmp_path):
    [failure] = index(empty, write_images(tmp_path / "slides", "freeze")).failures
    assert (failure.cause, failure.message) == ("damaged", "The decoder of freeze.png hung.")
    assert not children()


def test_cancelling_ends_the_child_and_the_next_run_works(empty, folder):
    def cancel(share, slide):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        index(empty, folder, progress=cancel)
    assert not children()
    assert index(empty, folder).indexed == ["a", "b", "c"]
