import math

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from cbir_ray.index import rings

sides = st.integers(1, 40)


@given(sides, sides, st.integers(1, 15))
def test_rings_are_nested_rectangles_of_equal_thickness(width, height, count):
    found = rings.ring_map(width, height, count)
    insets = zip(rings.ring_insets(width, count), rings.ring_insets(height, count), strict=True)
    for ring, (left, top) in enumerate(insets):
        rectangle = np.zeros((height, width), bool)
        rectangle[top : height - top, left : width - left] = True
        assert np.array_equal(found <= ring, rectangle)
        assert abs(width - 2 * left - width * (ring + 1) / count) <= 1


@given(sides, sides)
def test_segments_are_sectors_of_45_degrees(width, height):
    for (row, column), segment in np.ndenumerate(rings.segment_map(width, height)):
        angle = math.atan2((2 * row + 1 - height) / height, (2 * column + 1 - width) / width)
        assert segment == math.floor(math.degrees(angle) / 45 + 1e-9) % 8
