"""VMS and VMU slides, each a small text file that names the images beside it."""

import re
from pathlib import Path, PurePath

from cbir_ray.errors import DamagedError
from cbir_ray.slides.identity import files_of, reading

_NAMED = re.compile(
    r"^[ \t]*(?:ImageFile[^=\n]*|MapFile|OptimisationFile|MacroImage)[ \t]*=[ \t]*(\S.*?)\s*$",
    re.MULTILINE,
)
_MOST_BYTES = 2**16
"""OpenSlide takes no longer file for a VMS or VMU."""


def is_hamamatsu(path: PurePath) -> bool:
    return path.suffix.lower() in (".vms", ".vmu")


def is_named_after(slide: PurePath, other: PurePath) -> bool:
    """Whether a file has the name that the scanner would give to one of a slide's JPEG images."""
    starts = tuple(slide.stem + mark for mark in "._(")
    return other.parent == slide.parent and other.suffix == ".jpg" and other.name.startswith(starts)


def images_of(slide: Path) -> list[Path]:
    """List the files that a VMS or VMU names, whether or not they exist. Other slides have none."""
    if not is_hamamatsu(slide) or not slide.is_file():
        return []
    with reading(slide), slide.open("rb") as file:
        names = _NAMED.findall(file.read(_MOST_BYTES).decode("utf-8-sig", "replace"))
    for name in names:
        # Otherwise a slide could have any file of this machine sent to another.
        if name.startswith("/") or ".." in PurePath(name).parts or "\0" in name:
            raise DamagedError(f"{slide.name} names a file outside its own folder.")
    return [slide.parent / name for name in dict.fromkeys(names)]


def files_to_read(slide: Path) -> list[Path]:
    """List every file that reading a slide of any format opens.

    `files_of` leaves out the images of a VMS or VMU. Adding them there would change the
    fingerprints of indexed slides, and so lose their labels.
    """
    return files_of(slide) + [image for image in images_of(slide) if image.is_file()]
