import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from cbir_ray.search.mean_shift import bandwidth, merge
from cbir_ray.search.places import same_place


def windows(seed, count):
    random = np.random.default_rng(seed)
    sizes = random.choice([20, 30, 41], (count, 1)) + np.array([0, 3])
    boxes = np.hstack((random.integers(-20, 120, (count, 2)), sizes))
    return random.integers(0, 3, count), boxes, random.integers(0, 9, count).astype(float)


def plain_merge(slides, boxes, scores):
    centres, reach, objects = boxes[:, :2] + boxes[:, 2:] / 2, bandwidth(boxes), []
    rank = lambda i: (-scores[i], slides[i], boxes[i, 1], boxes[i, 0], boxes[i, 2])  # noqa: E731
    for i in sorted(range(len(boxes)), key=rank):
        gaps = np.abs(centres - centres[i]) - (boxes[:, 2:] + boxes[i, 2:]) / 2
        overlaps, mode = (slides == slides[i]) & (gaps < 0).all(axis=1), centres[i]
        for _ in range(12):
            mode = centres[overlaps & (np.hypot(*(centres - mode).T) <= reach[i])].mean(axis=0)
        if not any(
            overlaps[j] and (np.hypot(*(mode - at)) <= reach[j] or same_place(boxes[i], boxes[j]))
            for j, at in objects
        ):
            objects.append((i, mode))
    return objects


def test_the_bandwidth_is_the_papers():
    assert bandwidth(np.array([[5, 5, 60, 80]])) == (30**2 + 40**2) ** 0.5 / 2


@given(st.integers(0, 999), st.integers(0, 120))
def test_merging_agrees_with_a_plain_loop(seed, count):
    slides, boxes, scores = windows(seed, count)
    found, expected = merge(slides, boxes, scores), plain_merge(slides, boxes, scores)
    assert found.best.tolist() == [best for best, _ in expected]
    assert np.allclose(found.modes.ravel(), np.ravel([mode for _, mode in expected]))


def test_the_order_of_the_windows_does_not_matter():
    slides, boxes, scores = windows(1, 200)
    backwards = merge(slides[::-1], boxes[::-1], scores[::-1])
    assert np.array_equal(boxes[::-1][backwards.best], boxes[merge(slides, boxes, scores).best])


def test_windows_round_one_object_become_one_hit_at_its_centre():
    boxes = np.array([[100 + x, 200 + y, 50, 50] for x in (-9, 0, 9) for y in (-9, 0, 9)])
    found = merge(np.zeros(9, int), boxes, np.arange(9.0))
    assert found.best.tolist() == [8]
    assert found.modes.tolist() == [[125, 225]]
