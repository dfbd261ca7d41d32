import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from cbir_ray.search.places import at_any, same_place

corner, side = st.integers(0, 30), st.integers(1, 20)
boxes = st.lists(st.tuples(corner, corner, side, side), max_size=15).map(
    lambda rows: np.array(rows, np.int64).reshape(-1, 4)
)


def test_boxes_are_at_the_same_place_if_either_holds_the_others_centre():
    large = np.array([0, 0, 100, 100])
    others = np.array([[85, 85, 20, 20], [95, 40, 20, 20], [-200, -200, 260, 260]])
    assert same_place(large, others).tolist() == [True, False, True]


@given(boxes, boxes)
def test_the_sweep_finds_what_comparing_every_pair_does(some, others):
    assert at_any(some, others).tolist() == same_place(some[:, None], others).any(axis=1).tolist()
