"""Asking for the places most like an example."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, TypeAlias

from cbir_ray import search, sessions
from cbir_ray.calls.endpoint import Endpoint, parse
from cbir_ray.calls.pictures import PictureCalls
from cbir_ray.errors import InvalidError, NotFoundError
from cbir_ray.models.base import Region
from cbir_ray.models.gallery import Gallery
from cbir_ray.models.search import Answer, Query
from cbir_ray.models.similar import Similar, SimilarSlides

QUERY = Endpoint("POST", "/v1/query", Query, Answer, lambda: sessions.start.query)
SIMILAR = Endpoint("POST", "/v1/similar", Similar, SimilarSlides, lambda: search.similar.similar)

RegionLike: TypeAlias = Region | Mapping[str, int] | Sequence[float]
"""A region, its JSON form, or x, y, width and height."""


def region_fields(region: RegionLike) -> dict[str, Any]:
    if isinstance(region, Region | Mapping):
        return dict(region)
    try:
        return dict(zip(("x", "y", "width", "height"), map(round, region), strict=True))
    except (OverflowError, TypeError, ValueError):
        raise InvalidError("A region is four numbers: x, y, width and height.") from None


def place_fields(fields: Any) -> Any:
    """Bring the `region` and `image` of an example or label into the form that models take."""
    if not isinstance(fields, Mapping):
        return fields
    fields = dict(fields)
    if fields.get("region") is not None:
        fields["region"] = region_fields(fields["region"])
    if isinstance(image := fields.get("image"), str | Path):
        try:
            fields["image"] = Path(image).expanduser().read_bytes()
        except OSError as error:
            raise NotFoundError(f"Cannot read the image {image}: {error.strerror}.") from None
    return fields


def build_query(**fields: Any) -> Query:
    fields["examples"] = [place_fields(example) for example in fields.get("examples", ())]
    return parse(Query, **place_fields(fields))


class SearchCalls(PictureCalls):
    def query(
        self,
        slide: str | None = None,
        region: RegionLike | None = None,
        *,
        image: bytes | str | Path | None = None,
        **options: Any,
    ) -> Answer:
        """Find the places most like a slide's region or an image file, and start a session.

        `options` are the other fields of `Query`, such as `top`, `exclude` and `within`.
        """
        request = build_query(slide=slide, region=region, image=image, **options)
        return self.call(QUERY, request).shown_by(Gallery(self.thumbnails))

    def similar(self, slide: str, **options: Any) -> SimilarSlides:
        """Find the slides most like a slide. `options` are `top`, `exclude`, `within` and
        `vote`."""
        return self.call(SIMILAR, parse(Similar, slide=slide, **options))
