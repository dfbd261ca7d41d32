"""The record of who searched, viewed, labelled and exported what."""

import fcntl
import json
import logging
import os
import tempfile
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from io import FileIO
from pathlib import Path
from typing import Any, NamedTuple

from cachetools import TTLCache

from cbir_ray.calls.endpoint import Endpoint
from cbir_ray.errors import UnavailableError
from cbir_ray.models.base import Model, Region

FILE = "audit.jsonl"
_REPEAT_SECONDS = 60
_NAMES = {
    "slide",
    "slides",
    "session",
    "region",
    "paths",
    "hit",
    "relevant",
    "format",
    "name",
    "tags",
}


class Call(NamedTuple):
    user: str | None
    endpoint: Endpoint[Any, Any]
    path: Mapping[str, str]
    """The names in the call's address."""
    request: Model | None = None
    """None if the call was refused before its request was read."""


class Audit:
    """Appends lines of JSON with the names in each call, and never its pixels.

    Several processes can share the file.
    """

    def __init__(self, library: Path) -> None:
        self._path, self._lock = library / FILE, threading.Lock()
        self._recent: TTLCache[str, bool] = TTLCache(10_000, _REPEAT_SECONDS)

    def record(self, call: Call) -> None:
        """Write that a call is about to be made. If this raises, the call must not be made."""
        self._write(call, {})

    def record_failure(self, call: Call, status: int) -> None:
        """Write that a call was refused or has failed. Its caller still gets its own error."""
        try:
            self._write(call, {"status": status})
        except UnavailableError as error:
            logging.getLogger("cbir_ray").error("%s", error)

    def check_writable(self) -> None:
        """Raise if `record` would, as on a full or read-only disk, and add nothing to the log."""
        with _writing(), _opened(self._path), tempfile.TemporaryFile(dir=self._path.parent) as new:
            new.write(b"\n")

    def _write(self, call: Call, outcome: Mapping[str, int]) -> None:
        endpoint = call.endpoint
        entry = {"user": call.user, "call": f"{endpoint.method} {endpoint.path}", **outcome}
        entry |= {**_names(call.request), **call.path}
        # Repeated views of one thing, such as a slide's tiles, make one line a minute.
        view = json.dumps(entry) if endpoint.method == "GET" else None
        with self._lock:
            if view and view in self._recent:
                return
            now = datetime.now(UTC).isoformat(timespec="milliseconds")
            with _writing():
                # An admin's call may destroy something, so its line has to survive a power cut.
                _append(self._path, json.dumps({"time": now, **entry}), flush=endpoint.admin)
            if view:
                self._recent[view] = True


@contextmanager
def _writing() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise UnavailableError(f"Cannot write the audit log: {error.strerror}.") from None


def _opened(path: Path) -> FileIO:
    return open(path, "a+b", 0, opener=lambda name, flags: os.open(name, flags, 0o600))


def _append(path: Path, line: str, *, flush: bool) -> None:
    """Add a whole line, or nothing. The file is opened each time, so that it can be rotated."""
    with _opened(path) as log:
        fcntl.flock(log, fcntl.LOCK_EX)
        size, data = os.fstat(log.fileno()).st_size, f"{line}\n".encode()
        # A power cut may have left part of a line, which must not spoil this one.
        if size and os.pread(log.fileno(), 1, size - 1) != b"\n":
            data = b"\n" + data
        try:
            while data:
                data = data[log.write(data) :]
        except OSError:
            with suppress(OSError):
                log.truncate(size)
            raise
        if flush:
            os.fsync(log.fileno())


def _names(model: Model | None) -> dict[str, Any]:
    """Pick out the fields that say which slides, places and sessions a request is about."""
    found: dict[str, Any] = {"region": model.box} if isinstance(model, Region) else {}
    for key, value in vars(model).items() if model else ():
        if isinstance(value, bytes):
            found[key] = f"{len(value)} bytes"
        elif key == "region" and value:
            found[key] = value.box
        elif isinstance(value, Model):
            found[key] = _names(value)
        elif isinstance(value, list) and value and isinstance(value[0], Model):
            found[key] = list(map(_names, value))
        elif key in _NAMES and value is not None:
            found[key] = value
    return found
