"""What commands print, and the files that they write for `--output`."""

import io
import sys
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

import typer

from cbir_ray.errors import InvalidError

if TYPE_CHECKING:
    from cbir_ray.models.annotations import ExportFormat, ShapeFormat
    from cbir_ray.models.files import File
    from cbir_ray.models.hits import Missing

T = TypeVar("T")

SHAPE_FORMATS: dict[str, "ShapeFormat"] = {
    ".geojson": "geojson",
    ".json": "geojson",
    ".xml": "xml",
    ".csv": "csv",
}
PNG: dict[str, "ExportFormat"] = {".png": "png"}
HIT_FORMATS: dict[str, "ExportFormat"] = {**SHAPE_FORMATS, **PNG}


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print aligned columns. Control characters in names are escaped."""
    cells = [
        [printable("" if cell is None else str(cell)) for cell in row] for row in (header, *rows)
    ]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        print("  ".join(map(str.ljust, row, widths)).rstrip())


def printable(text: str) -> str:
    """Escape control characters, so that a slide's name cannot send commands to the terminal."""
    return "".join(letter if letter.isprintable() else repr(letter)[1:-1] for letter in text)


def print_missing(missing: Iterable["Missing"]) -> None:
    """Say on standard error what an incomplete answer had to do without."""
    for gap in missing:
        print(printable(str(gap)), file=sys.stderr)


def format_of(output: Path, formats: Mapping[str, T]) -> T:
    if output.suffix.lower() not in formats:
        raise typer.BadParameter(f"It has to end in {', '.join(formats)}.", param_hint="--output")
    return formats[output.suffix.lower()]


def outputs(file: "File", output: Path) -> dict[Path, bytes]:
    """The files to write for a download, by path.

    A zip is unpacked unless `output` ends in .zip. Annotation files, one for each slide, are named
    `STEM.SLIDE.SUFFIX` after `output`. Any other files go into `output` as a folder.
    """
    import zipfile

    if file.media_type != "application/zip" or output.suffix.lower() == ".zip":
        return {output: file.data}
    archive = zipfile.ZipFile(io.BytesIO(file.data))
    names = archive.namelist()
    if any(Path(name).is_absolute() or ".." in Path(name).parts for name in names):
        raise InvalidError("The download names a file outside the folder it was asked for.")
    if output.suffix.lower() in SHAPE_FORMATS:
        return {output.with_name(f"{output.stem}.{Path(n).name}"): archive.read(n) for n in names}
    return {output / name: archive.read(name) for name in names}


def write(file: "File", output: Path) -> None:
    """Write the files, and name them on standard error."""
    files = outputs(file, output)
    try:
        for path, data in files.items():
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(data)
    except OSError as error:
        raise InvalidError(f"Cannot write {error.filename or output}: {error.strerror}.") from None
    in_folder = output.is_dir()
    written = f"{len(files)} files in {output}" if in_folder else ", ".join(map(str, files))
    print(printable(f"Wrote {written}"), file=sys.stderr)
    if file.left_out:
        print(printable(file.left_out), file=sys.stderr)
