"""The base class of every model, and the types that many of them share."""

from typing import Annotated, Literal, Self

from pydantic import BaseModel, ConfigDict, Field

Profile = Literal["tissue", "blood"]
Text = Annotated[str, Field(min_length=1, max_length=500)]
Mpp = Annotated[float, Field(ge=0.01, le=100)]
"""Microns per pixel."""

_FAR = 2**31


class Model(BaseModel):
    """Immutable, and strict about unknown fields, so that a misspelt option is never ignored."""

    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        allow_inf_nan=False,
        use_attribute_docstrings=True,
        defer_build=True,
        ser_json_bytes="base64",
        val_json_bytes="base64",
    )


class Nothing(Model):
    """The request or answer of a call that needs none."""


class Region(Model):
    """A rectangle in level-0 pixels, with the origin at the top left, as OpenSlide counts."""

    x: int = Field(gt=-_FAR, lt=_FAR)
    y: int = Field(gt=-_FAR, lt=_FAR)
    width: int = Field(gt=0, lt=_FAR)
    height: int = Field(gt=0, lt=_FAR)

    @classmethod
    def of(cls, x: float, y: float, width: float, height: float) -> Self:
        """Make a region from four numbers, rounded to whole pixels."""
        return cls(x=round(x), y=round(y), width=round(width), height=round(height))

    @property
    def box(self) -> tuple[int, int, int, int]:
        return self.x, self.y, self.width, self.height

    @property
    def centre(self) -> tuple[float, float]:
        return self.x + self.width / 2, self.y + self.height / 2

    @property
    def side(self) -> float:
        """The side of a square of the same area."""
        return float((self.width * self.height) ** 0.5)

    def size_within(self, longest: int | None) -> tuple[int, int]:
        """The width and height of a picture of it, reduced if a side would pass `longest`."""
        factor = min(1, longest / max(self.width, self.height)) if longest else 1
        return max(1, round(self.width * factor)), max(1, round(self.height * factor))

    def clipped_to(self, other: "Region") -> "Region | None":
        """Return the part that lies inside `other`, or None if there is none."""
        left, top = max(self.x, other.x), max(self.y, other.y)
        right = min(self.x + self.width, other.x + other.width)
        bottom = min(self.y + self.height, other.y + other.height)
        if right <= left or bottom <= top:
            return None
        return Region.of(left, top, right - left, bottom - top)
