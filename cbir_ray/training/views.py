"""Random places on slides, each encoded as it is and after changes that should not matter."""

from collections import defaultdict

import numpy as np

from cbir_ray.arrays import Floats, Pixels
from cbir_ray.encoders import histology
from cbir_ray.encoders.backends import OnnxRuntime
from cbir_ray.encoders.disturbances import rescanned, restained, turned
from cbir_ray.encoders.families import HISTOLOGY_MPP
from cbir_ray.encoders.registry import mobilenet_weights, read_weights
from cbir_ray.encoders.spec import Network, Output
from cbir_ray.errors import InvalidError
from cbir_ray.index.blocks import read_mirrored
from cbir_ray.index.description import resized
from cbir_ray.slides import Source, open_slide, tissue_mask

_SIDE = 192
"""A view's side in pixels. It is that of a large window."""
_FIELD = 320
"""The side of the picture that all views of one place are cut from."""
_LAYOUT_SHARE = 3
"""One place in so many is also encoded for the layout head, at one of `_LAYOUT_ZOOMS`."""
_LAYOUT_ZOOMS = (1, 2, 2, 4)
_SPECIAL_STAINS = 0.2
"""The share of restainings that leave haematoxylin and eosin for dyes of any colour."""
_SPOT = 4
"""The layout head sees means over squares of so many grid points, about as large as a ring."""


class Viewer:
    def __init__(self, places: int) -> None:
        graph = histology.assemble_without_heads(read_weights(mobilenet_weights())[0])
        outputs = tuple(map(Output, histology.LAYERS))
        network = Network("", "", outputs, channels_last=True, multiple=histology.GATE_STRIDE)
        self._places, self._backend = places, OnnxRuntime(network, graph)
        (maps,) = self._backend.encode(
            [np.zeros((64, 64, 3), np.uint8)], histology.LAYERS, framed=False
        )
        self.channels = {name: maps[name].shape[2] for name in histology.LAYERS}
        """How many values of a view come from each layer, in order."""

    def views_of(self, numbered: tuple[int, Source]) -> dict[str, Floats]:
        """Rows of the layers' values, by the kind of view. `heads.fit_heads` explains the kinds."""
        seed, source = numbered
        random, rows = np.random.default_rng(seed), defaultdict(list)
        with open_slide(source.path) as slide:
            if not (mpp := source.mpp or slide.mpp):
                raise InvalidError(f"{source.id} has no scale, so it cannot be trained on.")
            mask = tissue_mask(slide, mpp)
            for number, at in enumerate(random.choice(np.flatnonzero(mask.cells), self._places)):
                y, x = (np.array(np.unravel_index(at, mask.cells.shape)) + 0.5) * mask.step

                def read(zoom: float, side: int, x: float = x, y: float = y) -> Pixels:
                    scale = zoom * HISTOLOGY_MPP / mpp
                    left, top = (int(centre / scale) - side // 2 for centre in (x, y))
                    return read_mirrored(slide, scale, left, top, side, side)

                found = self._of_tissue(read(1, _FIELD), random)
                if number % _LAYOUT_SHARE == 0:
                    found |= self._of_layout(read(random.choice(_LAYOUT_ZOOMS), _SIDE), random)
                for kind, values in found.items():
                    rows[kind].append(values)
        return {kind: np.vstack(values) for kind, values in rows.items()}

    def _of_tissue(self, field: Pixels, random: np.random.Generator) -> dict[str, Floats]:
        clean = field[:_SIDE, :_SIDE]
        span = min(_FIELD, round(_SIDE * np.exp(random.uniform(-0.5, 0.5))))
        pictures = {
            "clean": clean,
            "restained": restained(clean, random, _SPECIAL_STAINS),
            "rescanned": rescanned(clean, random),
            "rescaled": resized(field[:span, :span], (_SIDE, _SIDE)),
            "beside": field[:_SIDE, -_SIDE:],
        }
        maps = {kind: self._encode(turned(pixels, random)) for kind, pixels in pictures.items()}
        means = {kind: values.mean(axis=(0, 1)) for kind, values in maps.items()}
        return means | {"points": maps["clean"][3::5, 3::5].reshape(4, -1)}

    def _of_layout(self, picture: Pixels, random: np.random.Generator) -> dict[str, Floats]:
        turns, flip = int(random.integers(1, 4)), random.choice([1, -1])
        other = rescanned(
            restained(np.rot90(picture, turns)[::flip], random, _SPECIAL_STAINS), random
        )
        spots = self._encode(picture), np.rot90(self._encode(other)[::flip], -turns)
        count = len(spots[0]) // _SPOT
        pooled = [
            values.reshape(count, _SPOT, count, _SPOT, -1).mean(axis=(1, 3)).reshape(count**2, -1)
            for values in spots
        ]
        return {"spots": pooled[0], "disturbed spots": pooled[1]}

    def _encode(self, pixels: Pixels) -> Floats:
        (maps,) = self._backend.encode([pixels], histology.LAYERS, framed=False)
        return np.concatenate([maps[name] for name in histology.LAYERS], axis=2)
