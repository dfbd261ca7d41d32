"""Building atlases, and comparing slides and hits with them.

Where `atlas` is not given, it is the library's only atlas, or else the one named `default`.
"""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from cbir_ray import atlas
from cbir_ray.calls.annotations import file_fields
from cbir_ray.calls.endpoint import Caller, Endpoint, parse
from cbir_ray.calls.pictures import Located
from cbir_ray.errors import InvalidError, NotFoundError
from cbir_ray.models.atlases import (
    AtlasBuilding,
    AtlasInfo,
    AtlasList,
    AtlasReport,
    Classification,
    ClassifiedPatch,
    ClassifiedSlide,
    Classifying,
    Patch,
    PatchFilter,
    PatchList,
    Placed,
    Placing,
    Plotting,
)
from cbir_ray.models.base import Nothing
from cbir_ray.models.files import File

_ALL, _ONE = "/v1/atlases", "/v1/atlases/{atlas}"
BUILD = Endpoint("POST", _ALL, AtlasBuilding, AtlasInfo, lambda: atlas.building.build, admin=True)
ATLASES = Endpoint("GET", _ALL, Nothing, AtlasList, lambda: atlas.browsing.listing)
ATLAS = Endpoint("GET", _ONE, Nothing, AtlasInfo, lambda: atlas.browsing.show)
REMOVE_ATLAS = Endpoint("DELETE", _ONE, Nothing, Nothing, lambda: atlas.browsing.remove, admin=True)
PATCHES = Endpoint("GET", f"{_ONE}/patches", PatchFilter, PatchList, lambda: atlas.browsing.patches)
EXPORT_PATCHES = Endpoint("GET", f"{_ONE}/export", PatchFilter, File, lambda: atlas.browsing.export)
PLOT = Endpoint("GET", f"{_ONE}/plot", Plotting, File, lambda: atlas.browsing.plot)
REPORT = Endpoint("GET", f"{_ONE}/report", Nothing, AtlasReport, lambda: atlas.browsing.report)
PLACE = Endpoint("POST", f"{_ONE}/place", Placing, Placed, lambda: atlas.classifying.place)
CLASSIFY = Endpoint(
    "POST", f"{_ONE}/classify", Classifying, Classification, lambda: atlas.classifying.classify
)


class AtlasCalls(Caller):
    def build_atlas(
        self, *labels: str | Path, slide: str | None = None, **options: Any
    ) -> AtlasInfo:
        """Build an atlas from QuPath GeoJSON, ImageScope XML or CSV files, or labelled `grids`.

        `options` are the fields of `AtlasBuilding`, such as `name`, `patch` and `keep`. `slide` is
        for files that do not say which slide they were drawn on.
        """
        files = [file_fields(path, slide) for path in labels]
        return self.call(BUILD, parse(AtlasBuilding, files=files, **options))

    def atlases(self) -> list[AtlasInfo]:
        """List the library's atlases, by name."""
        return self.call(ATLASES, Nothing()).atlases

    def atlas(self, atlas: str | None = None) -> AtlasInfo:
        """Look up an atlas's types, settings and area fractions."""
        return self.call(ATLAS, Nothing(), atlas=self._atlas_name(atlas))

    def atlas_patches(self, atlas: str | None = None, **wanted: Any) -> list[Patch]:
        """List an atlas's patches, all or by `label`, `slide`, and `x`, `y`, `width`, `height`."""
        request = parse(PatchFilter, **wanted)
        return self.call(PATCHES, request, atlas=self._atlas_name(atlas)).patches

    def export_atlas(self, atlas: str | None = None, **wanted: Any) -> File:
        """Zip the same patches as uncompressed TIFF files, named by type, slide and position."""
        return self.call(
            EXPORT_PATCHES, parse(PatchFilter, **wanted), atlas=self._atlas_name(atlas)
        )

    def plot_atlas(self, atlas: str | None = None, **options: Any) -> File:
        """Draw the diffusion map. `options` are `dimensions` (2 or 3) and `format`."""
        return self.call(PLOT, parse(Plotting, **options), atlas=self._atlas_name(atlas))

    def atlas_report(self, atlas: str | None = None) -> AtlasReport:
        """Get the accuracy and the confusion matrix with whole cases held out."""
        return self.call(REPORT, Nothing(), atlas=self._atlas_name(atlas))

    def classify(
        self, *slides: str, atlas: str | None = None, step: float | None = None
    ) -> list[ClassifiedSlide]:
        """Sample slides on a grid, and give each point's type and each slide's type fractions."""
        request = parse(Classifying, slides=slides, step=step)
        return self.call(CLASSIFY, request, atlas=self._atlas_name(atlas)).slides

    def nearest_types(
        self, places: Iterable[Located], atlas: str | None = None
    ) -> list[ClassifiedPatch]:
        """Give the atlas type of each hit, or other place, in order."""
        places = list(places)
        if any(getattr(each, "peer", None) for each in places):
            raise InvalidError("A hit on a peer's slide cannot be compared with this atlas.")
        request = parse(Placing, places=[{"slide": p.slide, "region": p.region} for p in places])
        return self.call(PLACE, request, atlas=self._atlas_name(atlas)).patches

    def remove_atlas(self, atlas: str) -> None:
        """Delete an atlas."""
        self.call(REMOVE_ATLAS, Nothing(), atlas=atlas)

    def _atlas_name(self, given: str | None) -> str:
        if given is not None:
            return given
        names = [each.name for each in self.atlases()]
        if not names:
            raise NotFoundError("The library has no atlas yet: build one first.")
        if len(names) > 1 and "default" not in names:
            raise InvalidError(f"Say which atlas: the library has {', '.join(names)}.")
        return names[0] if len(names) == 1 else "default"
