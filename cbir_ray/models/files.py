"""An answer that is a file rather than JSON."""

from pathlib import Path

from pydantic import Field

from cbir_ray.models.base import Model

LEFT_OUT_HEADER = "Cbir-Left-Out"
"""Carries `File.left_out` over HTTP, percent-encoded."""


class File(Model):
    """A picture or a download. Over HTTP its bytes are the whole body."""

    data: bytes = Field(repr=False)
    media_type: str
    name: str | None = None
    """The name to save it under, if it is a download."""
    left_out: str | None = None
    """For an export, a sentence that names any hits and labels that it could not hold."""

    def save(self, path: str | Path) -> None:
        Path(path).expanduser().write_bytes(self.data)
