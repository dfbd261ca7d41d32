"""The calls that a library answers, each declared once for Python, HTTP and the command line."""

from cbir_ray.calls import pictures, search, sessions, slides
from cbir_ray.calls.endpoint import ENDPOINTS

__all__ = ["ENDPOINTS", "Calls"]


class Calls(pictures.PictureCalls, search.SearchCalls, sessions.SessionCalls, slides.SlideCalls):
    """Everything that `Library` and `Client` both offer."""
