"""Hamamatsu NDP.view's `.ndpa` files, which count nanometres from the centre of the glass."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from xml.etree.ElementTree import Element

import numpy as np

from cbir_ray.annotations.shapes import Annotation, Kind, coordinate, ellipse, vertices_of
from cbir_ray.arrays import Doubles
from cbir_ray.catalog.records import SlideRecord
from cbir_ray.errors import CbirError, DamagedError, InvalidError
from cbir_ray.slides import open_slide


def read(root: Element, source: str) -> list[Annotation]:
    """Read every shape, in nanometres. NDP.view has no classes, so a title serves as the label."""
    shapes = []
    for number, view in enumerate(root, 1):
        # A saved view, which only bookmarks a place, has no annotation.
        if (element := view.find("annotation")) is None:
            continue
        try:
            if view.findtext("coordformat", "nanometers").strip() != "nanometers":
                raise ValueError("its coordinates are not in nanometres")
            kind, vertices = _shape(element)
        except ValueError as error:
            raise DamagedError(
                f"Annotation {number} of {source} cannot be read: {error}."
            ) from None
        title = view.findtext("title", "").strip() or None
        shapes.append(Annotation(kind, vertices, label=title, name=title))
    return shapes


def to_pixels(record: SlideRecord, source: str) -> Callable[[Annotation], Annotation]:
    """Return what converts a shape to the slide's level-0 pixels. It opens the slide's file."""
    try:
        with open_slide(Path(record.path)) as slide:
            position = slide.stage_position
    except CbirError:
        # The reader's own message would show the slide's path, which can hold a patient's name.
        raise InvalidError(
            f"{source} cannot be placed: the file of the slide {record.id!r} cannot be read."
        ) from None
    if position is None:
        raise InvalidError(
            f"{source} counts from the centre of the glass, and the slide {record.id!r} does not "
            "say where that is. Import it onto the Hamamatsu file that it was drawn on."
        )
    centre, pixel = np.array(position.centre), np.array(position.pixel)
    middle = np.array([slide.width, slide.height]) / 2
    return lambda shape: replace(shape, vertices=(shape.vertices - centre) / pixel + middle)


def _shape(element: Element) -> tuple[Kind, Doubles]:
    if points := element.findall("pointlist/point"):
        is_closed = element.findtext("closed", "1").strip() != "0" and len(points) > 2
        return "outline" if is_closed else "line", vertices_of([_point(one) for one in points])
    if element.find("radius") is not None:
        (x, y), radius = _point(element), coordinate(element.findtext("radius"))
        return "outline", ellipse(x - radius, y - radius, 2 * radius, 2 * radius)
    if element.find("x1") is not None:  # Rulers and arrows have two ends.
        return "line", vertices_of([_point(element, "1"), _point(element, "2")])
    return "point", vertices_of([_point(element)])


def _point(element: Element, suffix: str = "") -> list[float]:
    return [coordinate(element.findtext(axis + suffix)) for axis in "xy"]
