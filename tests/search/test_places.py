import tracemalloc

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from cbir_ray.search.places import last_at_same_place, same_place

corner, side = st.integers(0, 30), st.integers(1, 20)
boxes = st.lists(st.tuples(corner, corner, side, side), max_size=80).map(
    lambda rows: np.array(rows, np.int64).reshape(-1, 4)
)


def test_boxes_are_at_the_same_place_if_either_holds_the_others_centre():
    large = np.array([0, 0, 100, 100])
    others = np.array([[85, 85, 20, 20], [95, 40, 20, 20], [-200, -200, 260, 260]])
    assert same_place(large, others).tolist() == [True, False, True]


@given(boxes, boxes)
def test_strips_find_what_comparing_every_pair_does(some, others):
    expected = [max(np.flatnonzero(same_place(box, others)), default=-1) for box in some]
    assert last_at_same_place(some, others).tolist() == expected


def test_thousands_of_boxes_on_one_place_take_little_memory():
    pile = np.array([(x, y, 200, 200) for x in range(50) for y in range(40)])
    tracemalloc.start()
    last = last_at_same_place(pile, pile)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert (last == len(pile) - 1).all()
    assert peak < 10 * 2**20
