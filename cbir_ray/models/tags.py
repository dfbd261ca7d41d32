"""Changing the tags and cases of slides that are already indexed."""

from typing import Annotated

from pydantic import Field, StringConstraints, field_validator

from cbir_ray.models.base import Model, Text

_MOST_TAGS = 100
_NOT_TAGS = ("path", "slide", "mpp", "outline")

_Name = Annotated[
    str, StringConstraints(strip_whitespace=True, to_lower=True, min_length=1, max_length=100)
]
_Value = Annotated[str, StringConstraints(strip_whitespace=True, max_length=500)]


class Tagging(Model):
    """A request to set or remove tags on some slides. Their other tags stay as they are."""

    slides: list[Text] = Field(min_length=1)
    tags: dict[_Name, _Value | None] = Field(min_length=1, max_length=_MOST_TAGS)
    """Each tag's new value, or null to remove it. Names are kept in lower case.

    As in a manifest, `case` sets the slides' case.
    """

    @field_validator("tags")
    @classmethod
    def _names_only_tags(cls, tags: dict[str, str | None]) -> dict[str, str | None]:
        for name in _NOT_TAGS:
            if name in tags:
                raise ValueError(f"{name} is not a tag, and is set when a slide is indexed")
        return tags
