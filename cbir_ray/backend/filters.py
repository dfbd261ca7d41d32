"""Applying a filter to slides, and noticing a value in it that no slide has."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from typing import Protocol, TypeVar

from cbir_ray.errors import InvalidError, NotFoundError
from cbir_ray.models.filters import Term, Within, all_terms, terms_of
from cbir_ray.models.hits import Missing

_SUGGESTIONS = 3


class Filterable(Protocol):
    """What a filter looks at in a slide."""

    @property
    def id(self) -> str: ...

    @property
    def case(self) -> str | None: ...

    @property
    def tags(self) -> Mapping[str, str]: ...


Slide = TypeVar("Slide", bound=Filterable)


def value_of(slide: Filterable, key: str) -> str | None:
    return slide.id if key == "slide" else slide.case if key == "case" else slide.tags.get(key)


class Values:
    """The values that some slides have under one key."""

    def __init__(self, slides: Iterable[Filterable], key: str) -> None:
        self.spellings: dict[str, set[str]] = {}
        """The values, under their case-folded forms."""
        for slide in slides:
            if value := value_of(slide, key):
                self.spellings.setdefault(value.casefold(), set()).add(value)

    def matching(self, term: Term) -> set[str]:
        """The values that a term names, whether to keep them or to leave them out."""
        text = term.value.casefold()
        if term.partial:
            return {
                v for folded, values in self.spellings.items() if text in folded for v in values
            }
        found = self.spellings.get(text, set())
        # Ids that differ only in letter case are different slides, so an exact id means one.
        return {term.value} if term.key == "slide" and term.value in found else found

    def nearest(self, text: str) -> list[str]:
        near = get_close_matches(text.casefold(), self.spellings, _SUGGESTIONS, cutoff=0)
        return [min(self.spellings[folded]) for folded in near]


def passing(slides: Collection[Slide], within: Within) -> list[Slide]:
    """The slides that pass a filter."""
    kept = list(slides)
    for name, condition in within.items():
        key, terms = name.lower(), list(terms_of(name, condition))
        values = Values(slides, key)
        wanted = {v for term in terms if not term.excludes for v in values.matching(term)}
        unwanted = {v for term in terms if term.excludes for v in values.matching(term)}
        if not terms or not all(term.excludes for term in terms):
            kept = [slide for slide in kept if value_of(slide, key) in wanted]
        kept = [slide for slide in kept if value_of(slide, key) not in unwanted]
    return kept


def unmatched(slides: Collection[Filterable], within: Within) -> list[Term]:
    """The values in a filter that none of the slides has."""
    values = {key.lower(): Values(slides, key.lower()) for key in within}
    return [term for term in all_terms(within) if not values[term.key].matching(term)]


@dataclass(frozen=True)
class Unmatched:
    """The values in a filter that no slide of this library has. A peer's slide may have them."""

    terms: Sequence[Term] = ()
    slides: Collection[Filterable] = ()
    accepted: Collection[Term] = ()
    """The terms of a stored query. They matched when it was made, so their slides have gone."""

    @classmethod
    def of(cls, slides: Collection[Filterable], within: Within, stored: Within) -> "Unmatched":
        terms = unmatched(slides, within)
        return cls(terms, slides, set(all_terms(stored))) if terms else cls()

    def report(self, found_elsewhere: Collection[Term] = ()) -> list[Missing]:
        """Refuse a new value that no slide has, and name a stored one whose slides have gone."""
        terms = [term for term in self.terms if term not in found_elsewhere]
        for term in terms:
            if term not in self.accepted:
                raise self._refusal(term)
        return [_gone(term) for term in terms if not term.excludes]

    def _refusal(self, term: Term) -> InvalidError | NotFoundError:
        values = Values(self.slides, term.key)
        if not values.spellings and term.key != "slide":
            if term.key == "case":
                return InvalidError("No slide has a case to search within.")
            tags = sorted({tag for slide in self.slides for tag in slide.tags})
            near = get_close_matches(term.key, ["slide", "case", *tags], _SUGGESTIONS, cutoff=0)
            return InvalidError(f"No slide has a tag {term.key!r} to search within.{_hint(near)}")
        hint = _hint(values.nearest(term.value))
        if term.key == "slide" and not term.partial:
            return NotFoundError(f"There is no slide {term.value!r} in the library.{hint}")
        return InvalidError(f"No slide's {_claim(term)}.{hint}")


def _claim(term: Term) -> str:
    subject = "id" if term.key == "slide" else term.key
    return f"{subject} {'contains' if term.partial else 'is'} {term.value!r}"


def _hint(nearest: Sequence[str]) -> str:
    if not nearest:
        return ""
    return f" The nearest {'are' if nearest[1:] else 'is'} {', '.join(map(repr, nearest))}."


def _gone(term: Term) -> Missing:
    if term.key == "slide" and not term.partial:
        reason = "The session's filter names a slide that is not in this library."
        return Missing(reason=reason, slides=[term.value])
    return Missing(reason=f"The session's filter is out of date: no slide's {_claim(term)}.")
