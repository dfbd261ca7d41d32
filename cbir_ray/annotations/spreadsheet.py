"""Points and boxes as CSV, for spreadsheets."""

import csv
import io
import re
from collections.abc import Iterable, Mapping, Sequence

from cbir_ray.annotations.shapes import Annotation, corners, plain_number, vertices_of
from cbir_ray.tables import Row, read_table

Cell = str | float | None

_FORMULA = re.compile(r"'*\s*[=+\-@]|'*[\t\r]")
_KNOWN = ("slide", "x", "y", "width", "height", "label", "name", "score")
_OURS = (*_KNOWN, "case", "peer", "path", "mpp", "author")


def read(data: bytes, source: str) -> list[Annotation]:
    """Read `x` and `y` as a point, or as the top left of a box where there is a `width`."""
    return [_read_row(row) for row in read_table(data, ["x", "y"], source)]


def write(annotations: Sequence[Annotation]) -> bytes:
    """Write points as they are, and any other shape as the box round it."""
    return write_rows([_cells(annotation) for annotation in annotations], ("slide", "x", "y"))


def write_rows(rows: Sequence[Mapping[str, Cell]], always: Iterable[str] = ()) -> bytes:
    """Write CSV in which no text can be taken for a formula."""
    columns = dict.fromkeys([*always, *(column for row in rows for column in row)])
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(map(_guarded, columns))
    writer.writerows([_guarded(row.get(column)) for column in columns] for row in rows)
    # Excel needs the byte-order mark to read accents. Plain ASCII is better off without it.
    return text.getvalue().encode("ascii" if text.getvalue().isascii() else "utf-8-sig")


def tag_columns(tags: Mapping[str, str]) -> dict[str, str]:
    """A slide's tags as columns. One that has the name of a column of ours gets `tag` before it."""
    return {
        f"tag {name}" if name in _OURS or name.startswith(("tag ", "grid ")) else name: value
        for name, value in tags.items()
    }


def _guarded(cell: Cell) -> Cell:
    return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell


def _unguarded(cell: str | None) -> str | None:
    return cell.removeprefix("'") if cell and _FORMULA.match(cell) else cell


def _cells(annotation: Annotation) -> dict[str, Cell]:
    cells: dict[str, Cell] = {"slide": annotation.slide}
    if annotation.kind == "point":
        cells |= zip("xy", map(plain_number, annotation.vertices[0]), strict=True)
    else:
        cells |= annotation.region.model_dump()
    cells["label"] = annotation.label
    optional: dict[str, Cell] = {"name": annotation.name, "score": annotation.score}
    cells |= {column: cell for column, cell in optional.items() if cell is not None}
    return {**cells, **annotation.notes}


def _read_row(row: Row) -> Annotation:
    x, y = row.number("x"), row.number("y")
    is_box = row.get("width") or row.get("height")
    if is_box and min(row.number("width"), row.number("height")) <= 0:
        raise row.error("a box's width and height have to be above 0")
    try:
        vertices = (
            corners(x, y, row.number("width"), row.number("height"))
            if is_box
            else vertices_of([(x, y)])
        )
    except ValueError as error:
        raise row.error(str(error)) from None
    return Annotation(
        "outline" if is_box else "point",
        vertices,
        label=_unguarded(row.get("label")),
        name=_unguarded(row.get("name")),
        slide=_unguarded(row.get("slide")),
        notes={column: cell for column, cell in row.cells.items() if column not in _KNOWN},
    )
