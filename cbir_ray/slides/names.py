"""What can be told of a file from its name."""

from pathlib import PurePath

from cbir_ray.slides.formats import UNREADABLE

_PLAIN = {".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".bmp", ".webp", ".gif", ".jp2", ".j2k"}
_TIFF = {".tif", ".tiff", ".btf", ".tf2", ".tf8", ".svs", ".qptiff", ".ptif", ".ptiff"}
_VENDOR = {".ndpi", ".vms", ".vmu", ".scn", ".mrxs", ".svslide", ".bif", ".czi", ".avs"}
# Formats that we cannot read are listed too, so that they are reported and not passed over.
_SLIDES = _PLAIN | _TIFF | _VENDOR | UNREADABLE | {".heic"}


def is_slide_name(path: PurePath) -> bool:
    """Whether a file in a folder is taken for a slide. DICOM and Zarr are known in other ways."""
    return path.suffix.lower() in _SLIDES
