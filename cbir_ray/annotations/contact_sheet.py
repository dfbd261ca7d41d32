"""A page of captioned crops, to print or to paste into a talk."""

import io
import math
import textwrap
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

from PIL import Image, ImageDraw, ImageFont, ImageOps

from cbir_ray.annotations.colours import Colour
from cbir_ray.arrays import Pixels

SIDE = 224
"""The longer side of each picture, in pixels."""

_GAP, _FRAME, _LINE = 16, 3, 18
_MOST_FACTS = 6
_INK, _FAINT = (24, 24, 27), (100, 100, 110)
_NOTICE = "cbir-ray: for research, not diagnosis"


@dataclass(frozen=True)
class Picture:
    pixels: Pixels
    title: str
    detail: str
    colour: Colour
    facts: Sequence[str] = ()
    """Further lines of the caption, such as the case and tags."""


def contact_sheet(pictures: Sequence[Picture], footnote: str | None = None) -> bytes:
    """Lay the pictures out in reading order, as a PNG file."""
    columns = max(1, min(len(pictures), max(7, math.ceil(math.sqrt(len(pictures))))))
    captions = [[picture.title, picture.detail, *_few(picture.facts)] for picture in pictures]
    across = SIDE + _GAP
    down = SIDE + _GAP + max(map(len, captions), default=0) * _LINE + _FRAME
    width, font = columns * across + _GAP, _font()
    foot = [*textwrap.wrap(footnote or "", int((width - 2 * _GAP) // font.getlength("0"))), _NOTICE]
    bottom = math.ceil(len(pictures) / columns) * down + _GAP
    sheet = Image.new("RGB", (width, bottom + (len(foot) + 1) * _LINE), "white")
    draw = ImageDraw.Draw(sheet)
    for number, picture in enumerate(pictures):
        left, top = _GAP + number % columns * across, _GAP + number // columns * down
        inner = SIDE - 2 * _FRAME
        image = ImageOps.pad(Image.fromarray(picture.pixels), (inner, inner), color="white")
        sheet.paste(ImageOps.expand(image, _FRAME, picture.colour), (left, top))
        top += SIDE + _FRAME
        for line, text in enumerate(captions[number]):
            ink = _FAINT if line else _INK
            draw.text((left, top + line * _LINE), _shortened(text, font), ink, font)
    for line, text in enumerate(foot):
        draw.text((_GAP, bottom + (line + 0.5) * _LINE), text, _FAINT, font)
    file = io.BytesIO()
    sheet.save(file, "PNG", compress_level=3)
    return file.getvalue()


def _few(facts: Sequence[str]) -> Sequence[str]:
    if len(facts) <= _MOST_FACTS:
        return facts
    return [*facts[: _MOST_FACTS - 1], f"and {len(facts) - _MOST_FACTS + 1} more tags"]


def _font() -> ImageFont.FreeTypeFont:
    """Matplotlib's DejaVu, found without importing it: Pillow's own font has no accents."""
    package = find_spec("matplotlib")
    assert package
    assert package.origin
    return ImageFont.truetype(Path(package.origin).parent / "mpl-data/fonts/ttf/DejaVuSans.ttf", 12)


def _shortened(text: str, font: ImageFont.FreeTypeFont) -> str:
    """Cut the middle out of a long caption: slide names tend to differ at their ends."""
    shown = text = " ".join(text.split())
    keep = min(len(text) // 2, 40)
    while font.getlength(shown) > SIDE:
        shown, keep = f"{text[:keep]}…{text[-keep:]}", keep - 1
    return shown
