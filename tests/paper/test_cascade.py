import math

import cv2
import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from cbir_ray.index.rings import ring_map, segment_map
from cbir_ray.models.base import Region
from cbir_ray.paper.cascade import Cascade
from cbir_ray.paper.windows import blocks


def histogram(values):
    counts = [np.bincount(channel, minlength=256) for channel in values.T]
    return np.concatenate(counts) / max(len(values), 1)


def plain_search(pixels, boxes, query, rings, min_survivors):
    """The paper, word by word: halve after each ring, then compare the survivors' segments."""

    def gap(box, ring, segment=None):
        sides = []
        for patch in (pixels[box[1] : box[1] + box[3], box[0] : box[0] + box[2]], query):
            size = patch.shape[1::-1]
            part = ring_map(*size, rings) == ring
            if segment is not None:
                part &= segment_map(*size) == segment
            sides.append(histogram(patch[part]))
        return np.square(sides[0] - sides[1]).sum()

    alive = dict.fromkeys(map(tuple, boxes), 0.0)
    for ring in range(rings):
        sums = {box: total + gap(box, ring) for box, total in alive.items()}
        best = sorted(sums, key=lambda box: (round(sums[box], 11), box[1], box[0]))
        alive = {box: sums[box] for box in best[: max(math.ceil(len(best) / 2), min_survivors)]}
    return {
        box: math.sqrt(sum(gap(box, ring, part) for ring in range(rings) for part in range(8)))
        for box in alive
    }


def scene(seed, overlap, scale):
    random = np.random.default_rng(seed)
    width, height = random.integers(23, 34, 2).tolist()
    size = (round(width * scale) + 21, round(height * scale) + 14)
    pixels = cv2.resize(random.integers(100, 130, (5, 5, 3), np.uint8), size)
    (grid,) = blocks(Region.of(0, 0, *size), width * scale, height * scale, overlap, 1, 5120)
    wanted = random.random((len(grid.ys), len(grid.xs))) < 0.9
    return pixels, grid, wanted, cv2.resize(pixels[3:, 5:], (width, height))


def search(cascade, pixels, grid, wanted, min_survivors, bound):
    survivors = cascade.coarse(pixels, grid, wanted, min_survivors, bound)
    distances = cascade.fine(pixels, grid, survivors, bound)
    return {tuple(b): d for b, d in zip(survivors.boxes, distances, strict=True) if d <= bound}


scenes = st.builds(
    scene, st.integers(0, 999), st.sampled_from([0.5, 0.75, 0.9]), st.sampled_from([1, 1.5, 2])
)


@given(scenes, st.integers(2, 5), st.integers(1, 4))
def test_the_cascade_and_fine_stage_are_the_papers(scene, rings, min_survivors):
    pixels, grid, wanted, query = scene
    found = search(Cascade(query, rings), pixels, grid, wanted, min_survivors, math.inf)
    expected = plain_search(pixels, grid.boxes(wanted), query, rings, min_survivors)
    assert found.keys() == expected.keys()
    assert np.allclose([found[box] for box in expected], list(expected.values()))


@given(scenes, st.integers(2, 15), st.integers(1, 30))
def test_a_bound_drops_the_windows_beyond_it_and_changes_nothing_else(scene, rings, min_survivors):
    pixels, grid, wanted, query = scene
    cascade = Cascade(query, rings)
    every = search(cascade, pixels, grid, wanted, min_survivors, math.inf)
    for bound in sorted(every.values())[::3]:
        within = {box: distance for box, distance in every.items() if distance <= bound}
        assert search(cascade, pixels, grid, wanted, min_survivors, bound) == within


def test_a_bound_is_exact_for_flat_colours_where_the_two_distances_are_closest():
    pixels = np.zeros((60, 200, 3), np.uint8)
    pixels[:, 90:] = 9
    (grid,) = blocks(Region.of(0, 0, 200, 60), 48, 48, 0.9, 1, 5120)
    cascade, wanted = Cascade(np.full((24, 24, 3), 9, np.uint8), 3), grid.of_interest(None)
    every = search(cascade, pixels, grid, wanted, 150, math.inf)
    for bound in (0, max(every.values())):
        within = {box: distance for box, distance in every.items() if distance <= bound}
        assert within
        assert search(cascade, pixels, grid, wanted, 150, bound) == within
