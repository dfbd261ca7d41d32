"""QuPath's GeoJSON. Its coordinates count from the corner of the slide's scanned bounds."""

import json
import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from cbir_ray.annotations.colours import Colour, colours_of
from cbir_ray.annotations.shapes import Annotation, plain_number, vertices_of
from cbir_ray.arrays import Doubles
from cbir_ray.errors import DamagedError

_MALFORMED = (AttributeError, LookupError, OverflowError, RecursionError, TypeError, ValueError)


def read(text: str, source: str) -> list[Annotation]:
    """Read a feature collection, a list of features or one feature, from any QuPath version.

    An object's label is its class. In a file without any class, names serve as labels.
    """
    try:
        document = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise DamagedError(f"{source} is not valid JSON: {error}.") from None
    features = document.get("features", [document]) if isinstance(document, dict) else document
    if not isinstance(features, list):
        raise DamagedError(f"{source} is not GeoJSON: it holds no list of features.")
    found: list[Annotation] = []
    for number, feature in enumerate(features, 1):
        try:
            found += _read_feature(feature)
        except _MALFORMED as error:
            cause = error if isinstance(error, ValueError) else "it is not a GeoJSON feature"
            raise DamagedError(f"Object {number} of {source} cannot be read: {cause}.") from None
    if any(annotation.label for annotation in found):
        return found
    return [replace(annotation, label=annotation.name) for annotation in found]


def write(annotations: Sequence[Annotation], types: Sequence[str] = ()) -> bytes:
    """Write one slide's annotations for QuPath's "Import objects from file"."""
    colours = colours_of([*types, *(each.label for each in annotations if each.label)])
    features = [_write_feature(annotation, colours) for annotation in annotations]
    return json.dumps({"type": "FeatureCollection", "features": features}).encode()


def _read_feature(feature: Any) -> Iterator[Annotation]:
    properties = feature.get("properties") or {}
    geometry = feature if "coordinates" in feature else feature["geometry"]
    notes = {str(key): str(value) for key, value in (properties.get("metadata") or {}).items()}
    slide = notes.pop("slide", None)
    # The root of an exported hierarchy has children but no shape.
    for shape in _read_geometry(geometry) if geometry else ():
        yield replace(
            shape,
            label=_class_name(properties.get("classification")),
            name=_text(properties.get("name")),
            score=_score(properties.get("measurements")),
            slide=slide,
            notes=notes,
        )
    for child in properties.get("childObjects") or ():
        yield from _read_feature(child)


def _read_geometry(geometry: Any) -> Iterator[Annotation]:
    kind = geometry["type"]
    if kind == "GeometryCollection":
        for member in geometry["geometries"]:
            yield from _read_geometry(member)
        return
    coordinates = geometry["coordinates"]
    for part in coordinates if kind.startswith("Multi") else [coordinates]:
        match kind.removeprefix("Multi"):
            case _ if part == []:
                pass
            case "Point":
                yield Annotation("point", vertices_of([part]))
            case "LineString":
                yield Annotation("line", vertices_of(part))
            case "Polygon":
                outer, *holes = (_opened(vertices_of(ring)) for ring in part)
                yield Annotation("outline", outer, tuple(holes))
            case _:
                raise ValueError(f"GeoJSON has no geometry called {kind[:40]!r}")


def _opened(ring: Doubles) -> Doubles:
    return ring[:-1] if len(ring) > 1 and (ring[0] == ring[-1]).all() else ring


def _class_name(classification: Any) -> str | None:
    if not isinstance(classification, dict):
        return _text(classification)
    # A derived class, such as "Tumor: Positive", is saved as a list of names. QuPath 0.3 saved its
    # last name, with the rest nested in it as a parent class.
    name = _text(classification.get("name") or ": ".join(classification.get("names") or ()))
    parent = _class_name(classification.get("parentClass"))
    return f"{parent}: {name}" if parent and name and not name.startswith(f"{parent}:") else name


def _score(measurements: Any) -> float | None:
    if isinstance(measurements, list):  # as QuPath wrote them before 0.4
        measurements = {each["name"]: each["value"] for each in measurements}
    score = (measurements or {}).get("score")
    return float(score) if isinstance(score, int | float) and math.isfinite(score) else None


def _text(value: Any) -> str | None:
    # JSON can spell half a surrogate pair, which no encoding can write.
    return None if value is None else str(value).encode(errors="replace").decode().strip() or None


def _write_feature(annotation: Annotation, colours: dict[str, Colour]) -> dict[str, Any]:
    properties: dict[str, Any] = {"objectType": "annotation"}
    if annotation.name:
        properties["name"] = annotation.name
    if label := annotation.label:
        properties["classification"] = {"name": label, "color": colours[label]}
    if annotation.score is not None:
        properties["measurements"] = {"score": annotation.score}
    if metadata := {
        **({"slide": annotation.slide} if annotation.slide else {}),
        **annotation.notes,
    }:
        properties["metadata"] = metadata
    return {"type": "Feature", "geometry": _write_geometry(annotation), "properties": properties}


def _write_geometry(annotation: Annotation) -> dict[str, Any]:
    rings = [
        [[plain_number(x), plain_number(y)] for x, y in ring.tolist()]
        for ring in (annotation.vertices, *annotation.holes)
    ]
    if annotation.kind == "point":
        return {"type": "Point", "coordinates": rings[0][0]}
    if annotation.kind == "line":
        return {"type": "LineString", "coordinates": rings[0]}
    return {"type": "Polygon", "coordinates": [[*ring, ring[0]] for ring in rings]}
