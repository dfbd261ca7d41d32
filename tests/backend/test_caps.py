from collections import Counter

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from cbir_ray.backend.caps import Caps
from cbir_ray.catalog.cases import case_numbers

CASES = case_numbers(["a", None, "b", "a", None, "b"])
limits = st.none() | st.integers(1, 4)


def test_a_slide_with_no_case_is_a_case_of_its_own():
    assert CASES.tolist() == [0, 1, 2, 0, 4, 2]


@given(st.lists(st.integers(0, 5), max_size=40), limits, limits)
def test_caps_keep_what_going_down_the_ranking_would(ranking, per_slide, per_case):
    on_slide, in_case, expected = Counter(), Counter(), []

    def full(slide):
        return on_slide[slide] == per_slide or in_case[CASES[slide]] == per_case

    for at, slide in enumerate(ranking):
        if not full(slide):
            expected.append(at)
            on_slide[slide] += 1
            in_case[CASES[slide]] += 1
    caps, slides = Caps(per_slide, per_case), np.array(ranking, np.int64)
    kept = caps.admitted(slides, CASES)
    assert kept.tolist() == expected
    assert caps.reached(slides[kept], CASES).tolist() == [full(slide) for slide in range(6)]
