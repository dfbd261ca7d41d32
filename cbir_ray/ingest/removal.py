"""Taking a slide out of the library."""

from pathlib import Path

from cbir_ray.atlas.store import forget_slide
from cbir_ray.backend.context import Backend
from cbir_ray.catalog.changeover import set_waiting
from cbir_ray.index import locks
from cbir_ray.models.base import Nothing
from cbir_ray.models.slides import Removal
from cbir_ray.slides.buckets import Buckets


def remove(backend: Backend, request: Nothing, slide: str) -> Removal:
    """Take a slide and its features out of the library."""
    archive = backend.archive
    with locks.writing(archive.files, archive.catalog), locks.publishing(archive.files):
        record = archive.catalog.snapshot().slide(slide)
        sessions = archive.catalog.remove_slide(record)
        set_waiting(archive.catalog, record.key, None)
        # The sweep waits for the last writer, and an indexing run can take hours.
        for name in filter(None, (record.maps, record.codes)):
            archive.files.remove(name)
        Buckets(archive.files.folder.parent).discard(Path(record.path))
    atlases = forget_slide(archive, record)
    return Removal(slide=slide, sessions=sessions, atlases=atlases)
