"""What the dense search asks of other deployments.

Each has learned its own whitening, so places travel as descriptions, in the encoder's own values,
and the asker scores them again.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple, Protocol

import numpy as np

from cbir_ray.backend.residency import UNKNOWN, Origin
from cbir_ray.backend.scope import Scope
from cbir_ray.catalog.records import Place
from cbir_ray.encoders.geometry import RINGS
from cbir_ray.errors import InvalidError
from cbir_ray.index.description import Description
from cbir_ray.models.base import Profile
from cbir_ray.models.files import File
from cbir_ray.models.hits import Missing
from cbir_ray.models.peers import Described
from cbir_ray.models.search import Kind, Query
from cbir_ray.models.slides import Crop

_LARGEST_VALUE = 1e6


class Question(NamedTuple):
    encoder: str
    examples: Sequence[Description]
    leeway: float
    kind: Kind | None
    labels: Sequence[tuple[Description, bool]]
    scope: Scope
    """Its caps apply at a peer, and so do its taken places under `key@peer`."""
    top: int


class PeerHit(NamedTuple):
    place: Place
    slide: str
    case: str | None
    tags: Mapping[str, str]
    description: Description
    score: float = 0


class Peers(Protocol):
    names: list[str]

    def search(
        self, question: Question, query: Query, origin: Origin = UNKNOWN
    ) -> tuple[list[PeerHit], list[Missing]]:
        """Ask those that the query and the residency rule allow, and name any that fail."""

    def describe(self, places: Sequence[Place]) -> dict[Place, Description]:
        """Describe places at peers, leaving out those that cannot be reached."""

    def crop(self, peer: str, slide: str, request: Crop) -> File:
        """Cut a region out of a peer's slide."""


def to_wire(description: Description) -> Described:
    rings = description.rings.astype("<f4").tobytes()
    return Described.model_validate(description._asdict() | {"rings": rings})


def from_wire(described: Described, profile: Profile, values: int) -> Description:
    """Take another deployment's description, if it is one that our encoder could have made."""
    if described.profile != profile or len(described.rings) != 4 * RINGS * values:
        raise InvalidError(f"A description does not fit this library's encoder for {profile}.")
    rings = np.frombuffer(described.rings, "<f4").reshape(RINGS, values).astype(np.float32)
    if not np.abs(rings).max() < _LARGEST_VALUE:
        raise InvalidError("A description holds values that no encoder gives.")
    return Description(**dict(described))._replace(rings=rings)
