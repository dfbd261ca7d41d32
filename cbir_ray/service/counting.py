"""Find all: every match of a session's model, as counts and as a heat map."""

from cbir_ray.models.files import File
from cbir_ray.models.sessions import Counts, FindAll, HeatMap
from cbir_ray.service.backend import Backend


def find_all(backend: Backend, request: FindAll, session: str) -> Counts:
    """Mark and count every match of a session's model."""
    raise NotImplementedError


def heat_map(backend: Backend, request: HeatMap, session: str) -> File:
    """Draw how well each part of a slide matches a session."""
    raise NotImplementedError
