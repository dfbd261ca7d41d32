"""Slides that are encoded with a new encoder, and wait until all of the library's are."""

from cbir_ray.catalog.catalog import Catalog
from cbir_ray.catalog.records import SlideRecord
from cbir_ray.models.base import Model

_KIND = "changeover"


class Waiting(Model):
    encoder: str
    replaces: str
    """The maps that the slide had. If it has others by now, it was indexed again meanwhile."""
    slide: SlideRecord


def waiting(catalog: Catalog) -> dict[str, Waiting]:
    """By each slide's key."""
    return {
        key: Waiting.model_validate_json(text) for key, text in catalog.documents(_KIND).items()
    }


def set_waiting(catalog: Catalog, key: str, entry: Waiting | None) -> None:
    catalog.put_document(_KIND, key, entry.model_dump_json() if entry else None)
