"""A slide's summary: the appearance of a sample of its windows, spread evenly over it."""

from typing import NamedTuple

import numpy as np

from cbir_ray.arrays import Boxes, Floats
from cbir_ray.catalog.records import SlideRecord
from cbir_ray.encoders.geometry import APPEARANCE
from cbir_ray.encoders.spec import Recipe
from cbir_ray.index.codes import Codes
from cbir_ray.index.ladder import Rung, step_number
from cbir_ray.index.reader import IndexReader
from cbir_ray.index.tuning import Tuning


class Summary(NamedTuple):
    boxes: Boxes
    vectors: Floats


def summarise(index: IndexReader, recipe: Recipe, tuning: Tuning, slide: SlideRecord) -> Summary:
    """Sample a slide that has codes. They list its windows, so its mask need not be looked at."""
    assert slide.codes
    rungs, corners, _, _ = Codes.read(index.files.path(slide.codes))
    rung_of = np.arange(len(rungs)).repeat(rungs[:, 2])
    steps = step_number(rungs[:, 0], rungs[:, 1])[rung_of]
    wanted = np.flatnonzero(steps >= min(tuning.summary_step, steps.max()))
    wanted = wanted[steps[wanted] <= max(tuning.summary_step, steps.min()) + tuning.summary_steps]
    chosen = wanted[np.unique(np.linspace(0, len(wanted) - 1, tuning.summary_windows).astype(int))]
    parts = []
    for number in np.unique(rung_of[chosen]):
        level, side, _ = rungs[number].tolist()
        parts.append(Rung(level, side, corners[chosen[rung_of[chosen] == number]].astype(np.int64)))
    boxes = np.vstack([part.boxes(index.maps(slide.maps)) for part in parts])
    vectors = np.vstack([index.rung_vectors(recipe, slide, part)[:, APPEARANCE] for part in parts])
    return Summary(boxes.round().astype(np.int64), vectors)
