"""A page of captioned crops, to print or to paste into a talk."""

import io
import math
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
_INK, _FAINT = (24, 24, 27), (100, 100, 110)
_NOTICE = "cbir-ray: for research, not diagnosis"


@dataclass(frozen=True)
class Picture:
    pixels: Pixels
    title: str
    detail: str
    colour: Colour


def contact_sheet(pictures: Sequence[Picture]) -> bytes:
    """Lay the pictures out in reading order, as a PNG file."""
    columns = max(1, min(len(pictures), max(7, math.ceil(math.sqrt(len(pictures))))))
    across, down = SIDE + _GAP, SIDE + _GAP + 2 * _LINE + _FRAME
    rows = math.ceil(len(pictures) / columns)
    sheet = Image.new("RGB", (columns * across + _GAP, rows * down + _GAP + 2 * _LINE), "white")
    draw, font = ImageDraw.Draw(sheet), _font()
    for number, picture in enumerate(pictures):
        left, top = _GAP + number % columns * across, _GAP + number // columns * down
        inner = SIDE - 2 * _FRAME
        image = ImageOps.pad(Image.fromarray(picture.pixels), (inner, inner), color="white")
        sheet.paste(ImageOps.expand(image, _FRAME, picture.colour), (left, top))
        top += SIDE + _FRAME
        draw.text((left, top), _shortened(picture.title, font), _INK, font)
        draw.text((left, top + _LINE), _shortened(picture.detail, font), _FAINT, font)
    draw.text((_GAP, sheet.height - 1.5 * _LINE), _NOTICE, _FAINT, font)
    file = io.BytesIO()
    sheet.save(file, "PNG", compress_level=3)
    return file.getvalue()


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
