"""The unit of indexing: one slide, or some small images that share a basis."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from cbir_ray.catalog.records import SlideRecord, allows_cloud
from cbir_ray.encoders.spec import EncoderSpec
from cbir_ray.errors import CbirError, DamagedError, NotFoundError, UnsupportedError
from cbir_ray.models.base import Profile
from cbir_ray.models.outlines import Outline
from cbir_ray.models.slides import Failure

Progress = Callable[[float, str], None]
"""Told the share that is done and the slide in hand. Raising from it cancels the work."""


class Order(NamedTuple):
    """A slide to encode, and how."""

    id: str
    named: bool
    """Whether a manifest chose the id."""
    path: str
    fingerprint: str
    stamp: str
    case: str | None
    tags: dict[str, str]
    profile: Profile
    given_mpp: float | None
    given_smallest: float | None
    outline: str | None = None
    outline_digest: str | None = None
    shapes: Outline | None = None
    """The outline's content, since the machine that encodes may not have its file."""

    @property
    def file_bytes(self) -> int:
        return int(self.stamp.partition("-")[0])


class Batch(NamedTuple):
    """Its slides have one profile, and either all may go to the cloud or none."""

    sources: Sequence[Order]
    spec: EncoderSpec

    @property
    def cloud(self) -> bool:
        return all(allows_cloud(order.tags) for order in self.sources)

    def failed(self, error: CbirError) -> "Encoded":
        return Encoded([], [failure(order.path, error) for order in self.sources])


class Encoded(NamedTuple):
    """Slides whose index files are written, but which the catalog does not know yet."""

    slides: list[SlideRecord]
    failures: list[Failure]


def failure(path: str | Path, error: CbirError) -> Failure:
    causes = {NotFoundError: "missing", UnsupportedError: "unsupported", DamagedError: "damaged"}
    fields = {"path": str(path), "cause": causes.get(type(error), "refused"), "message": str(error)}
    return Failure.model_validate(fields)
