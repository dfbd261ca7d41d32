"""A library's HTTP API and viewer in a thread, without Ray."""

import socket
import threading
from contextlib import contextmanager

import uvicorn

from cbir_ray.serving.http.app import create_app


@contextmanager
def serving(library):
    server = uvicorn.Server(uvicorn.Config(create_app(library.backend), log_level="warning"))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        address = f"http://127.0.0.1:{listener.getsockname()[1]}/"
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        try:
            yield address
        finally:
            server.should_exit = True
            thread.join()
