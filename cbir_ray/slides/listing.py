"""Picks the slides out of a bucket's listing by their names, so that nothing else is fetched."""

from collections import defaultdict
from collections.abc import Collection
from pathlib import Path

from cbir_ray.slides.hamamatsu import is_hamamatsu, is_named_after
from cbir_ray.slides.identity import ZARR_METADATA, is_visible, may_be_dicom
from cbir_ray.slides.names import is_slide_name


def slides_among(files: Collection[Path], folder: Path) -> dict[Path, list[Path]]:
    """Map each slide in `folder` to its files, of which a slide's own file is the first.

    A Zarr store is known by its folder, and so are all of a folder's files that may be DICOM. The
    images of a VMS or VMU are left out, since only its content names them.
    """
    stores = {file.parent for file in files if file.name in ZARR_METADATA}
    mirax = {file.with_suffix(""): file for file in files if file.suffix.lower() == ".mrxs"}
    hamamatsu: dict[Path, list[Path]] = defaultdict(list)
    for file in filter(is_hamamatsu, files):
        hamamatsu[file.parent].append(file)

    def slide_of(file: Path) -> Path | None:
        for above in (folder / part for part in reversed(file.relative_to(folder).parents)):
            if above != folder and not is_visible(above):
                return None
            if above in stores or above.suffix == ".zarr":
                return above
            if above in mirax:
                return mirax[above]
        if not is_visible(file) or any(is_named_after(s, file) for s in hamamatsu[file.parent]):
            return None
        return file if is_slide_name(file) else file.parent if may_be_dicom(file) else None

    slides: dict[Path, list[Path]] = defaultdict(list)
    for file in sorted(files, key=lambda file: (file.suffix.lower() != ".mrxs", file)):
        if slide := slide_of(file):
            slides[slide].append(file)
    return dict(slides)


def is_store(slide: Path, files: Collection[Path]) -> bool:
    """Whether a folder that `slides_among` gave is a Zarr store, and not one of DICOM files."""
    return slide.suffix == ".zarr" or any(slide / name in files for name in ZARR_METADATA)
