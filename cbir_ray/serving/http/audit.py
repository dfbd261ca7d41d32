"""The record of who searched, viewed, labelled and exported what."""

import json
import os
import threading
from collections.abc import Mapping
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from cachetools import TTLCache

from cbir_ray.calls.endpoint import Endpoint
from cbir_ray.errors import UnavailableError
from cbir_ray.models.base import Model

FILE = "audit.jsonl"
_REPEAT_SECONDS = 60
_NAMES = {"slide", "slides", "session", "region", "paths", "hit", "relevant", "format", "name"}


class Audit:
    """Appends one JSON line for each call. Several processes can share the file."""

    def __init__(self, library: Path) -> None:
        self._path, self._lock = library / FILE, threading.Lock()
        self._recent: TTLCache[str, bool] = TTLCache(10_000, _REPEAT_SECONDS)

    def record(
        self,
        user: str | None,
        endpoint: Endpoint[Any, Any],
        path: Mapping[str, str],
        request: Model | None,
        status: int,
    ) -> None:
        """Write the names in a call, never its pixels. A view is written once a minute."""
        if endpoint.method == "GET":
            path = {key: name for key, name in path.items() if not name.isdigit() or key in _NAMES}
        call = f"{endpoint.method} {endpoint.path}"
        entry = json.dumps(
            {"user": user, "call": call, "status": status, **_names(request), **path}
        )
        with self._lock:
            if entry in self._recent:
                return
            if endpoint.method == "GET":
                self._recent[entry] = True
        now = datetime.now(UTC).isoformat(timespec="milliseconds")
        try:
            # Opened for each line, so that the file can be rotated while the server runs.
            with open(self._path, "ab", 0, opener=lambda to, how: os.open(to, how, 0o600)) as log:
                log.write(f'{{"time": "{now}", {entry[1:]}\n'.encode())
        except OSError as error:
            raise UnavailableError(f"Cannot write the audit log: {error.strerror}.") from None


def _names(model: Model | None) -> dict[str, Any]:
    """Pick out the fields that say which slides, places and sessions a request is about."""
    found: dict[str, Any] = {}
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
