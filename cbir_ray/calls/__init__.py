"""The calls that a library answers, each declared once for Python, HTTP and the command line."""

from cbir_ray.calls import (
    annotations,
    atlases,
    grids,
    jobs,
    peers,
    pictures,
    search,
    sessions,
    slides,
    status,
)
from cbir_ray.calls.endpoint import ENDPOINTS

__all__ = ["ENDPOINTS", "Calls"]


class Calls(
    annotations.AnnotationCalls,
    atlases.AtlasCalls,
    grids.GridCalls,
    jobs.JobCalls,
    peers.PeerCalls,
    status.StatusCalls,
    search.SearchCalls,
    sessions.SessionCalls,
    pictures.PictureCalls,
    slides.SlideCalls,
):
    """Everything that `Library` and `Client` both offer."""
