"""What one deployment may tell another about its slides."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from cbir_ray.backend.context import Backend
from cbir_ray.backend.filters import Values, passing, unmatched
from cbir_ray.backend.peers import PeerHit
from cbir_ray.catalog.records import SlideRecord, Snapshot
from cbir_ray.catalog.tokens import list_tokens
from cbir_ray.models.filters import Condition, Match, Term, Within, all_terms, terms_of
from cbir_ray.models.hits import Missing

PEER_TAGS = "peer_tags"
"""The tag that lists, with commas between, which of a slide's other tags a peer may be told."""

_NAMES = ("slide", "case")
_WITHHELD = "Some of its slides stay on its premises, and were not searched."


class Shared:
    """The part of this library that a caller from another deployment may see.

    A reader's token sees every slide and tag anyway. A peer's token sees the slides that may leave
    the premises. Their tags come from a manifest, which may hold anything about a patient, so it is
    told only those that the slide lists in its `peer_tags` tag.
    """

    def __init__(self, backend: Backend, snapshot: Snapshot) -> None:
        roles = {token.name: token.role for token in list_tokens(backend.archive.catalog)}
        self._reader = backend.user is None or roles.get(backend.user) in ("reader", "admin")
        self.slides = {key: s for key, s in snapshot.by_key.items() if self._reader or s.cloud}
        self.withholds = len(self.slides) < len(snapshot.slides)

    def tags_of(self, slide: SlideRecord) -> dict[str, str]:
        listed = {name.strip().lower() for name in slide.tags.get(PEER_TAGS, "").split(",")}
        return {name: text for name, text in slide.tags.items() if self._reader or name in listed}

    def filtered(self, within: Within) -> tuple[list[SlideRecord], list[Term], list[Missing]]:
        """The slides that pass a filter, its values that no slide has, and what was left out."""
        missing = [Missing(reason=_WITHHELD)] if self.withholds else []
        slides = list(self.slides.values())
        # Matching parts of a tag that the caller is not told would reveal it letter by letter.
        probed = {term.key for term in all_terms(within) if term.partial}
        hidden = {
            s.key: (probed & s.tags.keys()) - self.tags_of(s).keys() for s in slides if probed
        }
        names = {name for tags in hidden.values() for name in tags}
        if names:
            reason = f"It matches only whole values of {', '.join(sorted(names))} on some slides."
            missing.append(Missing(reason=reason))
        open_slides = [slide for slide in slides if not hidden.get(slide.key)]
        absent = [
            term for term in unmatched(slides, within) if not (term.partial and term.key in names)
        ]
        return passing(open_slides, within), absent, missing


def without_private_names(within: Within, snapshot: Snapshot) -> Within:
    """Take out of a filter whatever names the id or case of a slide that stays on-prem.

    The rest may let more of a peer's slides pass, so its hits go through `passing_by_name`. If a
    condition is left as an empty list, it named nothing but private slides.
    """
    private = [slide for slide in snapshot.slides.values() if not slide.cloud] if within else []
    kept: Within = {}
    for key, condition in within.items():
        if key.lower() not in _NAMES:
            kept[key] = condition
        elif (rest := _without(Values(private, key.lower()), key, condition)) is not None:
            kept[key] = rest
    return kept


def _without(private: Values, key: str, condition: Condition) -> Condition | None:
    terms = list(terms_of(key, condition))
    sent = [term for term in terms if not private.matching(term)]
    if any(term.test == "contains" and private.matching(term) for term in terms):
        # A peer's slide may hold the same part, so the peer has to consider all of them.
        sent = [term for term in sent if term.excludes]
    elif not (terms and all(term.excludes for term in terms)) and all(t.excludes for t in sent):
        return []
    if not isinstance(condition, Match):
        return [term.value for term in sent]
    tests = {test: [t.value for t in sent if t.test == test] for test in Match.model_fields}
    return Match(**tests) if sent else None


class _PeerSlide(NamedTuple):
    id: str
    case: str | None
    tags: Mapping[str, str]


def passing_by_name(hits: Sequence[PeerHit], within: Within) -> list[PeerHit]:
    """Keep a peer's hits whose slide id and case pass the whole filter."""
    by_name = {key: condition for key, condition in within.items() if key.lower() in _NAMES}
    slides = passing([_PeerSlide(hit.slide, hit.case, hit.tags) for hit in hits], by_name)
    ids = {slide.id for slide in slides}
    return [hit for hit in hits if hit.slide in ids]
