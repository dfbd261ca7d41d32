"""A small process that cleans up after a server that was killed, and so could not do it itself."""

import contextlib
import shutil
import subprocess
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path

import psutil


@contextlib.contextmanager
def watching(home: Path) -> Iterator[None]:
    """If this process dies in the block, end those that it gave this `HOME`, and delete it."""
    # In a session of its own, the janitor outlives a signal to the server's whole process group.
    command = [sys.executable, "-P", __file__, str(home)]
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, start_new_session=True
    ) as janitor:
        try:
            yield
        finally:
            janitor.kill()


def end(processes: Iterable[psutil.Process]) -> None:
    """Kill what Ray has left behind."""
    processes = list(processes)
    for process in processes:
        with contextlib.suppress(psutil.NoSuchProcess):
            process.kill()
    psutil.wait_procs(processes, timeout=1)


def _living_in(home: str) -> list[psutil.Process]:
    """The folder's name is random, so only the server's own descendants have it as `HOME`."""
    found = psutil.process_iter(["environ"])
    return [process for process in found if (process.info["environ"] or {}).get("HOME") == home]


def _clean_up(home: str) -> None:
    # Nothing is ever written to this pipe. It closes when the server dies.
    sys.stdin.read()
    while processes := _living_in(home):
        end(processes)
    shutil.rmtree(home, ignore_errors=True)


if __name__ == "__main__":
    _clean_up(sys.argv[1])
