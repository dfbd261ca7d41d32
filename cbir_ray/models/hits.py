"""A hit, and what an incomplete answer had to do without."""

from cbir_ray.models.base import Model, Region


class Hit(Model):
    """A region that resembles the query."""

    id: str
    """Names this place in feedback, for as long as the slide's content stays the same."""
    slide: str
    case: str | None = None
    """The slide's case, if it has one."""
    tags: dict[str, str] = {}
    """The slide's tags. A peer gives only those that it has chosen to share."""
    region: Region
    score: float
    """Higher is better. Scores compare within one page."""
    surprise: float | None = None
    """How unusual so close a match is: under 3 is ordinary, and 4.5 or more is striking."""
    source: bool = False
    """Whether this is the very place that the query was cut from."""
    peer: str | None = None
    """The peer that holds the slide, if this deployment does not."""


class Missing(Model):
    """Something that an answer had to do without: some slides, a peer, or some labels."""

    reason: str
    slides: list[str] = []
    """The slides that were not searched or, if there are `labels`, the slides of those labels."""
    peer: str | None = None
    labels: list[str] = []
    """The hit ids of labels that were not used."""

    def __str__(self) -> str:
        where = self.peer or ", ".join(self.slides)
        if self.labels:
            count = f"{len(self.labels):,} label{'s' * (len(self.labels) > 1)}"
            return f"Not used: {count} on {where}. {self.reason}"
        return f"Not searched: {where}. {self.reason}" if where else self.reason
