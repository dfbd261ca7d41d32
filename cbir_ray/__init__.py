"""Search a slide archive by example. For research, not diagnosis."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from cbir_ray.errors import CbirError

if TYPE_CHECKING:
    from cbir_ray.client import Client
    from cbir_ray.library import Library
    from cbir_ray.models.base import Region

__all__ = ["CbirError", "Client", "Library", "Region"]

_HOMES = {"Client": "client", "Library": "library", "Region": "models.base"}


def __getattr__(name: str) -> Any:
    """Import on first use, so that `cbir-ray --help` does not wait for NumPy and OpenCV."""
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
