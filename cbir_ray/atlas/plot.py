"""A picture of a diffusion map, in two or three dimensions."""

import io
import math
import warnings
from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure

from cbir_ray.annotations.colours import colours_of, hex_of
from cbir_ray.arrays import Doubles

_MARKERS = "os^Dv"
_TYPES_PER_COLUMN = 24


def plot_map(
    title: str, places: Doubles, labels: Sequence[str], types: Sequence[str], kind: str
) -> bytes:
    """Draw a point for each patch, on as many axes as `places` has columns."""
    columns = math.ceil(len(types) / _TYPES_PER_COLUMN)
    figure = Figure(figsize=(7 + 2 * columns, 6.5), dpi=150, layout="constrained")
    axes = figure.add_subplot(projection="3d" if places.shape[1] == 3 else None)
    names, handles, captions = np.array(labels), [], []
    for number, (name, colour) in enumerate(colours_of(types).items()):
        points = places[names == name]
        marker = _MARKERS[number // 6 % len(_MARKERS)]
        handles += axes.plot(*points.T, marker, color=hex_of(colour), ms=5, mew=0, alpha=0.75)
        captions.append(f"{name[:40]} ({len(points)})")
    axes.set(**{f"{axis}label": f"φ{n + 1}" for n, axis in enumerate("xyz"[: places.shape[1]])})
    axes.grid(color="0.92")
    axes.set_title(title, parse_math=False)
    legend = figure.legend(
        handles, captions, loc="outside right upper", ncols=columns, frameon=False, markerscale=1.5
    )
    for text in legend.get_texts():
        text.set_parse_math(False)
    figure.text(0.99, 0.01, "For research, not diagnosis", ha="right", size=7, color="0.4")
    file = io.BytesIO()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure.savefig(file, format=kind)
    return file.getvalue()
