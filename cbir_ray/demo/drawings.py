"""Cartoons of kidney and blood, with the places of the things drawn in them."""

from typing import NamedTuple

import cv2
import numpy as np

from cbir_ray.arrays import Doubles, Pixels
from cbir_ray.models.base import Region

_Colour = tuple[int, int, int]
_GLASS, _NUCLEUS, _STROMA = (244, 242, 245), (84, 48, 132), (226, 168, 200)


class Drawing(NamedTuple):
    pixels: Pixels
    things: list[tuple[str, Region]]


class _Canvas:
    def __init__(self, width: int, height: int, colour: _Colour, seed: int) -> None:
        self.pixels = np.full((height, width, 3), colour, np.uint8)
        self.size = np.array([width, height])
        self.random = np.random.default_rng(seed)

    def blob(self, at: Doubles, radius: float, colour: _Colour, squash: float = 0.12) -> None:
        """An ellipse of about this size and colour, at any angle."""
        stretch, shade, turn = self.random.random(3)
        size = 2 * radius * (1 + squash * stretch), 2 * radius / (1 + squash * stretch)
        shaded = [channel + 14 * (shade - 0.5) for channel in colour]
        cv2.ellipse(self.pixels, (tuple(at), size, 180 * turn), shaded, -1, cv2.LINE_AA)

    def within(self, at: Doubles, radius: float, count: int) -> Doubles:
        return self.around(at, radius * np.sqrt(self.random.random((count, 1))), count)

    def around(self, at: Doubles, radius: float | Doubles, count: int) -> Doubles:
        angles = (np.arange(count) + self.random.random(count) * 0.6) * 2 * np.pi / count
        return np.asarray(at + radius * np.column_stack((np.cos(angles), np.sin(angles))))

    def scattered(self, step: float, jitter: float, margin: float = 0) -> Doubles:
        """Points of a shaken grid, in a random order."""
        axes = [np.arange(margin, length - margin + 1, step) for length in self.size]
        points = np.stack(np.meshgrid(*axes), axis=-1).reshape(-1, 2)
        return self.random.permutation(points + self.random.uniform(-jitter, jitter, points.shape))

    def finished(self, tissue: Doubles | float = 1) -> Pixels:
        """Add this slide's own depth of stain, grain and blur."""
        glass = np.array(_GLASS, np.float32)
        density = np.log(glass / np.maximum(self.pixels, 1), dtype=np.float32)
        grain = self.random.standard_normal((*density.shape[:2], 1), np.float32)
        density *= (1 + 0.22 * grain) * tissue * self.random.uniform(0.85, 1.2, 3).astype("f4")
        pixels = (glass * np.exp(-density)).clip(0, 255).astype(np.uint8)
        return np.asarray(cv2.GaussianBlur(pixels, (0, 0), 0.8), np.uint8)


def kidney(width: int, height: int, seed: int) -> Drawing:
    """Tubules with normal and sclerosed glomeruli among them, at 1 µm/px."""
    canvas, things = _Canvas(width, height, _STROMA, seed), []
    for at in canvas.scattered(22, 11):
        canvas.blob(at, 2.2, _NUCLEUS, 0.8)
    for at in canvas.scattered(50, 13):
        radius = canvas.random.uniform(17, 27)
        canvas.blob(at, radius + 2, (186, 104, 164))
        canvas.blob(at, radius, (222, 132, 178))
        canvas.blob(at, radius * canvas.random.uniform(0.15, 0.5), _GLASS, 0.7)
        for nucleus in canvas.around(at, 0.72 * radius, int(radius / 2.6)):
            canvas.blob(nucleus, 3, _NUCLEUS)
    for number, at in enumerate(canvas.scattered(340, 60, margin=220)):
        kind = "sclerosed" if number % 3 == 2 else "normal"
        radius = canvas.random.uniform(62, 82) * (0.85 if kind == "sclerosed" else 1)
        (_sclerosed if kind == "sclerosed" else _glomerulus)(canvas, at, radius)
        things.append((kind, _box(at, 1.1 * radius)))
    x, y = np.meshgrid(np.linspace(-1, 1, width), np.linspace(-1, 1, height), sparse=True)
    edge = 1 - 0.03 * np.sin(7 * x + seed) * np.cos(5 * y - seed)
    inside = (np.abs(x / 0.95) ** 8 + np.abs(y / 0.95) ** 8 < edge**8)[..., None]
    return Drawing(canvas.finished(inside), things)


def _box(at: Doubles, reach: float) -> Region:
    return Region.of(at[0] - reach, at[1] - reach, 2 * reach, 2 * reach)


def _glomerulus(canvas: _Canvas, at: Doubles, radius: float) -> None:
    canvas.blob(at, radius + 4, (170, 88, 152), 0.04)
    canvas.blob(at, radius, _GLASS, 0.04)
    for lobule in (at, *canvas.around(at, 0.48 * radius, 8)):
        canvas.blob(lobule, 0.36 * radius, (204, 122, 178), 0.2)
    for capillary in canvas.within(at, 0.76 * radius, 55):
        canvas.blob(capillary, 3.4, (238, 214, 230), 0.6)
    for nucleus in canvas.within(at, 0.78 * radius, 95):
        canvas.blob(nucleus, 2.6, _NUCLEUS, 0.4)


def _sclerosed(canvas: _Canvas, at: Doubles, radius: float) -> None:
    for step in range(4):
        canvas.blob(at, radius + 4 - 4 * step, _STROMA if step % 2 else (198, 122, 176), 0.05)
    for scar in canvas.within(at, 0.6 * radius, 40):
        canvas.blob(scar, 0.2 * radius, (214, 128, 182), 0.6)
    for nucleus in canvas.within(at, 0.85 * radius, 14):
        canvas.blob(nucleus, 2.2, _NUCLEUS, 0.8)


def blood(width: int, height: int, seed: int) -> Drawing:
    """Red cells with three kinds of leukocyte among them, at 0.146 µm/px."""
    canvas, things = _Canvas(width, height, _GLASS, seed), []
    for at in canvas.scattered(62, 17):
        canvas.blob(at, 25, (222, 160, 160))
        canvas.blob(at, 10, (234, 198, 196))
    for number, at in enumerate(canvas.scattered(310, 55, margin=150)):
        kind = ("neutrophil", "lymphocyte", "eosinophil")[number % 3]
        radius = canvas.random.uniform(0.94, 1.06) * (32 if kind == "lymphocyte" else 45)
        canvas.blob(at, radius, (186, 186, 228) if kind == "lymphocyte" else (224, 196, 220))
        for granule in canvas.within(at, 0.9 * radius, 160 * (kind == "eosinophil")):
            canvas.blob(granule, 2.2, (214, 104, 96))
        lobes = {"neutrophil": 4, "lymphocyte": 1, "eosinophil": 2}[kind]
        for lobe in canvas.around(at, radius * (0.42 if lobes > 1 else 0.08), lobes):
            canvas.blob(lobe, radius * (0.1 + 0.7 / lobes**0.9), (92, 44, 148), 0.3)
        things.append((kind, _box(at, 1.15 * radius)))
    return Drawing(canvas.finished(), things)
