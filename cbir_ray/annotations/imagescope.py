"""Aperio ImageScope's XML: layers of regions, each layer named after what it marks."""

import re
from collections.abc import Sequence
from dataclasses import replace
from xml.etree.ElementTree import Element, SubElement, indent, tostring

import numpy as np

from cbir_ray.annotations.colours import Colour, colours_of
from cbir_ray.annotations.shapes import (
    Annotation,
    coordinate,
    corners,
    ellipse,
    path_lengths,
    plain_number,
    ring_area,
    vertices_of,
)
from cbir_ray.arrays import Doubles
from cbir_ray.errors import DamagedError

UNLABELLED_LAYER = "unlabelled"

_PEN, _RECTANGLE, _ELLIPSE, _ARROW, _RULER = "0", "1", "2", "3", "4"
_ANALYSIS_LAYER = "3"
_DEFAULT_LAYER_NAME = re.compile(r"(layer \d+)?", re.IGNORECASE)
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def read(root: Element, source: str) -> list[Annotation]:
    """Read every region of an `<Annotations>` element."""
    layers = root.findall("Annotation")
    # Layers that were added in ImageScope belong to the slide that the file was written for.
    slide = next(filter(None, (_attributes(layer).get("slide") for layer in layers)), None)
    return [replace(each, slide=slide) for layer in layers for each in _read_layer(layer, source)]


def write(annotations: Sequence[Annotation], types: Sequence[str] = ()) -> bytes:
    """Write one slide's annotations, with a layer for each label and each of `types`."""
    labels = [annotation.label or UNLABELLED_LAYER for annotation in annotations]
    slide = next((each.slide for each in annotations if each.slide), None)
    root = Element("Annotations")
    regions = {
        label: _write_layer(root, label, colour, slide)
        for label, colour in colours_of([*types, *labels]).items()
    }
    for label, annotation in zip(labels, annotations, strict=True):
        _write_region(regions[label], annotation)
        for hole in annotation.holes:
            _write_region(regions[label], Annotation("outline", hole)).set("NegativeROA", "1")
    indent(root, "\t")
    return _NOT_XML.sub("\ufffd", tostring(root, "unicode")).encode()


def _attributes(element: Element) -> dict[str, str]:
    pairs = ((each.get("Name"), each.get("Value")) for each in element.iterfind("Attributes/*"))
    return {name: value for name, value in pairs if name and value}


def _attribute_class(element: Element) -> str | None:
    """Return the class that the first attribute of a layer or a region gives, if any.

    People type it as the attribute's value (as in the BACH data set), or as its name with no
    value (as in MoNuSAC). Numbers are measurements, which ImageScope's algorithms put there too.
    """
    attribute = element.find("Attributes/Attribute")
    if attribute is None or (
        element.get("Type") == _ANALYSIS_LAYER and element.tag == "Annotation"
    ):
        return None
    name, value = (attribute.get(key, "").strip() for key in ("Name", "Value"))
    text = value or ("" if name == "Description" else name)
    return text if name not in ("slide", "score") and re.search(r"[^\W\d_]", text) else None


def _read_layer(layer: Element, source: str) -> list[Annotation]:
    title = layer.get("Name", "").strip()
    layer_class = _attribute_class(layer) if _DEFAULT_LAYER_NAME.fullmatch(title) else None
    shapes: list[Annotation] = []
    holes: list[Doubles] = []
    for number, region in enumerate(layer.iterfind("Regions/Region"), 1):
        try:
            shape = _read_region(region, title, layer_class)
        except ValueError as error:
            raise DamagedError(
                f"Region {number} of the layer {title!r} in {source} cannot be read: {error}."
            ) from None
        if shape and region.get("NegativeROA") == "1":
            holes.append(shape.vertices)
        elif shape:
            shapes.append(shape)
    return [replace(shape, holes=_holes_of(shape, holes)) for shape in shapes]


def _holes_of(shape: Annotation, holes: list[Doubles]) -> tuple[Doubles, ...]:
    """Return the negative pen's regions that cut into a shape.

    A shape that lies wholly inside a negative region is an island in that hole, and is not cut.
    """
    if shape.kind != "outline":
        return ()
    low, high = shape.vertices.min(axis=0), shape.vertices.max(axis=0)
    near = (h for h in holes if (h.min(axis=0) < high).all() and (h.max(axis=0) > low).all())
    return tuple(hole for hole in near if shape.contains(hole).any())


def _read_region(region: Element, layer: str, layer_class: str | None) -> Annotation | None:
    pairs = [
        [coordinate(vertex.get(axis)) for axis in "XY"] for vertex in region.iterfind("Vertices/*")
    ]
    if not pairs:
        return None
    notes = _attributes(region)
    text = region.get("Text", "").strip() or None
    is_unnamed = _DEFAULT_LAYER_NAME.fullmatch(layer)
    label = (layer_class or _attribute_class(region) or text) if is_unnamed else layer
    score = coordinate(notes.pop("score", None))
    return replace(
        _shape(region.get("Type", _PEN), vertices_of(pairs)),
        label=None if label == UNLABELLED_LAYER else label,
        name=text,
        score=score if np.isfinite(score) else None,
        notes=notes,
    )


def _shape(tool: str, vertices: Doubles) -> Annotation:
    low, size = vertices.min(axis=0), np.ptp(vertices, axis=0)
    if tool == _ARROW or not size.any():  # An arrow's first vertex is its head.
        return Annotation("point", vertices[:1])
    if tool == _RECTANGLE:
        return Annotation("outline", corners(*low, *size) if len(vertices) == 2 else vertices)
    if tool == _ELLIPSE:
        return Annotation("outline", ellipse(*low, *size))
    return Annotation("line" if tool == _RULER or _is_stroke(vertices) else "outline", vertices)


def _is_stroke(path: Doubles) -> bool:
    """The pen draws both lines and outlines: a line is hair-thin, or has its ends far apart."""
    length, area = float(path_lengths(path)[-1]), ring_area(path)
    gap = float(np.linalg.norm(path[-1] - path[0])) / length
    return area < length / 4 or gap > 0.8 or (gap > 0.5 and area < 0.05 * length**2)


def _write_layer(root: Element, name: str, colour: Colour, slide: str | None) -> Element:
    layer = SubElement(
        root,
        "Annotation",
        Id=str(len(root) + 1),
        Name=name,
        ReadOnly="0",
        NameReadOnly="0",
        LineColorReadOnly="0",
        Incremental="0",
        Type="4",
        LineColor=str(int.from_bytes(bytes(colour), "little")),
        Visible="1",
        Selected="0",
        MarkupImagePath="",
        MacroName="",
    )
    _write_attributes(layer, {"slide": slide} if slide else {})
    regions = SubElement(layer, "Regions")
    SubElement(regions, "RegionAttributeHeaders")
    SubElement(layer, "Plots")
    return regions


def _write_region(regions: Element, annotation: Annotation) -> Element:
    tool, vertices = _PEN, annotation.vertices
    if annotation.kind == "point":
        tool, vertices = _ARROW, np.vstack([vertices, vertices + 20])
    elif annotation.kind == "line" and len(vertices) == 2:
        tool = _RULER
    elif np.array_equal(vertices, corners(*annotation.region.box)):
        tool = _RECTANGLE
    number = str(len(regions))
    region = SubElement(
        regions,
        "Region",
        Id=number,
        Type=tool,
        Zoom="1",
        Selected="0",
        ImageLocation="",
        ImageFocus="-1",
        Text=annotation.name or "",
        NegativeROA="0",
        InputRegionId="0",
        Analyze="1",
        DisplayId=number,
    )
    score = {} if annotation.score is None else {"score": repr(annotation.score)}
    _write_attributes(region, {**score, **annotation.notes})
    holder = SubElement(region, "Vertices")
    for x, y in vertices.tolist():
        SubElement(holder, "Vertex", X=str(plain_number(x)), Y=str(plain_number(y)), Z="0")
    return region


def _write_attributes(element: Element, values: dict[str, str]) -> None:
    holder = SubElement(element, "Attributes")
    for name, value in values.items():
        SubElement(holder, "Attribute", Name=name, Id="0", Value=value)
