"""The XML of ASAP, in which the CAMELYON data sets are annotated. It counts level-0 pixels."""

from xml.etree.ElementTree import Element

from cbir_ray.annotations.shapes import Annotation, Kind, coordinate, vertices_of
from cbir_ray.errors import DamagedError


def read(root: Element, source: str) -> list[Annotation]:
    """Read every shape of an `<ASAP_Annotations>` element. Its label is its group."""
    shapes = []
    for number, element in enumerate(root.iterfind("Annotations/Annotation"), 1):
        try:
            shapes += _read_annotation(element)
        except ValueError as error:
            raise DamagedError(
                f"Annotation {number} of {source} cannot be read: {error}."
            ) from None
    return shapes


def _read_annotation(element: Element) -> list[Annotation]:
    points = sorted(element.iterfind("Coordinates/*"), key=lambda one: int(one.get("Order", 0)))
    if not points:
        return []
    vertices = vertices_of([[coordinate(point.get(axis)) for axis in "XY"] for point in points])
    group, name = (element.get(key, "").strip() or None for key in ("PartOfGroup", "Name"))
    # ASAP writes the word None for a shape that is in no group.
    label = None if group == "None" else group
    if element.get("Type") in ("Dot", "PointSet") or len(vertices) == 1:
        return [Annotation("point", one[None], label=label, name=name) for one in vertices]
    kind: Kind = "line" if element.get("Type") == "Measurement" or len(vertices) == 2 else "outline"
    return [Annotation(kind, vertices, label=label, name=name)]
