import numpy as np

from cbir_ray.encoders.geometry import CONTEXT
from cbir_ray.index.description import with_context
from cbir_ray.index.reader import IndexReader


def test_there_is_no_seam_between_blocks(kidneys):
    """Neighbouring cells differ no more across a block's edge than they do inside a block."""
    archive = kidneys.backend.archive
    snapshot, steps = archive.snapshot(), []
    network = snapshot.recipe("tissue").groups[0].channels
    for slide in snapshot.slides.values():
        maps = IndexReader(archive.files).maps(slide.maps)
        cells = [(x, y, 1, 1) for y in range(4, 40) for x in range(20, 44)]
        boxes = with_context(np.array(cells) * maps.pitch[0], 1 / CONTEXT)
        pooled = maps.pool(boxes, np.zeros(len(cells), np.int64))[:, 0]
        values = pooled.reshape(36, 24, -1)[..., :network]
        steps.append(np.abs(np.diff(values, axis=1)).mean(axis=(0, 2)))
    step = np.mean(steps, axis=0)
    assert step[31 - 20] < 1.2 * np.median(step)
