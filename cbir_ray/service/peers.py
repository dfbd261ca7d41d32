"""What the dense search asks of other deployments.

Each has learned its own whitening, so places travel as descriptions, in the encoder's own values,
and the asker scores them again.
"""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

from cbir_ray.features.description import Description
from cbir_ray.models.search import Missing, Query
from cbir_ray.search.scope import Scope
from cbir_ray.service.target import Reading
from cbir_ray.store.records import Place


class Question(NamedTuple):
    encoder: str
    reading: Reading
    labels: Sequence[tuple[Description, bool]]
    scope: Scope
    """Its caps apply at a peer, and so do its taken places under `key@peer`."""
    top: int


class PeerHit(NamedTuple):
    place: Place
    slide: str
    case: str | None
    description: Description


class Peers(Protocol):
    def search(
        self, question: Question, query: Query, *, private: bool
    ) -> tuple[list[PeerHit], list[Missing]]:
        """Ask those that the query and the residency rule allow, and name any that fail."""

    def describe(self, places: Sequence[Place]) -> dict[Place, Description]:
        """Describe places at peers, leaving out those that cannot be reached."""
