"""Listing, looking at, tagging and removing slides."""

from collections.abc import Iterable, Mapping
from typing import Any

from cbir_ray import browse, ingest
from cbir_ray.calls.endpoint import Caller, Endpoint, parse
from cbir_ray.calls.search import RegionLike, region_fields
from cbir_ray.models.base import Nothing
from cbir_ray.models.files import File
from cbir_ray.models.slides import Crop, MaskPicture, Removal, SlideInfo, SlideList
from cbir_ray.models.tags import Tagging

_ONE = "/v1/slides/{slide}"
SLIDES = Endpoint("GET", "/v1/slides", Nothing, SlideList, lambda: browse.slides.listing)
TAG_SLIDES = Endpoint(
    "PATCH", "/v1/slides", Tagging, SlideList, lambda: ingest.tagging.tag, admin=True
)
CROP = Endpoint("GET", f"{_ONE}/crop", Crop, File, lambda: browse.slides.crop)
MASK = Endpoint("GET", f"{_ONE}/mask", MaskPicture, File, lambda: browse.slides.mask)
REMOVE_SLIDE = Endpoint("DELETE", _ONE, Nothing, Removal, lambda: ingest.removal.remove, admin=True)


class SlideCalls(Caller):
    def slides(self) -> list[SlideInfo]:
        """List the library's slides, by id."""
        return self.call(SLIDES, Nothing()).slides

    def crop(self, slide: str, region: RegionLike, **options: Any) -> File:
        """Cut a region out of a slide, as a PNG. `options` are `size` and `format`."""
        return self.call(CROP, parse(Crop, **region_fields(region), **options), slide=slide)

    def mask(self, slide: str, *, overlay: bool = False) -> File:
        """Draw what was indexed in white on black, as a PNG that covers the whole slide.

        With `overlay`, the picture is of the slide itself, shaded outside the mask.
        """
        return self.call(MASK, parse(MaskPicture, overlay=overlay), slide=slide)

    def tag(self, slides: str | Iterable[str], tags: Mapping[str, str | None]) -> list[SlideInfo]:
        """Set tags on one slide or several, and return those slides. None removes a tag.

        Their other tags stay as they are. As in a manifest, `case` sets the case.
        """
        names = [slides] if isinstance(slides, str) else list(slides)
        return self.call(TAG_SLIDES, parse(Tagging, slides=names, tags=tags)).slides

    def remove_slide(self, slide: str) -> Removal:
        """Take a slide and its features out of the library. The slide's own file is untouched."""
        return self.call(REMOVE_SLIDE, Nothing(), slide=slide)
