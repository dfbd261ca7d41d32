"""The report's plots."""

from collections.abc import Callable, Mapping, Sequence
from io import BytesIO
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from cbir_ray.annotations.colours import OKABE_ITO, hex_of

Panel = Callable[[Axes], None]

_COLOURS = tuple(map(hex_of, OKABE_ITO))
_STYLE: dict[Any, Any] = {
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "legend.fontsize": 9,
    "text.parse_math": False,
}


def draw(*panels: Panel) -> bytes:
    """Put panels side by side, as an SVG file."""
    with mpl.rc_context(_STYLE):
        figure, file = Figure((max(4.9 * len(panels), 6.5), 4), layout="constrained"), BytesIO()
        row = figure.subplots(1, len(panels), squeeze=False)[0]
        for panel, axes in zip(panels, row, strict=True):
            axes.set_prop_cycle(color=_COLOURS)
            panel(axes)
        figure.savefig(file, format="svg", metadata={"Date": None})
    return file.getvalue()


def lines(x: Any, series: Mapping[str, Any], x_name: str, y_name: str) -> Panel:
    """Curves of a share, from 0 to 1. A few points are marked, and many are not."""

    def panel(axes: Axes) -> None:
        for name, y in series.items():
            axes.plot(x, y, label=name, marker="o" if len(x) < 10 else None, clip_on=False)
        if len(x) < 10:
            axes.set_xticks(x)
        axes.set(xlabel=x_name, ylabel=y_name, ylim=(0, 1))
        _legend(axes)

    return panel


def bars(values: Mapping[str, float], name: str) -> Panel:
    """One bar for each series, in the colour of its curve."""

    def panel(axes: Axes) -> None:
        drawn = axes.barh(list(values), list(values.values()), color=_COLOURS)
        axes.bar_label(drawn, fmt="{:.2f}", padding=3)
        axes.set(xlabel=name, xmargin=0.15)
        axes.invert_yaxis()

    return panel


def stacks(rows: Sequence[str], parts: Mapping[str, Sequence[float]], name: str) -> Panel:
    def panel(axes: Axes) -> None:
        left = np.zeros(len(rows))
        for part, widths in parts.items():
            axes.barh(rows, widths, left=left, label=part)
            left += widths
        axes.set(xlabel=name)
        axes.invert_yaxis()
        _legend(axes)

    return panel


def _legend(axes: Axes) -> None:
    axes.legend(loc="lower left", bbox_to_anchor=(0, 1.02), ncols=2, borderaxespad=0)
