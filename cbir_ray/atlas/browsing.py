"""Looking into a library's atlases."""

from typing import Final

from cbir_ray.annotations.crops import image_files
from cbir_ray.annotations.files import file_names
from cbir_ray.annotations.training_set import LabelledCrop, training_set
from cbir_ray.atlas import store as atlas_store
from cbir_ray.atlas.store import open_atlas
from cbir_ray.backend.context import Backend
from cbir_ray.errors import InvalidError, NotFoundError
from cbir_ray.models.atlases import (
    AtlasInfo,
    AtlasList,
    AtlasReport,
    Patch,
    PatchFilter,
    PatchList,
    Plotting,
)
from cbir_ray.models.base import Nothing
from cbir_ray.models.files import File

_MEDIA_TYPES: Final = {"png": "image/png", "svg": "image/svg+xml", "pdf": "application/pdf"}


def listing(backend: Backend, request: Nothing) -> AtlasList:
    """List the library's atlases, by name."""
    return AtlasList(atlases=[each.info for each in atlas_store.records(backend.archive).values()])


def show(backend: Backend, request: Nothing, atlas: str) -> AtlasInfo:
    """Get an atlas's types, settings and area fractions."""
    return atlas_store.find(backend.archive, atlas).info


def report(backend: Backend, request: Nothing, atlas: str) -> AtlasReport:
    """Get an atlas's accuracy and confusion matrix with whole cases held out."""
    info = show(backend, request, atlas)
    if info.report is None:
        raise InvalidError(info.why_no_report)
    return info.report


def remove(backend: Backend, request: Nothing, atlas: str) -> Nothing:
    """Delete an atlas. The grids and files that it was built from stay."""
    atlas_store.remove(backend.archive, atlas)
    return Nothing()


def patches(backend: Backend, request: PatchFilter, atlas: str) -> PatchList:
    """List an atlas's patches with their places on the map, by type, slide or position."""
    opened = open_atlas(backend.archive, atlas)
    if request.label is not None:
        types = {each.label.casefold(): each.label for each in opened.info.types}
        if request.label.casefold() not in types:
            raise NotFoundError(f"The atlas {atlas!r} has no type {request.label!r}.")
        request = request.model_copy(update={"label": types[request.label.casefold()]})
    if request.slide is not None:
        backend.archive.snapshot().slide(request.slide)
    every = map(opened.patch, range(len(opened.boxes)))
    return PatchList(patches=[patch for patch in every if _passes(patch, request)])


def export(backend: Backend, request: PatchFilter, atlas: str) -> File:
    """Download patches as uncompressed TIFF files, named by type, slide and position, in a zip."""
    found, snapshot = patches(backend, request, atlas).patches, backend.archive.snapshot()
    crops = [LabelledCrop(snapshot.slide(each.slide), each.region, each.label) for each in found]
    images = image_files(backend.archive, snapshot, [(c.slide, c.region) for c in crops], "tif")
    return training_set(f"{file_names([atlas])[atlas]}.zip", crops, images, "tif")


def plot(backend: Backend, request: Plotting, atlas: str) -> File:
    """Draw an atlas's diffusion map in two or three dimensions."""
    from cbir_ray.atlas.plot import plot_map

    opened = open_atlas(backend.archive, atlas)
    places = opened.references.places[:, : request.dimensions]
    labels = list(map(opened.label, range(len(places))))
    types = [each.label for each in opened.info.types]
    data = plot_map(f"Diffusion map of the atlas {atlas}", places, labels, types, request.format)
    name = f"{file_names([atlas])[atlas]}.{request.format}"
    return File(data=data, media_type=_MEDIA_TYPES[request.format], name=name)


def _passes(patch: Patch, wanted: PatchFilter) -> bool:
    if wanted.label not in (None, patch.label) or wanted.slide not in (None, patch.slide):
        return False
    if wanted.x is None or wanted.y is None:
        return True
    x, y, width, height = patch.region.box
    return -wanted.width < wanted.x - x < width and -wanted.height < wanted.y - y < height
