"""The fine stage: exact scores from the stored maps, at the best position and size nearby."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from cbir_ray.arrays import Boxes, Doubles, Floats, Ints
from cbir_ray.catalog.records import SlideRecord
from cbir_ray.encoders.geometry import STRIDE
from cbir_ray.encoders.spec import Recipe
from cbir_ray.index.pooling import BLENDED
from cbir_ray.index.reader import IndexReader
from cbir_ray.profiles import profile_named
from cbir_ray.search.probe import Probe

_Measure = Callable[[Ints, Doubles, Ints], tuple[Floats, Floats]]

# Each move is a step across and down in grid points, and a factor on the size.
_WIDE = np.array([(0, 0, 1), *((x, y, 1) for x in (-1, 1) for y in (-1, 1))], np.float64)
_CLOSE = np.array(
    [(-0.6, 0, 1), (0.6, 0, 1), (0, -0.6, 1), (0, 0.6, 1), (0, 0, 0.86), (0, 0, 1.16)], np.float64
)
_OBLONG = 1.2


def refine(
    index: IndexReader,
    recipe: Recipe,
    probe: Probe,
    records: Sequence[SlideRecord],
    slides: Ints,
    levels: Ints,
    windows: Doubles,
) -> tuple[Boxes, Floats, Floats]:
    """Settle each window on a box, and return those with their vectors and unwhitened points."""
    on, measure = [records[slide] for slide in slides], partial(index.measure, recipe, records)
    present, numbers = np.unique(slides, return_inverse=True)
    stored = [index.maps(records[slide].maps) for slide in present]
    climb = partial(_moved, measure, probe, on, slides, levels, windows)
    stay = partial(_inside, on, windows)
    boxes = profile_named(probe.profile).refine(
        stored, numbers, windows, climb if probe.refined else stay
    )
    final = np.full(len(slides), BLENDED) if probe.blended else levels
    return boxes, *measure(slides, boxes.astype(np.float64), final, with_unwhitened=True)


def _inside(on: Sequence[SlideRecord], boxes: Doubles) -> Boxes:
    """Round boxes to whole pixels, and cut off what overhangs their slides."""
    extent = np.array([(slide.width, slide.height) for slide in on])
    corners = boxes[:, :2].round().clip(0, extent - 1)
    sizes = np.minimum(boxes[:, 2:].round(), extent - corners).clip(1)
    return np.hstack((corners, sizes)).astype(np.int64)


def _moved(
    measure: _Measure,
    probe: Probe,
    on: Sequence[SlideRecord],
    slides: Ints,
    levels: Ints,
    windows: Doubles,
) -> Boxes:
    """Give square windows the query's own shape, and move each to where it scores best."""
    pitch = np.array(
        [slide.scales[level] * STRIDE for slide, level in zip(on, levels, strict=True)]
    )
    extent = np.array([(slide.width, slide.height) for slide in on], np.float64)[:, None]
    stretch = np.sqrt(probe.size.width / probe.size.height)
    shape = np.array([stretch, 1 / stretch])
    mpp = np.array([slide.mpp or 0 for slide in on], np.float32)
    rows = np.arange(len(slides))

    def best_of(centres: Doubles, sizes: Doubles) -> Doubles:
        sizes = np.minimum(sizes, extent)
        boxes = np.concatenate(((centres - sizes / 2).clip(0, extent - sizes), sizes), axis=2)
        tries = boxes.shape[1]
        vectors, _ = measure(slides.repeat(tries), boxes.reshape(-1, 4), levels.repeat(tries))
        # Rounding hides the last bits, which depend on how many boxes are measured together.
        scores = (vectors @ probe.vector).reshape(-1, tries) * probe.size.fit(boxes, mpp[:, None])
        return np.asarray(boxes[rows, scores.round(4).argmax(axis=1)])

    def tries_at(boxes: Doubles, moves: Doubles) -> tuple[Doubles, Doubles]:
        centres = (boxes[:, :2] + boxes[:, 2:] / 2)[:, None] + moves[:, :2] * pitch[:, None, None]
        return centres, boxes[:, None, 2:] * moves[:, 2:]

    centres, sizes = tries_at(windows, _WIDE)
    boxes = best_of(centres, sizes * shape)

    # Beside the small moves: where it is, at the query's exact size, and lying on its side.
    others = 3 if max(shape) ** 2 > _OBLONG else 2
    centres, sizes = tries_at(boxes, np.vstack([[(0, 0, 1)] * others, _CLOSE]))
    side = windows[:, 2]
    sizes[:, 1] = probe.size.side_on(mpp).clip(side / 2, side * 2)[:, None] * shape
    if others == 3:
        sizes[:, 2] = sizes[:, 2, ::-1].copy()
    return _inside(on, best_of(centres, sizes))
