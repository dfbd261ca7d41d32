"""Setting the tags and cases of indexed slides, without a manifest."""

from collections.abc import Mapping

from cbir_ray.backend.context import Backend
from cbir_ray.browse.slides import listing
from cbir_ray.catalog.records import SlideRecord
from cbir_ray.index import locks
from cbir_ray.models.base import Nothing
from cbir_ray.models.slides import SlideList
from cbir_ray.models.tags import Tagging
from cbir_ray.slides.sources import is_given


def tag(backend: Backend, request: Tagging) -> SlideList:
    """Set or remove tags on slides, on all of them or none.

    This needs an admin's token, because the `cloud` tag decides whether a slide may leave the
    premises.
    """
    archive = backend.archive
    with locks.publishing(archive.files):
        snapshot = archive.catalog.snapshot()
        slides = [
            _tagged(snapshot.slide(name), request.tags) for name in dict.fromkeys(request.slides)
        ]
        if changed := [slide for slide in slides if slide != snapshot.slides[slide.id]]:
            archive.catalog.publish(changed)
    listed = {info.id: info for info in listing(backend, Nothing()).slides}
    return SlideList(slides=[listed[slide.id] for slide in slides if slide.id in listed])


def _tagged(slide: SlideRecord, changes: Mapping[str, str | None]) -> SlideRecord:
    tags = {**slide.tags, "case": slide.case, **changes}
    case = tags.pop("case")
    if not is_given(case):
        case = None
    kept = {name: value for name, value in tags.items() if value}
    return slide.model_copy(update={"case": case, "tags": kept})
