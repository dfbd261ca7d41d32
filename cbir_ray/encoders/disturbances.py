"""The same tissue as another laboratory or scanner might have shown it."""

import cv2
import numpy as np

from cbir_ray.arrays import Doubles, Pixels

_GLASS = 250
_DENSITY = -np.log((np.arange(256, dtype=np.float32) + 1) / _GLASS)
_HAEMATOXYLIN, _EOSIN = (0.65, 0.70, 0.29), (0.21, 0.90, 0.38)
"""How much red, green and blue each dye absorbs."""


def _unit_rows(rows: Doubles) -> Doubles:
    return np.asarray(rows / np.linalg.norm(rows, axis=1, keepdims=True))


_DYES = _unit_rows(np.array([_HAEMATOXYLIN, _EOSIN, np.cross(_HAEMATOXYLIN, _EOSIN)]))


def restained(pixels: Pixels, random: np.random.Generator, other_dyes: float = 0) -> Pixels:
    """Separate the dyes, change their strengths and hues widely, and mix them again.

    `other_dyes` is the chance of using dyes of any colour, as in special stains.
    """
    strengths = np.diag(np.exp(random.normal(0, 0.25) + random.normal(0, [0.25, 0.35, 0.3])))
    strengths[0, 1], strengths[1, 0] = random.normal(0, 0.12, 2)
    dyes = _DYES + random.normal(0, 0.08, (3, 3))
    if random.random() < other_dyes:
        dyes[:2] = _unit_rows(random.dirichlet([2, 2, 2], 2) + dyes[:2] * [[0.5], [0]])
    mixing = (np.linalg.inv(_DYES) @ strengths @ dyes).T.astype(np.float32)
    density = cv2.transform(cv2.LUT(np.ascontiguousarray(pixels), _DENSITY), mixing)
    stained = cv2.convertScaleAbs(cv2.exp(-density), alpha=random.uniform(238, 255))
    gamma = 255 * (np.arange(256) / 255) ** np.exp(random.normal(0, 0.2))
    return np.asarray(cv2.LUT(stained, gamma.astype(np.uint8)), np.uint8)


def recoloured(pixels: Pixels, random: np.random.Generator) -> Pixels:
    """Change the density of each colour channel, and the saturation, but keep the dyes' balance.

    Atlases learn from this what to overlook. With `restained`, they either overlook foreign tissue
    too, or call a sixth of another patient's patches unlike any type.
    """
    densities = np.exp(random.normal(0, 0.35) + random.normal(0, 0.2, 3)).astype(np.float32)
    colours = (pixels / np.float32(255)) ** densities
    grey = colours.mean(axis=2, keepdims=True)
    colours = grey + (colours - grey) * np.float32(np.exp(random.normal(0, 0.3)))
    return np.asarray((colours * 255).clip(0, 255), np.uint8)


def rescanned(pixels: Pixels, random: np.random.Generator) -> Pixels:
    """Blur or sharpen, and half of the time compress as JPEG."""
    blurred = cv2.GaussianBlur(pixels, (0, 0), random.uniform(0.4, 1.2))
    share = random.uniform(-0.8, 1)
    mixed = cv2.addWeighted(pixels, 1 - share, blurred, share, 0)
    if random.random() < 0.5:
        _, data = cv2.imencode(
            ".jpg", mixed, [cv2.IMWRITE_JPEG_QUALITY, int(random.integers(50, 95))]
        )
        return np.asarray(cv2.imdecode(data, cv2.IMREAD_COLOR), np.uint8)
    return np.asarray(mixed, np.uint8)


def turned(pixels: Pixels, random: np.random.Generator) -> Pixels:
    """One of the eight ways that a square can be turned and mirrored."""
    return np.ascontiguousarray(
        np.rot90(pixels, int(random.integers(4)))[:: random.choice([1, -1])]
    )
