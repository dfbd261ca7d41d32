"""The limits on how many hits may come from one slide and from one case."""

from dataclasses import dataclass

import numpy as np

from cbir_ray.arrays import Bools, Ints


@dataclass(frozen=True)
class Caps:
    """The most entries of a ranking that one slide, and one case, may have. None is no limit.

    The methods take `slides`, the number of each entry's slide in the order of the ranking, and
    `cases`, the number of each slide's case as `case_numbers` gives it.
    """

    per_slide: int | None = None
    per_case: int | None = None

    def __bool__(self) -> bool:
        return bool(self.per_slide or self.per_case)

    def loosened(self, *, times: int = 1, plus: int = 0) -> "Caps":
        """Wider caps, for an early stage whose entries a later one will merge or drop."""
        return Caps(*(most and most * times + plus for most in (self.per_slide, self.per_case)))

    def admitted(self, slides: Ints, cases: Ints) -> Ints:
        """The positions of the entries that are within the caps, in order."""
        kept = np.arange(len(slides))
        if self.per_slide:
            kept = kept[earlier_in_group(slides) < self.per_slide]
        if self.per_case:
            kept = kept[earlier_in_group(cases[slides[kept]]) < self.per_case]
        return kept

    def reached(self, slides: Ints, cases: Ints) -> Bools:
        """For each slide, whether these entries leave no room for another of its own."""
        on_slide = np.bincount(slides, minlength=len(cases))
        in_case = np.bincount(cases[slides], minlength=len(cases))[cases]
        return (on_slide >= (self.per_slide or np.inf)) | (in_case >= (self.per_case or np.inf))


NO_CAPS = Caps()


def earlier_in_group(groups: Ints) -> Ints:
    """For each entry, how many earlier ones are in the same group."""
    order = np.argsort(groups, kind="stable")
    counts = np.empty(len(groups), np.int64)
    counts[order] = np.arange(len(groups)) - np.searchsorted(groups[order], groups[order])
    return counts
