"""Filters, which limit a search or a count to some of the slides."""

from collections.abc import Iterator
from typing import Annotated, Any, Literal, Self

from pydantic import Discriminator, Field, Tag, model_validator

from cbir_ray.models.base import Model, Text

Test = Literal["equals", "contains", "not_equals", "not_contains"]

_MOST_PARTS = 100


class Match(Model):
    """What a slide's id, case or tag has to be. Letter case is ignored.

    A slide passes if it meets any of `equals` and `contains`, or both are empty, and meets none of
    `not_equals` and `not_contains`. So a slide that lacks a tag passes a match that only leaves
    values out.
    """

    equals: list[Text] = []
    contains: list[Text] = Field(default=[], max_length=_MOST_PARTS)
    not_equals: list[Text] = []
    not_contains: list[Text] = Field(default=[], max_length=_MOST_PARTS)

    @model_validator(mode="after")
    def _says_something(self) -> Self:
        if not any(dict(self).values()):
            raise ValueError("give at least one of equals, contains, not_equals and not_contains")
        return self


def _form(condition: Any) -> str:
    return "match" if isinstance(condition, Match | dict) else "values"


Condition = Annotated[
    Annotated[list[Text], Tag("values")] | Annotated[Match, Tag("match")], Discriminator(_form)
]
"""A plain list is short for a `Match` with only `equals`. An empty list lets no slide pass."""

Within = dict[Text, Condition]
"""Conditions on `slide`, `case` or any tag. A slide has to pass every one."""


class Term(Model):
    """One value that a filter names."""

    key: Text
    """`slide`, `case` or a tag, in lower case."""
    test: Test
    value: Text

    @property
    def excludes(self) -> bool:
        return self.test.startswith("not_")

    @property
    def partial(self) -> bool:
        return self.test.endswith("contains")


def terms_of(key: str, condition: Condition) -> Iterator[Term]:
    tests = dict(condition) if isinstance(condition, Match) else {"equals": condition}
    for test, values in tests.items():
        for value in values:
            yield Term.model_validate({"key": key.lower(), "test": test, "value": value})


def all_terms(within: Within) -> list[Term]:
    return [term for key, condition in within.items() for term in terms_of(key, condition)]
