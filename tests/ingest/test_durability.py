import os
import random
import resource
import stat
import subprocess
import sys
import time
from collections import Counter
from contextlib import contextmanager
from pathlib import Path

import psutil
import pytest

from cbir_ray.errors import UnavailableError
from cbir_ray.ingest.isolation import end_idle_children
from load_tests.servers import eventually
from tests.ingest.archive import (
    REGION,
    checked,
    found_on,
    index,
    records,
    stray_files,
    write_images,
)

ROUNDS = int(os.environ.get("CBIR_TEST_KILLS", "2"))


def start_writer(folder, name):
    command = [sys.executable, "-m", "tests.ingest.writer", folder, name]
    return subprocess.Popen(command, cwd=Path(__file__).parents[2], stdout=subprocess.PIPE)


def one_turn(writer):
    """Wait for a whole turn, and return what was said."""
    lines = [writer.stdout.readline()]
    while not lines[-1].startswith(b"removed"):
        assert lines[-1], "the writer failed"
        lines.append(writer.stdout.readline())
    return lines


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.mark.parametrize("seed", range(ROUNDS))
def test_two_writers_killed_at_random_lose_nothing_that_was_acknowledged(empty, tmp_path, seed):
    chance = random.Random(seed)
    writers = [start_writer(tmp_path, name) for name in ("one", "two")]
    try:
        lines = [line for writer in writers for line in one_turn(writer)]
        children = [child for one in writers for child in psutil.Process(one.pid).children()]
        for writer in writers:
            time.sleep(chance.uniform(0, 1))
            assert writer.poll() is None
            writer.kill()
    finally:
        for writer in writers:
            writer.kill()
    for writer in writers:
        with writer:
            lines += writer.stdout.readlines()
    said = Counter(tuple(line.decode().split()) for line in lines)

    slides = records(empty)
    for (what, name), count in said.items():
        if what == "labelled":
            assert len(empty.session(name).labels) >= count
        else:
            assert (name in slides) == (what == "indexed")
    assert "one-kept0" in found_on_any(empty)
    assert eventually(lambda: all(map(has_ended, children)))
    assert not index(empty, *(slide.path for slide in slides.values())).indexed
    assert {slide.state for slide in empty.slides()} == {"ready"}
    assert dict(checked(empty)) == {"damaged": [], "rebuilt": [], "failures": []}
    assert not stray_files(empty)


def found_on_any(library):
    return {hit.slide for hit in library.query("one-kept0", REGION, exclude="none").hits}


@contextmanager
def disk_full_at(size):
    """Writes past `size` fail as they do on a full disk, in this process and its new children."""
    end_idle_children()
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)
        end_idle_children()


def test_a_full_disk_is_named_and_the_next_run_goes_on(library, folder):
    write_images(folder, "d")
    session = library.query("a", REGION).session
    label = [{"slide": "b", "region": REGION, "relevant": True}]
    writes = [
        lambda: index(library, folder),
        lambda: library.label(session, label),
        lambda: library.remove_slide("b"),
    ]
    for write in writes:
        with pytest.raises(UnavailableError, match=r"Cannot (write|use)"), disk_full_at(4096):
            write()
    assert found_on(library) == {"a", "b", "c"}
    assert not stray_files(library)
    assert index(library, folder).indexed == ["d"]
    assert len(library.label(session, label).labels) == 1


def test_library_files_are_private_to_their_owner(library):
    library.query("a", REGION)
    paths = [library.path, *library.path.rglob("*")]
    assert {stat.S_IMODE(path.stat().st_mode) for path in paths} == {0o700, 0o600}
