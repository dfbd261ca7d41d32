"""Encoding in a child process, so that a decoder that crashes or hangs fails only its slide."""

import atexit
import os
import queue
import signal
import subprocess
import sys
import threading
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import contextmanager, suppress

from cbir_ray import limits
from cbir_ray.backend.batch import Batch, Encoded, Progress
from cbir_ray.errors import UnavailableError
from cbir_ray.index.files import IndexFiles
from cbir_ray.ingest.recovery import Fault, Running, encode_despite_faults
from cbir_ray.ingest.watchdog import TICK_SECONDS, ticks_allowed
from cbir_ray.models.base import Model
from cbir_ray.models.problem import Problem

# Starting a child costs about a second, which a script that adds slides one by one pays once.
_IDLE_SECONDS = 20


class Assignment(Model):
    batch: Batch
    folder: str
    threads: int
    ticks: int
    """How many ticks one call of a decoder may take."""


class News(Model):
    """What the child says. With no field set, it only shows that it is alive."""

    progress: tuple[float, str] | None = None
    encoded: Encoded | None = None
    error: Problem | None = None
    """Something that is no slide's fault, such as a full disk."""
    fault: str | None = None
    """What became of the decoder, as in "its decoder crashed"."""
    hung: str | None = None
    """The path of a slide whose decoder has not returned."""


def encode_isolated(
    batches: Sequence[Batch], files: IndexFiles, progress: Progress, threads: int
) -> Iterator[Encoded]:
    """Do what `encode_batch` does for each batch in turn, in a child process."""

    def attempt(
        some: Sequence[Batch], report: Callable[[Running], None]
    ) -> Generator[tuple[int, Encoded | Fault]]:
        for at, batch in enumerate(some):

            def tell(share: float, slide: str, at: int = at) -> None:
                report({at: (share, slide)})

            assignment = Assignment(
                batch=batch, folder=str(files.folder), threads=threads, ticks=ticks_allowed()
            )
            with _lent_child() as child:
                news = child.encode(assignment, tell)
            if news.error:
                raise news.error.as_error()
            fault = news.fault or f"hung for {limits.MAX_DECODE_SECONDS} seconds"
            yield at, news.encoded or Fault(fault, news.hung)

    return encode_despite_faults(batches, attempt, progress)


class _Child:
    def __init__(self) -> None:
        # Unlike multiprocessing, this never runs the user's script again.
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", "cbir_ray.ingest.child"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
        )
        self._lines: queue.Queue[bytes] = queue.Queue()
        self._started = False
        threading.Thread(target=self._listen, daemon=True).start()

    @property
    def alive(self) -> bool:
        return self._process.poll() is None

    def encode(self, assignment: Assignment, progress: Progress) -> News:
        """Return the news that ends the assignment. After a fault the process is gone."""
        assert self._process.stdin
        with suppress(BrokenPipeError):
            self._process.stdin.write(assignment.model_dump_json().encode() + b"\n")
            self._process.stdin.flush()
        latest = (0.0, assignment.batch.sources[0].id)
        while True:
            news = self._next(assignment.ticks)
            if news.fault or news.hung:
                self.end()
            if news.encoded or news.error or news.fault or news.hung:
                return news
            progress(*(latest := news.progress or latest))

    def end(self) -> None:
        self._process.kill()
        # A process that waits for a dead network disk cannot even be killed.
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(5)
        with suppress(BrokenPipeError):
            assert self._process.stdin
            self._process.stdin.close()

    def _next(self, ticks: int) -> News:
        # A decoder that hangs while it holds the GIL silences the child's own watch.
        while ticks > -10 or not self._started:
            try:
                line = self._lines.get(timeout=TICK_SECONDS)
            except queue.Empty:
                ticks -= 1
                continue
            if line.endswith(b"\n"):
                self._started = True
                return News.model_validate_json(line)
            status = self._process.wait()
            how = signal.strsignal(-status) if status < 0 else f"exit status {status}"
            if not self._started:
                raise UnavailableError(f"The process that encodes slides did not start ({how}).")
            return News(fault=f"crashed ({how})")
        return News(fault="hung")

    def _listen(self) -> None:
        assert self._process.stdout
        with self._process.stdout as lines:
            for line in lines:
                self._lines.put(line)
        self._lines.put(b"")


_idle: dict[_Child, threading.Timer] = {}
os.register_at_fork(after_in_child=_idle.clear)


@contextmanager
def _lent_child() -> Iterator[_Child]:
    try:
        child, timer = _idle.popitem()
        timer.cancel()
    except KeyError:
        child = _Child()
    if not child.alive:
        child = _Child()
    try:
        yield child
    except BaseException:
        child.end()
        raise
    _idle[child] = timer = threading.Timer(_IDLE_SECONDS, _retire, [child])
    timer.daemon = True
    timer.start()


def _retire(child: _Child) -> None:
    if timer := _idle.pop(child, None):
        timer.cancel()
        child.end()


@atexit.register
def end_idle_children() -> None:
    """End them now. Only then does their CPU time count among this process's children's."""
    for child in list(_idle):
        _retire(child)
