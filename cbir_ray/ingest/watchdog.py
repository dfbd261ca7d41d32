"""Notices a call of a decoder that does not return."""

from collections import Counter

from cbir_ray import limits

TICK_SECONDS = 0.5


def ticks_allowed() -> int:
    """How many ticks one call of a decoder may take."""
    return round(limits.MAX_DECODE_SECONDS / TICK_SECONDS)


class Watchdog:
    """It counts ticks and not time, so that a process that was suspended has not hung."""

    def __init__(self) -> None:
        self._ticks: Counter[object] = Counter()

    def tick(self, allowed: int) -> str | None:
        """Call this every `TICK_SECONDS`. It gives the path of a slide whose decoder has hung."""
        from cbir_ray.slides.watch import under_way

        calls = under_way.copy()
        self._ticks = Counter({call: self._ticks[call] + 1 for call in calls})
        return next((calls[call] for call, ticks in self._ticks.items() if ticks > allowed), None)
