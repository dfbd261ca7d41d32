"""Grouping slides by case."""

from collections.abc import Hashable, Iterable

import numpy as np

from cbir_ray.arrays import Ints


def case_numbers(cases: Iterable[Hashable | None]) -> Ints:
    """Number the case of each of some slides. A slide with no case is a case of its own.

    A case's number is the position of its first slide.
    """
    firsts: dict[Hashable, int] = {}
    numbers = [firsts.setdefault(case, at) if case else at for at, case in enumerate(cases)]
    return np.array(numbers, np.int64)
