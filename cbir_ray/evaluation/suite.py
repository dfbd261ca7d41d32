"""A suite: images, a table of what is where, and the queries to ask."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Self

from pydantic import BaseModel, StrictBool, ValidationError

from cbir_ray.calls.endpoint import explain
from cbir_ray.errors import InvalidError, NotFoundError
from cbir_ray.models.base import Profile, Region
from cbir_ray.slides import find_sources
from cbir_ray.tables import Row, read_table, read_text

_BOX = ("x", "y", "width", "height")


class Marked(NamedTuple):
    """A region of a slide, and what it shows where that is known."""

    slide: str
    region: Region
    label: str = ""


class _About(BaseModel):
    profile: Profile
    countable: StrictBool


@dataclass(frozen=True)
class Suite:
    root: Path
    profile: Profile
    countable: bool
    """Whether the truth lists objects, as opposed to areas of one kind of tissue."""

    cases: Mapping[str, str | None]
    truth: list[Marked]
    queries: list[Marked]

    @classmethod
    def read(cls, root: Path) -> Self:
        if not root.is_dir():
            raise NotFoundError(f"There is no folder {root}.")
        try:
            about = _About.model_validate_json(read_text(root / "suite.json", "suite.json"))
        except ValidationError as error:
            raise InvalidError(
                explain(error.errors()).replace("The request", "suite.json")
            ) from None
        sources, failures = find_sources([root / "slides.csv"])
        if failures:
            raise InvalidError(f"slides.csv cannot be used: {failures[0][1]}")
        cases = {source.id: source.case for source in sources}
        if len(cases) < len(sources):
            raise InvalidError("Images in slides.csv share an id: name them in a column 'slide'.")
        truth, queries = (
            [_marked(row, cases) for row in read_table(root / name, ("slide", *_BOX, "label"))]
            for name in ("truth.csv", "queries.csv")
        )
        return cls(root, about.profile, about.countable, cases, truth, queries)

    @property
    def has_cases(self) -> bool:
        return all(self.cases.values())

    def others(self, slide: str) -> list[str]:
        """The slides that a query from this one searches: other cases', else all others."""
        if self.has_cases:
            return sorted(name for name, case in self.cases.items() if case != self.cases[slide])
        return sorted(name for name in self.cases if name != slide)

    def wanted(self, query: Marked) -> list[Marked]:
        """What the truth table has of the query's class on the slides that it searches."""
        others = set(self.others(query.slide))
        return [box for box in self.truth if box.label == query.label and box.slide in others]

    def sample(self, per_class: int) -> list[Marked]:
        """The first few queries of each class, among those that have something to find."""
        chosen: dict[str, list[Marked]] = {}
        for query in self.queries:
            if len(chosen.get(query.label, ())) < per_class and self.wanted(query):
                chosen.setdefault(query.label, []).append(query)
        if not chosen:
            raise InvalidError("No query in queries.csv has a match in another case in truth.csv.")
        return [query for queries in chosen.values() for query in queries]


def _marked(row: Row, slides: Mapping[str, object]) -> Marked:
    if row["slide"] not in slides:
        raise row.error(f"slides.csv has no slide {row['slide']!r}")
    try:
        return Marked(row["slide"], Region.of(*map(row.number, _BOX)), row["label"])
    except ValidationError:
        raise row.error("a box needs a width and a height above zero") from None
