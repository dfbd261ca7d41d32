"""How a page of hits shows itself in a notebook."""

from base64 import b64encode
from collections.abc import Callable, Sequence
from html import escape
from typing import Any

from cbir_ray.errors import CbirError
from cbir_ray.models.hits import Hit, Missing
from cbir_ray.models.pictures import MAX_THUMBNAILS, Thumbnail

_BOX = "width:128px;height:128px;object-fit:contain;display:block;margin:0;background:#8882"


class Gallery:
    """Fetches the thumbnails of an answer's hits when a notebook displays it.

    It holds the open library or client. So that answers can still be compared and pickled, all
    galleries are equal, and a pickled one comes back without a way to fetch.
    """

    def __init__(self, fetch: Callable[[Sequence[Hit]], list[Thumbnail]] | None = None) -> None:
        self._fetch = fetch

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Gallery)

    def __reduce__(self) -> tuple[Any, ...]:
        return Gallery, ()

    def html(self, session: str, hits: Sequence[Hit], missing: Sequence[Missing]) -> str:
        shown = hits[:MAX_THUMBNAILS]
        jpegs = self._jpegs([hit for hit in shown if not hit.peer])
        cards = "".join(_card(rank, hit, jpegs.get(hit.id)) for rank, hit in enumerate(shown, 1))
        notes = [f"{len(shown)} of {len(hits)} hits. Session {session}."]
        notes += map(str, missing)
        return (
            f'<div style="display:flex;flex-wrap:wrap;gap:10px;font-size:12px">{cards}</div>'
            f"<p>{escape(' '.join(notes))} For research, not diagnosis.</p>"
        )

    def _jpegs(self, hits: Sequence[Hit]) -> dict[str, bytes | None]:
        try:
            pictures = self._fetch(hits) if self._fetch else []
        except (CbirError, RuntimeError):  # The library or the client has been closed.
            pictures = []
        return {hit.id: picture.jpeg for hit, picture in zip(hits, pictures, strict=False)}


def _card(rank: int, hit: Hit, jpeg: bytes | None) -> str:
    picture = f'<div style="{_BOX}"></div>'
    if jpeg:
        source = f"data:image/jpeg;base64,{b64encode(jpeg).decode()}"
        picture = f'<img style="{_BOX}" alt="Hit {rank}" src="{source}">'
    facts = {"case": hit.case, **hit.tags}
    about = "".join(f"<br>{escape(f'{key}: {value}')}" for key, value in facts.items() if value)
    return (
        f'<figure style="width:128px;margin:0;overflow-wrap:anywhere" title="{escape(hit.id)}">'
        f"{picture}<figcaption><b>#{rank}</b> {hit.score:.3f}<br>{escape(hit.slide)}"
        f"<br>at {hit.region.x}, {hit.region.y}{about}</figcaption></figure>"
    )
