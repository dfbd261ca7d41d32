"""Taking results to other tools, and bringing their regions in."""

from pathlib import Path
from typing import Any

from cbir_ray import annotations
from cbir_ray.calls.endpoint import Caller, Endpoint, parse
from cbir_ray.models.annotations import (
    Export,
    ExportFormat,
    Import,
    ImportedRegion,
    ImportedRegions,
)
from cbir_ray.models.files import File
from cbir_ray.models.hits import Hit
from cbir_ray.models.search import Answer
from cbir_ray.models.sessions import Counts
from cbir_ray.tables import read_bytes

EXPORT = Endpoint(
    "POST", "/v1/sessions/{session}/export", Export, File, lambda: annotations.exporting.export
)
IMPORT = Endpoint(
    "POST", "/v1/annotations", Import, ImportedRegions, lambda: annotations.exporting.regions
)


def file_fields(path: str | Path, slide: str | None) -> dict[str, Any]:
    """Read an annotation file into the fields of a request."""
    path = Path(path)
    return {"name": path.name, "data": read_bytes(path, path.name), "slide": slide}


class AnnotationCalls(Caller):
    def export(
        self, result: Answer | Counts | str, format: ExportFormat, *, labels: bool = True
    ) -> File:
        """Write a page of hits, the matches of find-all or, given a session's id, just its labels.

        `format` is `geojson` (QuPath), `xml` (ImageScope), `csv`, `png` (a contact sheet) or
        `training` (the labelled crops). GeoJSON and XML for several slides come as a zip.
        If some places could not be written, the file's `left_out` says which.
        """
        hits: list[Hit] = []
        if isinstance(result, Answer):
            hits = result.hits
        elif isinstance(result, Counts):
            hits = [match for slide in result.slides for match in slide.matches]
        # The library knows its own slides' tags, which would swell a long list of matches.
        hits = [hit if hit.peer else hit.model_copy(update={"tags": {}}) for hit in hits]
        session = result if isinstance(result, str) else result.session
        request = parse(Export, format=format, hits=hits, labels=labels)
        return self.call(EXPORT, request, session=session)

    def import_regions(
        self, path: str | Path, slide: str | None = None, *, point_size: int | None = None
    ) -> list[ImportedRegion]:
        """Read the boxes round the shapes in QuPath GeoJSON, ImageScope XML or a CSV table.

        `slide` is needed only if neither the file's name nor its content says which it is.
        """
        request = parse(Import, **file_fields(path, slide), point_size=point_size)
        return self.call(IMPORT, request).regions
