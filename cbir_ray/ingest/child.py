"""The process that encodes batches for `isolation`. Each message is one line of JSON."""

import os
import queue
import signal
import sys
import threading
import time
from pathlib import Path

from cbir_ray.errors import CbirError
from cbir_ray.index.files import IndexFiles
from cbir_ray.ingest.isolation import Assignment, News
from cbir_ray.ingest.watchdog import TICK_SECONDS, Watchdog
from cbir_ray.models.problem import Problem


class _Child:
    def __init__(self) -> None:
        # Whatever a decoder prints must not get among the messages.
        self._out, self._sending = os.fdopen(os.dup(1), "wb"), threading.Lock()
        os.dup2(2, 1)
        self._assignments: queue.Queue[Assignment] = queue.Queue()
        self._current: Assignment | None = None

    def run(self) -> None:
        threading.Thread(target=self._listen, daemon=True).start()
        # A broken installation has to fail here, where no slide gets the blame.
        import cbir_ray.ingest.encode  # noqa: F401

        threading.Thread(target=self._watch, daemon=True).start()
        self._send(News())
        while True:
            self._current = assignment = self._assignments.get()
            outcome = self._encode(assignment)
            self._current = None
            self._send(outcome)

    def _encode(self, assignment: Assignment) -> News:
        from cbir_ray.ingest.encode import encode_batch

        def progress(share: float, slide: str) -> None:
            self._send(News(progress=(share, slide)))

        files = IndexFiles(Path(assignment.folder))
        try:
            return News(encoded=encode_batch(assignment.batch, files, progress, assignment.threads))
        except CbirError as error:
            return News(error=Problem.of(error))
        except Exception as error:
            return News(fault=f"failed with {error!r}")

    def _listen(self) -> None:
        for line in sys.stdin.buffer:
            self._assignments.put(Assignment.model_validate_json(line))
        # The parent has gone, and with it the lock that lets us write.
        os._exit(0)

    def _watch(self) -> None:
        watchdog = Watchdog()
        while True:
            time.sleep(TICK_SECONDS)
            if assignment := self._current:
                self._send(News(hung=watchdog.tick(assignment.ticks)))

    def _send(self, news: News) -> None:
        with self._sending:
            try:
                self._out.write(news.model_dump_json(exclude_unset=True).encode() + b"\n")
                self._out.flush()
            except BrokenPipeError:
                os._exit(0)


if __name__ == "__main__":
    # Ctrl-C reaches the parent too, which ends this process.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    _Child().run()
