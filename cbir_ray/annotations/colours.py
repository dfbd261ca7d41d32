"""One colour for each label, the same in QuPath, ImageScope, contact sheets and maps."""

import colorsys
from collections.abc import Iterable

Colour = tuple[int, int, int]

_MEANINGS: dict[str, Colour] = {
    "query": (37, 99, 235),
    "hit": (245, 158, 11),
    "right": (22, 163, 74),
    "wrong": (220, 38, 38),
}
# Okabe and Ito's colours, which stay apart for colour-blind readers.
OKABE_ITO: tuple[Colour, ...] = (
    (0, 114, 178),
    (213, 94, 0),
    (0, 158, 115),
    (204, 121, 167),
    (230, 159, 0),
    (86, 180, 233),
)
_GOLDEN_TURN = 0.381966


def colours_of(labels: Iterable[str]) -> dict[str, Colour]:
    """Give colours in the labels' order, so that adding a label changes none of the others."""
    return {
        label: _MEANINGS.get(label) or _colour(number)
        for number, label in enumerate(dict.fromkeys(labels))
    }


def hex_of(colour: Colour) -> str:
    return "#" + bytes(colour).hex()


def _colour(number: int) -> Colour:
    if number < len(OKABE_ITO):
        return OKABE_ITO[number]
    lightness = (0.28, 0.62, 0.45)[number % 3]
    red, green, blue = colorsys.hls_to_rgb((number * _GOLDEN_TURN + 0.45) % 1, lightness, 0.7)
    return round(red * 255), round(green * 255), round(blue * 255)
