"""Search a slide archive by example. For research, not diagnosis."""

import os
from importlib import import_module
from typing import TYPE_CHECKING, Any

from cbir_ray.errors import CbirError

if TYPE_CHECKING:
    from cbir_ray.client import Client
    from cbir_ray.library import Library
    from cbir_ray.models.base import Region

# Unless this is set when ONNX Runtime is first imported, it stores a device id and contacts
# Microsoft. Every process that runs any of our code comes through here first.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

__all__ = ["CbirError", "Client", "Library", "Region"]

_HOMES = {"Client": "client", "Library": "library", "Region": "models.base"}


def __getattr__(name: str) -> Any:
    """Import on first use, so that `cbir-ray --help` does not wait for NumPy and OpenCV."""
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
