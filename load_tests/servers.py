"""Starting servers on loopback, and putting load on them, for the benchmarks and the tests."""

import contextlib
import signal
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import psutil
import uvicorn

ROOT = Path(__file__).parents[1]
CLI = [sys.executable, "-m", "cbir_ray.cli"]
SERVE = [*CLI, "serve", "--port", "0"]
TWO_SITES = [sys.executable, "-m", "cluster.two_sites", "--port", "0"]


@dataclass
class Server:
    url: str
    process: subprocess.Popen[str]

    def processes(self) -> list[psutil.Process]:
        main = psutil.Process(self.process.pid)
        return [main, *main.children(recursive=True)]


@contextlib.contextmanager
def started(command: list[Any], **options: Any) -> Iterator[Server]:
    """Run a command that prints `Serving on URL`, and stop it with SIGTERM."""
    process = subprocess.Popen(command, stdout=subprocess.PIPE, text=True, cwd=ROOT, **options)
    watchdog = threading.Timer(300, process.terminate)
    watchdog.start()
    try:
        line = next((line for line in process.stdout if line.startswith("Serving on")), None)
        watchdog.cancel()
        if line is None:
            raise RuntimeError(f"The server ended with status {process.wait()}.")
        threading.Thread(target=process.stdout.read, daemon=True).start()
        yield Server(line.split()[-1], process)
    finally:
        watchdog.cancel()
        process.send_signal(signal.SIGTERM)
        process.wait(120)


@contextlib.contextmanager
def in_thread(app: Any) -> Iterator[str]:
    """Serve an ASGI application without Ray, and give its address."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        # By default it would drop an idle connection just as httpx last reuses one, after 5 s.
        timeouts = {"timeout_keep_alive": 90, "timeout_graceful_shutdown": 1}
        config = uvicorn.Config(app, log_level="error", lifespan="off", **timeouts)
        server = uvicorn.Server(config)
        thread = threading.Thread(target=server.run, args=[[listener]], daemon=True)
        thread.start()
        try:
            yield f"http://127.0.0.1:{listener.getsockname()[1]}"
        finally:
            server.should_exit = True
            thread.join()


def eventually(condition: Callable[[], Any], seconds: float = 120) -> Any:
    """Wait until a condition gives something true, and return that."""
    deadline, pause = time.monotonic() + seconds, 0.01
    while not (found := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"{condition} was still false after {seconds} s.")
        time.sleep(pause := min(2 * pause, 0.3))
    return found


class Outcome(NamedTuple):
    started: float
    ended: float
    result: Any
    """What the step returned, or the error that it raised."""


@contextlib.contextmanager
def under_load(step: Callable[[], Any], clients: int, pause: float = 0) -> Iterator[list[Outcome]]:
    """Have some clients each repeat a step, and give the growing list of what came of it."""
    outcomes: list[Outcome] = []
    stop = threading.Event()

    def repeat() -> None:
        while not stop.wait(pause):
            began = time.monotonic()
            try:
                result = step()
            except Exception as error:
                result = error
            outcomes.append(Outcome(began, time.monotonic(), result))

    threads = [threading.Thread(target=repeat, daemon=True) for _ in range(clients)]
    for thread in threads:
        thread.start()
    try:
        yield outcomes
    finally:
        stop.set()
        for thread in threads:
            thread.join()
