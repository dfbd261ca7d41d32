"""Decides whether a piece of work may leave the premises, for a cloud node or a peer.

Work carries data: a query's pixels, its descriptors, or a model learned from labels. It names
where all that came from with an `Origin`, and whatever sends it asks `Origin.may_leave`. Work that
names no origin gets `UNKNOWN`, so forgetting one keeps the work on-prem.
"""

from collections.abc import Iterable
from dataclasses import dataclass

from cbir_ray.catalog.records import Place, SessionRecord, Snapshot


@dataclass(frozen=True)
class Origin:
    """Where some data came from. Join the origins of data that is mixed with `|`."""

    keys: frozenset[str]
    """The keys of the library's slides that it came from."""
    untraced: bool = False
    """Whether part of it came from somewhere else, such as an uploaded image."""

    @staticmethod
    def of_keys(keys: Iterable[str]) -> "Origin":
        return Origin(frozenset(keys))

    @staticmethod
    def of_places(places: Iterable[Place]) -> "Origin":
        """Places at a peer add nothing, since that peer has already let them leave."""
        return Origin.of_keys(place.key for place in places if not place.peer)

    @staticmethod
    def of_query(session: SessionRecord) -> "Origin":
        """The slides that a session's examples were cut from, and its uploads."""
        return Origin(frozenset(filter(None, session.keys)), untraced=None in session.keys)

    def __or__(self, other: "Origin") -> "Origin":
        return Origin(self.keys | other.keys, self.untraced or other.untraced)

    def may_leave(self, snapshot: Snapshot) -> bool:
        """Only if all of it came from slides that are in the library and tagged `cloud=yes`."""
        return not self.untraced and self.keys <= snapshot.cloud_keys

    def may_mix_with(self, snapshot: Snapshot) -> frozenset[str] | None:
        """The keys of the slides that can be mixed in without confining it, or None for all."""
        return snapshot.cloud_keys if self.may_leave(snapshot) else None


UNKNOWN = Origin(frozenset(), untraced=True)
"""The default wherever an origin is asked for. It never leaves."""

NO_SLIDE = Origin(frozenset())
"""For work that carries only settings and coordinates."""
